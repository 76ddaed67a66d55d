"""A host model of the chips that executes emitted C++. Knows nothing of the reference."""
