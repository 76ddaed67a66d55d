"""Everything that touches a compiler, a device, a file or a terminal."""
