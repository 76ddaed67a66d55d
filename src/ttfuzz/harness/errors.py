"""The error that means "the question could not be answered": exit status 2, no traceback."""

from ttfuzz.harness.escaping import log_line


class SetupError(Exception):
    """Usage, input or set-up is at fault. The message says what to do about it.

    Each argument is a line. A newline within one, as a file's name may have, is shown escaped.
    """

    def __str__(self) -> str:
        return "\n".join(log_line(str(line)) for line in self.args)
