"""What programs are and what they mean. Imports nothing else of ttfuzz."""
