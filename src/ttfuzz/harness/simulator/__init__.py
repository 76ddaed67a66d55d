"""A host model of Blackhole that executes emitted C++. Knows nothing of the reference."""
