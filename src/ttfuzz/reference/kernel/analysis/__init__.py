"""What the text of a thread shows, without running it."""
