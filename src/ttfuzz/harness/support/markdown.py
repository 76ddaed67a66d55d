"""Putting any text into Markdown without letting it become markup."""

import re

from ttfuzz.harness.escaping import visible

_CODE_SPAN = re.compile(r"((?<![`\\])`[^`\n]+`(?!`))")
_MARKUP = re.compile(r"[\\`*<&~$]|(?<!\w)_|_(?!\w)|(?<=\])[(:]|^[#>+=-]|(?<=^\d)[.)](?!\S)")


def inline(text: str) -> str:
    """One line of prose, in which only code spans keep their meaning."""
    parts = _CODE_SPAN.split(visible(" ".join(text.split())))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", prose) for prose in parts[::2]]
    return "".join(parts)


def cell(text: str) -> str:
    return inline(text).replace("|", r"\|")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text.rstrip())}\n{fence}"
