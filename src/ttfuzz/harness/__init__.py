"""All that touches a compiler, a device, a file or a person. See docs/architecture.md."""
