"""Gives tt-lang's IR a meaning at each point of the pipeline, and gives up rather than guess.

`interpreter` runs the ttl dialect. `spelling` writes the ttkernel dialect as C++ for the simulator.
"""
