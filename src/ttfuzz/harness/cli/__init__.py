"""The `ttfuzz` command. Commands import the engine when they run, so that help is instant."""

import io
import sys
import traceback
from typing import Any

import click

from ttfuzz.harness.cli import campaigns, corpus, coverage, doctor, files, findings, known, run
from ttfuzz.harness.support.errors import SetupError


class _Unanswered(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Status 1 means a compiler bug, so every other way of failing has to become status 2."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        # A file's name or a compiler's message may hold what the terminal's encoding cannot.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().make_context(*args, **kwargs)
        except KeyboardInterrupt:
            raise _Unanswered("Interrupted.") from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (SetupError, OSError) as error:
            raise _Unanswered(str(error)) from error
        except KeyboardInterrupt:
            raise _Unanswered("Interrupted.") from None
        except Exception as error:
            # Python and its libraries wrap whatever breaks off an import or a class definition.
            if isinstance(error.__context__, KeyboardInterrupt):
                raise _Unanswered("Interrupted.") from None
            traceback.print_exc()
            raise _Unanswered("This is a fault in ttfuzz, not in the compiler.") from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        campaigns.fuzz,
        files.check,
        run.run,
        files.reduce,
        files.bisect,
        campaigns.gate,
        corpus.corpus,
        findings.report,
        coverage.coverage,
        known.known,
        findings.confirm,
        doctor.doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Exit status: 0 nothing found, 1 a compiler bug, 2 the question was not answered.",
)
@click.version_option(package_name="ttfuzz")
def main() -> None:
    """Find bugs in the tt-lang kernel compiler, and in three MLIR tools, without a chip."""
