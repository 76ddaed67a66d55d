"""Random programs, valid by construction, drawn from a source of choices."""
