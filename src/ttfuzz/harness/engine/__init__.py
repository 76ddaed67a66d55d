"""Campaigns and one-file commands, for any target. The engine yields events and never prints.

Targets, programs and compilers live in worker processes. The parent holds programs only as text
and as pickles that it never opens, so it stays light and outlives whatever they do.
"""
