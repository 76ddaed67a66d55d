"""Runs compiled kernels: launches in, observations out. It never knows what is expected."""
