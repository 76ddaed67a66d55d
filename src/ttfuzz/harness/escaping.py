"""Keeps a file's name, or any text that is not ours, from acting on whatever shows it.

The escapes are those of JSON and TOML, so a line of either stays valid.
"""

import os
import re
import shlex
from pathlib import Path

# Controls but for tab and newline, line separators, changes of direction, and what XML lacks.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# CI runners obey a line that starts with `::`, and `##[...]` or `##vso[...]` anywhere in one.
_ACTS_IN_A_LOG = re.compile(rf"{_UNPRINTABLE}|\n|(?<=#)#(?=\w*\[)")
_COMMAND_START = re.compile(r"^(\s*):(?=:)")


def _escape(match: re.Match[str]) -> str:
    return {"\n": r"\n", "\r": r"\r"}.get(match[0]) or rf"\u{ord(match[0]):04x}"


def visible(text: str) -> str:
    """For a document, which keeps its lines."""
    return re.sub(_UNPRINTABLE, _escape, text)


def log_line(text: str) -> str:
    """Exactly one line, which neither a terminal nor a CI runner takes for a command."""
    return _COMMAND_START.sub(r"\1\\u003a", _ACTS_IN_A_LOG.sub(_escape, text))


def log_lines(message: str, about: Path = Path()) -> list[str]:
    """The lines of a message about a file. A newline in that file's name starts none."""
    for name in (*about.absolute().parts, *about.resolve().parts):
        message = message.replace(name, log_line(name)) if name.strip() else message
    return [log_line(line) for line in message.rstrip("\n").split("\n")] if message else []


def shell_line(*words: object) -> str:
    """A command to paste into a shell, which `log_line` has no need to change."""
    return " ".join(_shell_word(str(word)) for word in words)


def _shell_word(word: str) -> str:
    if not _ACTS_IN_A_LOG.search(word):
        return shlex.quote(word)
    is_plain = re.compile(rb"[\w /.,:=+-]").match
    spelt = (chr(b) if is_plain(bytes([b])) else rf"\{b:03o}" for b in os.fsencode(word))
    return f"$'{''.join(spelt)}'"
