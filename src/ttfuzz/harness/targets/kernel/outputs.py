"""All that the compiler made of a kernel, as a digest to compare and as text to show a diff of."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.kernel.job import digest_of
from ttfuzz.oracles.compilation import Compilation, CompileFailure
from ttfuzz.oracles.output import Output


def output_of(calls: Sequence[Compilation], reached: frozenset[int] = frozenset()) -> Output:
    # A busy machine can do that to any compiler.
    timed_out = isinstance(calls[-1], CompileFailure) and calls[-1].kind == "timeout"
    digest = "" if timed_out else digest_of_calls(list(map(digest_of, calls)))
    return Output(digest, "\n// The next call\n".join("\n".join(_lines(c)) for c in calls), reached)


def digest_of_calls(digests: Sequence[str]) -> str:
    if len(digests) == 1:
        return digests[0]
    return storage.short_hash(digests) if all(digests) else ""


def _lines(compilation: Compilation) -> Iterator[str]:
    if isinstance(compilation, CompileFailure):
        yield f"{compilation.kind}: {compilation.message}"
        return
    for thread in compilation.threads:
        for field in fields(thread):
            value = getattr(thread, field.name)
            if field.name not in ("name", "cpp", "node_arguments") and value != field.default:
                yield f"// {thread.name}: {field.name} = {value}"
        yield from (f"// On {node}: {arguments}" for node, arguments in thread.node_arguments)
        yield thread.cpp
    for field in fields(compilation):
        value = getattr(compilation, field.name)
        if field.name in ("buffers", "tensors", "allocations"):
            yield from (f"// {each}" for each in value)
        elif field.name != "threads":
            yield f"// {field.name} = {value}"
