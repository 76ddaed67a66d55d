"""Joins a language to its compiler and oracles, behind the one interface that the engine uses."""
