"""Expected and observed in, a judgement out. Pure functions."""
