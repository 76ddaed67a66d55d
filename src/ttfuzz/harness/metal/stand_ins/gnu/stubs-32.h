// A 64-bit host lacks this, and nothing is linked.
