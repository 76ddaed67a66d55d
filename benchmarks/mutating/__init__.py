"""One-branch mutants of the real compiler, for mutants.py."""
