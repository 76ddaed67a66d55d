"""Random tt-lang operations, and smaller versions of a given one."""
