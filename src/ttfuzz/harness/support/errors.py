"""The error that means "the question could not be answered": exit status 2, no traceback."""


class SetupError(Exception):
    """Usage, input or set-up is at fault. The message says what to do about it."""
