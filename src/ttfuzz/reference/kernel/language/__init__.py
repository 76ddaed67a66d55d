"""A kernel as immutable data, and the words of the language."""
