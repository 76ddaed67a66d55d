"""The `ttfuzz` command. Commands import the engine when they run, so that help is instant."""

import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ttfuzz.harness.cli import (
    bisect,
    campaigns,
    confirm,
    corpus,
    coverage,
    doctor,
    files,
    filing,
    keep,
    known,
    report,
    run,
)
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_line


class _Unanswered(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return _escaped_lines(self.message)


def _escaped_lines(text: str) -> str:
    return "\n".join(map(log_line, text.split("\n")))


@contextmanager
def _as_status_2() -> Iterator[None]:
    """Status 1 means a compiler bug, so every other way of failing has to become status 2."""
    try:
        yield
    except click.UsageError as error:
        # click repeats some arguments as they were typed.
        if not isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.message = log_line(error.message)  # type: ignore[misc]
        raise
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (SetupError, OSError) as error:
        raise _Unanswered(str(error)) from error
    except (Exception, KeyboardInterrupt) as error:
        # Python and its libraries wrap whatever breaks off an import or a class definition.
        if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__context__)):
            raise _Unanswered("Interrupted.") from None
        sys.stderr.write(_escaped_lines(traceback.format_exc()))
        raise _Unanswered("This is a fault in ttfuzz, not in the compiler.") from error


class _Commands(click.Group):
    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        # A file's name or a compiler's message may hold what the terminal's encoding cannot.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with _as_status_2():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _as_status_2():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        campaigns.fuzz,
        files.check,
        run.run,
        files.reduce,
        bisect.bisect,
        campaigns.gate,
        keep.keep,
        corpus.corpus,
        report.report,
        filing.file,
        coverage.coverage,
        known.known,
        confirm.confirm,
        doctor.doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Exit status: 0 nothing found, 1 a compiler bug, 2 the question was not answered.",
)
@click.version_option(package_name="ttfuzz")
def main() -> None:
    """Find bugs in the tt-lang kernel compiler, and in three MLIR tools, without a chip."""
