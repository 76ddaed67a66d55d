"""All that touches a compiler, a device, a file or a person. docs/code-map.md has the rooms."""
