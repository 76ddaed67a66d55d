"""What a TOSA validator, an optimiser and Loom may and may not do with a function."""
