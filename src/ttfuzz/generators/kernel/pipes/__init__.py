"""Builds the exchanges between nodes."""
