"""What g++ says of one thread, as it is and with its own includes. Only this can fail a kernel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ttfuzz.harness.metal import sources
from ttfuzz.harness.metal.errors import Error, cause_of, deprecations, errors_in
from ttfuzz.harness.metal.front_end import KERNEL, Build, FrontEnd, Result
from ttfuzz.harness.simulator.host.units import HEADER_LINE, INCLUDE, with_headers
from ttfuzz.harness.support.phrases import first_few
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread
from ttfuzz.oracles.observation import Fault, Place

_TRIVIAL = "\nvoid kernel_main() {}\n"
# Other headers count on a compute thread to have included it.
_COMMON = "api/compute/common.h"
_OF_OTHER_THREADS = {True: "api/dataflow/dataflow_api.h", False: "api/compute/"}


@dataclass
class Answer:
    # Each cause, with the first error that shows it.
    causes: dict[str, Error] = field(default_factory=dict)
    deprecated: dict[str, str] = field(default_factory=dict)
    why_unchecked: str = ""
    # Those that have an error.
    lines: tuple[int, ...] = ()
    # Of each processor, if all of them built it, be it without the headers that are not there.
    results: dict[Build, Result] = field(default_factory=dict)


def ask(
    front_end: FrontEnd, text: str, builds: Sequence[Build], arguments: tuple[int, ...]
) -> Answer:
    answer = Answer()
    for how in builds:
        result = front_end.build(text, how)
        # That error is fatal, and would hide the calls that are gone too.
        while absent := next((e for e in errors_in(result.diagnostics) if e.absent_header), None):
            answer.causes[f"no-such-header {absent.absent_header}"] = absent
            if text == (text := _without(text, absent.absent_header)):
                break
            result = front_end.build(text, how)
        if "static assertion" in result.diagnostics and arguments:
            result = front_end.build(text, how._replace(compile_args=arguments))
        answer.deprecated |= deprecations(result.diagnostics)
        if result.has_failed:
            return _explained(front_end, text, how, result, replace(answer, results={}))
        answer.results[how] = result
    return answer


def text_of(thread: CompiledThread, kernel: CompiledKernel) -> str:
    """With its defines and the program's own headers written in."""
    helpers, name, rest = thread.cpp.rpartition("void kernel_main")
    defines = "".join(f"#define {macro} {value}\n" for macro, value in thread.defines)
    text = with_headers(
        sources.without_sfpi(helpers) + name + rest, dict(kernel.headers), keep=True
    )
    return f"{defines}#line 1\n{text}"


def is_common(cause: str) -> bool:
    """A header that is gone may be in every kernel, and must not hide the other causes."""
    return cause.startswith("no-such-header")


def fault_of(causes: dict[str, Error], thread: CompiledThread, where: str) -> Fault:
    rule, error = min(causes.items(), key=lambda each: is_common(each[0]))
    others = [cause for cause in causes if cause != rule]
    message = f"[{rule}] the C++ of `{thread.name}` does not build {where}: {error}"
    message += f". Also: {first_few(others)}" if others else ""
    if error.undeclared and not rule.startswith("no-such"):
        included = (name.rpartition("/")[2] for name in INCLUDE.findall(thread.cpp))
        message += f". It includes {', '.join(included) or 'nothing'}"
    lines = dict.fromkeys(each.line for each in (error, *causes.values()) if each.line)
    return Fault("crash", rule, message, tuple(Place(thread.name, line) for line in lines))


def _explained(
    front_end: FrontEnd, text: str, how: Build, result: Result, answer: Answer
) -> Answer:
    errors, lines = errors_in(result.diagnostics), text.partition("#line 1\n")[2].split("\n")
    answer = replace(answer, lines=tuple(error.line for error in errors if error.line))
    first = errors[0] if errors else Error(0, KERNEL, result.diagnostics.strip()[-200:])
    # An error in the kernel's own text comes after those of all its headers.
    if errors and first.file == KERNEL:
        trouble = None
    else:
        trouble = _with_trivial_kernel(front_end, sources.directives(text), how)
    if trouble:
        return replace(answer, causes=answer.causes | {trouble: first})
    if trouble is not None or not errors or first.may_be_ours or first.line >= HEADER_LINE:
        return replace(answer, why_unchecked=f"g++ says of the {how.processor} build: {first}")
    causes = dict(answer.causes)
    for error in errors:
        code = "".join(lines[error.line - 1 : error.line])
        cause = _in_context(cause_of(error, code, front_end.declaring), error, lines, how)
        # Later errors may only follow from the first, and any from a header that is not there.
        if cause.startswith("no-such-name") or (error is first and not answer.causes):
            causes.setdefault(cause, error)
    return replace(answer, causes=causes)


def _with_trivial_kernel(front_end: FrontEnd, includes: str, how: Build) -> str | None:
    """None if it builds. Otherwise the cause, or nothing if that may be our stand-ins."""

    def builds(text: str) -> bool:
        return not front_end.build(text + _TRIVIAL, how).has_failed

    if builds(includes):
        return None
    is_compute = not how.processor.endswith("risc")
    foreign = [h for h in INCLUDE.findall(includes) if h.startswith(_OF_OTHER_THREADS[is_compute])]
    if foreign and builds(_without(includes, *foreign)):
        return f"wrong-thread {foreign[0]}"
    if is_compute and builds(f'#include "{_COMMON}"\n{includes}'):
        return f"missing-include {_COMMON}"
    return ""


def _in_context(cause: str, error: Error, lines: list[str], how: Build) -> str:
    """No include would help a thread that has it already, or that is of the wrong kind."""
    rule, _, header = cause.partition(" ")
    if rule != "missing-include":
        return cause
    if header.startswith(_OF_OTHER_THREADS[not how.processor.endswith("risc")]):
        return f"wrong-thread {header}"
    is_included = any(re.match(rf'\s*#\s*include\s*["<]{header}', line) for line in lines)
    is_inner = header.startswith("tt_metal/")
    return f"undeclared {error.undeclared}" if is_included or is_inner else cause


def _without(text: str, *headers: str) -> str:
    return INCLUDE.sub(lambda include: "" if include[1] in headers else include[0], text)
