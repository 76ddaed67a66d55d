"""A chip that is not there: the parts of ttnn that need a chip, with real data.

Whatever is not modelled raises `NotModelled`, which names it. ttnn's own plain types, such as
shapes, node ranges and memory configurations, are used as they are.
"""
