"""Telling GitHub of a history's bugs: an issue for each, and a comment when its state changes."""
