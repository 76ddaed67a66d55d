"""Each command from start to end."""
