"""How an operation's compiler options are written. Which there are, only a compiler can say."""

import re
from collections.abc import Iterable

PREFIX = "option:"
# Every release has these, and rules and triggers speak of them.
RELEASED = (
    "--no-ttl-maximize-dst",
    "--no-ttl-fpu-binary-ops",
    "--no-ttl-block-matmul",
    "--ttl-subblock-sync",
    "--no-ttl-combine-pack-tiles",
    "--no-ttl-reduce-full-fp32",
    "--no-ttl-matmul-full-fp32",
    "--ttl-strict-f32-acc",
    "--no-ttl-compiler-dfbs",
)


def spellings_in(text: str) -> tuple[str, ...]:
    """Each option with its values. A single value is joined to it, as in `--name=value`."""
    each = (part.split() for part in re.split(r"\s(?=--)", text))
    return tuple(
        ("=" if len(words) == 2 and "=" not in words[0] else " ").join(words)
        for words in each
        if words
    )


def flag_of(spelling: str) -> str:
    return spelling.partition("=")[0].partition(" ")[0]


def stem(spelling: str) -> str:
    """What all spellings of one option share."""
    return flag_of(spelling).lstrip("-").removeprefix("no-")


def feature_of(spelling: str) -> str:
    return PREFIX + spelling


def named_in(features: Iterable[str]) -> list[str]:
    return sorted(each.removeprefix(PREFIX) for each in features if each.startswith(PREFIX))
