"""Runs MLIR's passes on a function, and then LLVM's if any are named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.reference.mlir import machines

# Marks a pipeline for LLVM's `opt`, which runs after all MLIR passes.
LLVM_PREFIX = "llvm:"
_TO_LLVM = tuple(f"--convert-{name}" for name in ("scf-to-cf", "arith-to-llvm", "func-to-llvm"))
_TO_LLVM += ("--convert-cf-to-llvm", "--reconcile-unrealized-casts")
# Code generation works this out ahead of `codegenprepare`, which crashes without it.
_PROFILE = "require<profile-summary>"


def stages(passes: Sequence[str]) -> tuple[list[str], str]:
    """The flags of the opt-style program, and the pipeline of LLVM's `opt` if there is one."""
    flags = [f"--{name}" for name in passes if not name.startswith(LLVM_PREFIX)]
    llvm = [name.removeprefix(LLVM_PREFIX) for name in passes if name.startswith(LLVM_PREFIX)]
    if "codegenprepare" in (whole := ",".join(llvm)) and _PROFILE not in whole:
        llvm.insert(0, _PROFILE)
    return ([*flags, *_TO_LLVM] if llvm else flags), ",".join(llvm)


def _named(llvm_ir: str, what: str) -> str:
    """The module's `triple` or `datalayout`, in quotes, or ""."""
    return "".join(re.findall(rf'(?m)^\s*target\s+{what}\s*=\s*("[^"\n]+")', llvm_ir)[-1:])


@dataclass(frozen=True)
class Optimiser:
    """Each step hands on the outcome of the one before it, if that failed."""

    opt: tools.Tool
    # Whether `opt` needs a triple, as do the passes that prepare for code generation.
    needs_triple: bool = False

    def run(self, passes: Sequence[str], text: str) -> Outcome:
        """The function after the passes, as MLIR in the generic form."""
        flags, pipeline = stages(passes)
        if pipeline:
            return self.imported(self.in_llvm(pipeline, self.exported(flags, text)))
        return self.opt([*flags, tools.GENERIC], text)

    def exported(self, flags: Sequence[str], text: str) -> Outcome:
        lowered = self.opt([*flags, tools.GENERIC], text)
        return self._then("mlir-translate", ["--mlir-to-llvmir"], lowered)

    def in_llvm(self, pipeline: str, exported: Outcome, *flags: str) -> Outcome:
        return self._then("opt", [*self.llvm_flags(pipeline, exported), *flags], exported)

    def llvm_flags(self, pipeline: str, exported: Outcome) -> list[str]:
        """The flag for a triple would override the module's own."""
        lacks_triple = self.needs_triple and not _named(exported.stdout, "triple")
        return ["-S", f"-passes={pipeline}", *[f"-mtriple={machines.USUAL.triple}"] * lacks_triple]

    def imported(self, llvm_ir: Outcome) -> Outcome:
        """Some versions drop the triple, and all of them a part of the data layout."""
        outcome = self._then("mlir-translate", ["--import-llvm", tools.GENERIC], llvm_ir)
        keys = {machines.DATA_LAYOUT: "datalayout", machines.TRIPLE: "triple"}
        named = {key: text for key, word in keys.items() if (text := _named(llvm_ir.stdout, word))}
        if not (outcome.succeeded and named):
            return outcome
        end = f"}}) {{{', '.join(f'{key} = {text}' for key, text in named.items())}}} : () -> ()"
        return replace(outcome, stdout=re.sub(r"(?m)^}\).*$", lambda _: end, outcome.stdout))

    def _then(self, name: str, arguments: Sequence[str], last: Outcome) -> Outcome:
        if not (companion := self.opt.beside(name)):
            raise SetupError(f"LLVM passes and LLVM IR need {name} beside {self.opt.path}.")
        return companion(arguments, last.stdout) if last.succeeded else last
