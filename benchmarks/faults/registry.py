"""A table of faults by name, and the ways to enter one."""

import re

from faults.model import Fault


class Registry(dict[str, Fault]):
    def fault(self, kind, stage, witness):
        def register(change):
            name = change.__name__.replace("_", "-")
            self[name] = Fault(name, kind, stage, witness, change)
            return change

        return register

    def rewrite(
        self, name, witness, pattern, replacement="", *, kind="output", when=lambda thread: True
    ):
        def change(cpp, thread):
            # The helpers that come first are the compiler's fixed text.
            start = cpp.index("void kernel_main")
            return cpp[:start] + re.sub(pattern, replacement, cpp[start:]) if when(thread) else cpp

        self[name] = Fault(name, kind, "cpp", witness, change)
