"""What is stored, and what is known of compilers."""
