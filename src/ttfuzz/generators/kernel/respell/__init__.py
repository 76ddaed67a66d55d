"""Other spellings of a finished kernel. None changes its results."""
