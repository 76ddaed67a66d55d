"""Putting any text into Markdown without letting it become markup."""

import re

from ttfuzz.harness.escaping import visible

CODE_SPAN = re.compile(r"((?<![`\\])`[^`\n]+`(?!`))")
_MARKUP = re.compile(r"[\\`*<&~$]|(?<!\w)_|_(?!\w)|(?<=\])[(:]|^[#>+=-]|(?<=^\d)[.)](?!\S)")
# On GitHub these notify a person, or leave a trace in another issue, even after a backslash.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)")


def unlinked(text: str) -> str:
    return _REFERENCE.sub("\\g<0>\N{WORD JOINER}", text)


def inline(text: str) -> str:
    """One line of prose, in which only code spans keep their meaning."""
    parts = CODE_SPAN.split(visible(" ".join(text.split())))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", unlinked(prose)) for prose in parts[::2]]
    return "".join(parts)


def cell(text: str) -> str:
    return inline(text).replace("|", r"\|")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text.rstrip())}\n{fence}"
