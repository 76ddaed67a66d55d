"""A native run of a large launch that is plainly right. Every fault is the model's to report.

It restates the model's rules, so a new rule must be added here or make this give up.
tests/simulator/test_fast_path.py holds the two together. Their bits are the same, but that a
matmul sums here in order, and there in the order that numpy picks for the processor.
"""
