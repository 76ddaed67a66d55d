"""Tests for tt-lang's lit suite. Each is handed out only after it was seen to fail.

The wheels have no `ttlang-opt`, so a test on IR is run through `ttl.passmanager`, and its CHECK
lines through FileCheck.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.dumps import Operation, PassDumps
from ttfuzz.harness.targets.kernel.explaining.blame import Blame
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.misuse import illegal_operation
from ttfuzz.harness.targets.kernel.explaining.trials import Trial
from ttfuzz.oracles.compilation import CompiledKernel, CompileFailure
from ttfuzz.oracles.verdict import Judgement, Verdict


def regression_test(
    compiler: Compiler, source: str, judgement: Judgement, dumps: PassDumps, found: Blame
) -> tuple[str, str]:
    """Its text and suffix: on IR where the bug lies in one pass, and else on the script.

    No pattern of text shows a wrong result, so that has a test here only if one pass misuses a
    buffer.
    """
    on_ir, is_pass = None, found.name in dumps.names
    if is_pass and found.wrong is not None and found.after:
        on_ir = _misuse_test(compiler, dumps, found.wrong - 1, found.after)
    elif is_pass and dumps.failure:
        on_ir = _survival_test(compiler, dumps, len(dumps.dumps) - 1)
    elif judgement.verdict is Verdict.WRONG_ACCEPT:
        on_ir = _rejection_test(compiler, dumps)
    if on_ir or judgement.verdict.is_miscompile:
        return on_ir or "", ".mlir"
    return _script_test(compiler, source, judgement) or "", ".py"


def checks_hold(checks: str, output: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="ttfuzz-") as folder:
        (file := Path(folder, "checks")).write_text(checks, encoding="utf-8")
        command = [sys.executable, "-m", "filecheck", str(file)]
        return not subprocess.run(command, input=output.encode(), capture_output=True).returncode


def _on_ir(pipeline: str, purpose: str, checks: list[str], ir: str) -> str:
    lines = [f"RUN: ttlang-opt %s --pass-pipeline='{pipeline}' | FileCheck %s", purpose, *checks]
    return "".join(f"// {line}\n" for line in lines) + f"\n{ir}"


def _survival_test(compiler: Compiler, dumps: PassDumps, position: int) -> str | None:
    pipeline, before = dumps.passes[position], dumps.dumps[position].text
    result = compiler.run_passes(before, pipeline)
    if not isinstance(result, CompileFailure) or result.kind == "unreadable":
        return None
    checks = [f"CHECK: {header}" for header in re.findall(r"func\.func @\w+", before)]
    return _on_ir(pipeline, f"{dumps.names[position]} must run to its end.", checks, before)


def _misuse_test(compiler: Compiler, dumps: PassDumps, position: int, trial: Trial) -> str | None:
    before, after = dumps.dumps[position : position + 2]
    match trial.kind, trial.operations:
        case "extra-release", [release, *_]:
            purpose = "Every block is already released on the path taken: no release may be added."
        case "early-release", [use, release, acquire]:
            purpose = "A block must not be released before its last use."
        case _:
            return None
    thread = next(thread for thread in after.threads if release in thread.walk())
    buffer = next(op for op in thread.walk() if op.results == release.operands[:1])
    if buffer.name != "ttl.bind_cb":
        return None
    name, index = syntax.name_of(thread), syntax.attribute(buffer, "cb_index")
    if trial.kind == "extra-release":
        (given,) = (each for each in before.threads if syntax.name_of(each) == name)
        written = len(_on_buffer(given, index, release.name))
        checks = [_check(release)] * written + [_check(release, "-NOT")] * bool(written)
    else:
        checks = _no_release_before_use(thread, index, acquire, release, use)
    opening = [
        f"CHECK-LABEL: func.func @{name}(",
        f"CHECK: %[[CB:[0-9]+]] = ttl.bind_cb{{cb_index = {index},",
    ]
    output = compiler.run_passes(before.text, dumps.passes[position])
    if not checks or not isinstance(output, str):
        return None
    test = _on_ir(dumps.passes[position], purpose, [*opening, *checks], before.text)
    # Without its prohibitions the test must pass, or it fails for some other reason.
    allowed = "\n".join(line for line in test.splitlines() if "CHECK-NOT" not in line)
    return test if checks_hold(allowed, output) and not checks_hold(test, output) else None


def _check(on_buffer: Operation, suffix: str = "") -> str:
    return f"CHECK{suffix}: {on_buffer.name} %[[CB]] {{{{.*}}}}"


def _on_buffer(thread: Operation, index: int, name: str) -> list[Operation]:
    binds = (op for op in thread.named("ttl.bind_cb") if syntax.attribute(op, "cb_index") == index)
    handles = {op.results for op in binds}
    return [op for op in thread.named(name) if op.operands[:1] in handles]


def _no_release_before_use(
    thread: Operation, index: int, acquire: Operation, release: Operation, use: Operation
) -> list[str]:
    text = list(thread.walk())
    between = text[text.index(acquire) + 1 : text.index(use) + 1]
    # With a second release there, a correct compiler could not pass either.
    if [op for op in _on_buffer(thread, index, release.name) if op in between] != [release]:
        return []
    acquires = _on_buffer(thread, index, acquire.name).index(acquire) + 1
    uses = sum(op.name == use.name for op in between)
    each_use = [_check(release, "-NOT"), f"CHECK: {use.name} {{{{.*}}}}"]
    return [_check(acquire)] * acquires + each_use * uses


def _rejection_test(compiler: Compiler, dumps: PassDumps) -> str | None:
    if dumps.failure or not dumps.dumps or not (culprit := illegal_operation(dumps)):
        return None
    start = dumps.dumps[0]
    inner = (single.removeprefix("builtin.module(").removesuffix(")") for single in dumps.passes)
    pipeline = f"builtin.module({','.join(inner)})"
    if not isinstance(compiler.run_passes(start.text, pipeline), str):
        return None
    lines = start.text.splitlines()
    places = [n for n, line in enumerate(lines) if re.search(rf"\b{culprit.name} ", line)]
    place = places[start.module.named(culprit.name).index(culprit)]
    indent = lines[place].removesuffix(lines[place].lstrip())
    lines.insert(place, indent + "// expected-error @below {{}}")
    return (
        f"// RUN: ttlang-opt %s --verify-diagnostics --pass-pipeline='{pipeline}'\n"
        "// This program is illegal. Fill in the diagnostic once there is one.\n\n"
        + "\n".join(lines)
        + "\n"
    )


def _script_test(compiler: Compiler, source: str, judgement: Judgement) -> str | None:
    compiled = compiler.compile(source)
    if judgement.verdict is Verdict.WRONG_ACCEPT and isinstance(compiled, CompiledKernel):
        lines = ["RUN: not %python %s 2>&1 | FileCheck %s", "This program is illegal."]
        lines += ["CHECK: error"]
    elif isinstance(compiled, CompileFailure):
        # The script only compiles, so it would not show a failure at launch.
        if compiled.kind == "unreadable" or compiled.message.startswith("at launch"):
            return None
        if compiled.kind == "diagnostic":
            lines = ["RUN: %python %s | FileCheck %s", "This program must compile."]
            lines += ["CHECK: void kernel_main()"]
        else:
            lines = ["RUN: %python %s > %t.output 2>&1 || true", "RUN: FileCheck %s < %t.output"]
            lines += ["This program must compile, or be refused with a diagnostic."]
            lines += ["CHECK: {{void kernel_main|error: }}"]
            if checks_hold(lines[-1], compiled.log):
                return None
    else:
        return None
    return "".join(f"# {line}\n" for line in ["REQUIRES: ttnn", *lines]) + f"\n{source}"
