"""The targets whose compiler is an opt-style program: tosa, ordering and loom."""
