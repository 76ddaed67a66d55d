"""What g++ is given to build: one statement of a thread, or the whole of one that cannot be split.

Only pasted.py edits the text of a whole thread. A unit goes into a namespace of its own, and
its #include lines are resolved here: tt-metal's headers to ours, the program's to their text.
"""

import re
from collections.abc import Mapping, Set
from typing import NamedTuple

from ttfuzz.harness.simulator.host.pasted import PER_STREAM_CODE, without_normalisation
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread

# Lines from here on are those of the program's own headers; ttmetal.h calls it IN_HELPER.
HEADER_LINE = 1 << 24
_ROLE_MACROS = {
    "compute": "COMPILE_FOR_TRISC",
    "reader": "COMPILE_FOR_NCRISC",
    "writer": "COMPILE_FOR_BRISC",
}
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">].*', re.MULTILINE)
_ARGUMENT = re.compile(r"get_compile_time_arg_val\(([^)]*)")
DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)")


class Unit(NamedTuple):
    """Everything that decides one function's machine code."""

    cpp: str
    role: str
    headers: tuple[tuple[str, str], ...] = ()
    compile_args: tuple[int, ...] | None = None
    # Those of the chip's macros that the text names, so that most units serve every chip.
    chip_macros: tuple[tuple[str, int], ...] = ()
    defines: tuple[tuple[str, str], ...] = ()


def unit_of(thread: CompiledThread, kernel: CompiledKernel) -> Unit:
    """Compile-time arguments are left out when each one used is its own index, as is usual."""
    table, defines = thread.compile_args, thread.defines
    macro_texts = "".join(f" {value}" for _, value in defines)
    headers = kernel.headers if any(name in thread.cpp for name, _ in kernel.headers) else ()
    if table is not None and not headers:
        own = {str(index) for index, value in enumerate(table) if index == value}
        if own.issuperset(_ARGUMENT.findall(thread.cpp + macro_texts)):
            table = None
    cpp = without_normalisation(thread.cpp)
    if cpp is not thread.cpp and not PER_STREAM_CODE.search(thread.cpp):
        cpp = thread.cpp
    text = "".join((cpp, macro_texts, *(header for _, header in headers)))
    macros = {f"ARCH_{kernel.arch.upper()}": 1, "NOC_MAX_BURST_SIZE": kernel.chip.packet_bytes}
    named = tuple((name, value) for name, value in macros.items() if name in text)
    if defines and "##" not in text:
        # One that nothing names must not make two units of one text.
        defines = tuple(each for each in defines if each[0].partition("(")[0] in text)
    return Unit(cpp, thread.role, headers, table, named, defines)


def source_of(number: int, unit: Unit) -> str:
    """As the function `entry<number>` of a library."""
    text = with_headers(unit.cpp, dict(unit.headers))
    argument = "(index)"
    if unit.compile_args is not None:
        argument = f"ttfuzz::CompileArgs<{', '.join(map(str, unit.compile_args))}>::values[index]"
    # The thread's own helpers must answer to `::experimental::name` too, hence the alias.
    helpers = f"experimental{number}"
    macros = {
        _ROLE_MACROS[unit.role]: " 0",
        "get_compile_time_arg_val": f"(index) {argument}",
        # What DPRINT_MATH and its like enclose: statements in early releases, then arguments.
        "TTFUZZ_PRINT": "(...) __VA_ARGS__" if "DPRINT <<" in text else "(...) DPRINT(__VA_ARGS__)",
        **{name: f" {value}" for name, value in unit.chip_macros},
        "kernel_main": f" entry{number}",
        "experimental": f" {helpers}",
    }
    defined = "\n".join(f"#define {name} {value}" for name, value in unit.defines)
    lines = (
        f"namespace unit{number}::{helpers} {{ using namespace ::experimental; }}",
        f"namespace {helpers} = unit{number}::{helpers};",
        *(f"#define {name}{value}" for name, value in macros.items()),
        f'namespace unit{number} {{ extern "C" void kernel_main();',
        defined,
        f'#line 1 "unit{number}"',
        text,
        "static_assert(true); }",
        # Include guards must not outlive the thread, or the next one would lose its helpers.
        *(f"#undef {name}" for name in (*macros, *DEFINE.findall(f"{defined}\n{text}"))),
    )
    return "\n".join(lines) + "\n"


def with_headers(text: str, own: Mapping[str, str], keep: bool = False) -> str:
    """With the program's own headers written in. Other includes are kept or dropped."""
    return _resolved(text, dict(own), own.keys() if keep else None, 1)


def _resolved(text: str, unread: dict[str, str], own: Set[str] | None, first_line: int) -> str:
    def resolve(match: re.Match[str]) -> str:
        header = unread.pop(match[1], None)
        if header is None:
            return "" if own is None or match[1] in own else match[0]
        following = first_line + text.count("\n", 0, match.start()) + 1
        header = _resolved(header, unread, own, HEADER_LINE)
        return f"#line {HEADER_LINE}\n{header}\n#line {following}"

    return INCLUDE.sub(resolve, text)
