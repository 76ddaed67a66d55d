"""The options that the compiler takes, as its own parser describes them."""

import argparse
import contextlib
import io
import re
import sys
from collections.abc import Iterator
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any

import ttl

from .channel import Channel, Message

_NONSENSE, _SOME_NUMBER = "no-such-value", "4096"
_WORD = re.compile(r"(?<![\w-])[A-Za-z][\w-]*")
# More choices than this are a range of numbers.
_MOST_VALUES = 16


def discover(request: Message, _: Path, __: Channel) -> Message:
    """The fields of an `Offer`. Of two spellings that mean the same, a "familiar" one is given."""
    try:
        defaults = ttl.CompilerOptions.from_string("")
        options = [
            _described(parser, action, defaults, request["familiar"])
            for parser in _parsers()
            for action in parser._actions
            if action.option_strings and action.dest != argparse.SUPPRESS
            if not isinstance(action, argparse._HelpAction | argparse._VersionAction)
        ]
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}"}
    none = "CompilerOptions.from_string uses no argparse parser that has an option"
    return {"options": options} if options else {"error": none}


def _parsers() -> list[argparse.ArgumentParser]:
    """Whatever they are called, and wherever they are kept."""
    found, parse = [], argparse.ArgumentParser.parse_known_args

    def noting(parser: argparse.ArgumentParser, *arguments: Any, **keywords: Any) -> Any:
        found.append(parser)
        return parse(parser, *arguments, **keywords)

    # This fork serves no other request.
    argparse.ArgumentParser.parse_known_args = noting  # type: ignore[method-assign, assignment]
    _objection(f"--{_NONSENSE}")
    return [*dict.fromkeys(found)]


def _objection(text: str) -> str | None:
    try:
        with contextlib.redirect_stderr(io.StringIO()) as said:
            ttl.CompilerOptions.from_string(text)
    except (Exception, SystemExit) as error:
        return f"{error} {said.getvalue().rpartition('error:')[2]}"
    return None


def on_command_line() -> Iterator[str]:
    """Among a script's own arguments, the compiler's, each with its value."""
    for word, following in pairwise([*sys.argv[1:], ""]):
        if word.startswith(("--ttl-", "--no-ttl-")):
            joined = f"{word}={following}"
            yield joined if _objection(word) and not _objection(joined) else word


def _described(
    parser: argparse.ArgumentParser, action: argparse.Action, defaults: Any, familiar: list[str]
) -> Message:
    flags = sorted(action.option_strings, key=lambda flag: not flag.startswith("--"))
    name, text = flags[0], "" if action.help == argparse.SUPPRESS else action.help or ""
    if action.nargs == 0:
        spellings = sorted(flags, key=lambda flag: flag not in familiar)
    else:
        spellings = [f"{name}={value}" for value in _values(action, name, text)]
    by_meaning: dict[str, str] = {}
    for spelling in spellings:
        meaning = spelling
        with contextlib.suppress(Exception, SystemExit):
            meaning = _plain(getattr(parser.parse_known_args([spelling])[0], action.dest))
        by_meaning.setdefault(meaning, spelling)
    default = by_meaning.pop(_plain(getattr(defaults, action.dest, action.default)), "")
    exclusive = (each._group_actions for each in parser._mutually_exclusive_groups)
    is_number = action.type is not None and not spellings and _objection(f"{name}={_NONSENSE}")
    return {
        "name": name,
        "flags": flags,
        "help": " ".join(text.split()),
        "is_hidden": action.help == argparse.SUPPRESS,
        "group": next((each for each in exclusive if action in each), [action])[0].dest,
        "takes": "" if spellings else "number" if is_number else "text",
        "values": [*by_meaning.values()],
        "default": default,
    }


def _values(action: argparse.Action, name: str, text: str) -> list[str]:
    """There are none to list if it takes any number or any text."""
    if isinstance(action.nargs, int) and action.nargs > 1:
        return []
    if action.choices is not None:
        choices: Any = action.choices
        return (
            sorted(_word_for(each, name) for each in choices)
            if len(choices) <= _MOST_VALUES
            else []
        )
    # It may check its value by itself. Then its help or its objection names those that it takes.
    objection = _objection(f"{name}={_NONSENSE}")
    if objection is None or _objection(f"{name}={_SOME_NUMBER}") is None:
        return []
    words = {*_WORD.findall(f"{action.metavar} {text} {objection}"), "true", "false"}
    if isinstance(action.type, type) and issubclass(action.type, Enum):
        words.update(map(_plain, action.type))
    return sorted(word for word in words if _objection(f"{name}={word}") is None)


def _word_for(choice: object, name: str) -> str:
    """A member of an enumeration may go by its value or by its name."""
    member = getattr(choice, "name", "")
    words = [*filter(None, (_plain(choice), member, member.lower()))]
    return next((word for word in words if _objection(f"{name}={word}") is None), _plain(choice))


def _plain(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)
