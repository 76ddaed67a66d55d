"""`ttfuzz run`: a user's program on a virtual chip, as seen from outside the program.

The program's own half is `compilers/worker/program`. They meet in a private temporary folder.
"""
