"""Asks g++ whether emitted C++ builds against the headers of the compiler's own tt-metal."""
