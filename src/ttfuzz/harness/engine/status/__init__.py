"""What a run has shown, and whether that is enough."""
