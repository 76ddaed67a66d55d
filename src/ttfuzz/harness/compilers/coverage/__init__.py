"""Which of a compiler's own code a program reaches, and which of it differs between two builds."""
