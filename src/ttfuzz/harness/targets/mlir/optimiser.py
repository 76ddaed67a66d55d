"""Runs MLIR's passes on a function, and then LLVM's if any are named."""

from collections.abc import Sequence
from dataclasses import dataclass

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.oracles.mlir.outcome import Outcome

# Marks a pipeline for LLVM's `opt`, which runs after all MLIR passes.
LLVM_PREFIX = "llvm:"
_TO_LLVM = tuple(f"--convert-{name}" for name in ("scf-to-cf", "arith-to-llvm", "func-to-llvm"))
_TO_LLVM += ("--convert-cf-to-llvm", "--reconcile-unrealized-casts")


def stages(passes: Sequence[str]) -> tuple[list[str], str]:
    """The flags of the opt-style program, and the pipeline of LLVM's `opt` if there is one."""
    flags = [f"--{name}" for name in passes if not name.startswith(LLVM_PREFIX)]
    llvm = [name.removeprefix(LLVM_PREFIX) for name in passes if name.startswith(LLVM_PREFIX)]
    return ([*flags, *_TO_LLVM] if llvm else flags), ",".join(llvm)


@dataclass(frozen=True)
class Optimiser:
    """Each step hands on the outcome of the one before it, if that failed."""

    opt: tools.Tool
    # For every run of `opt`.
    llvm_flags: tuple[str, ...] = ()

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
        return self._then("opt", ["-S", f"-passes={pipeline}", *self.llvm_flags, *flags], exported)

    def imported(self, llvm_ir: Outcome) -> Outcome:
        return self._then("mlir-translate", ["--import-llvm", tools.GENERIC], llvm_ir)

    def _then(self, name: str, arguments: Sequence[str], last: Outcome) -> Outcome:
        if not (companion := self.opt.beside(name)):
            raise SetupError(f"LLVM passes and LLVM IR need {name} beside {self.opt.path}.")
        return companion(arguments, last.stdout) if last.succeeded else last
