"""Pieces of messages."""

import json
from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def toml_line(key: str, values: Sequence[str]) -> str:
    """A line of TOML, whose strings are JSON's but for the one character that JSON leaves bare."""
    return f"{key} = {json.dumps(list(values), ensure_ascii=False)}".replace("\x7f", "\\u007f")


def at_commit(version: str, commit: str) -> str:
    return f"{version} at {commit[:12]}" if commit else version


def how_often(repeated: tuple[int, int]) -> str:
    return f"failed in {repeated[0]} of {repeated[1]} tries"
