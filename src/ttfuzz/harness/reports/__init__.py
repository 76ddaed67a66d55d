"""One module for each form of output. Text from programs and compilers stays text in all."""
