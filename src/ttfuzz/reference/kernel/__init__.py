"""tt-lang operations: the model, its source form, legality and the executor."""
