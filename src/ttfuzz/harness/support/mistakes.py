"""Says what is wrong in a file that a user edits: which key, and what to write there."""

import difflib
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_WHOLE_NUMBER = "write a whole number, such as 4"
_LIST = "write a list in square brackets"
_TABLE = "write a table, with its keys under a heading in square brackets"
# By the kind of error that pydantic reports, or by the first word of that kind.
_FIXES = {
    "bool": "write true or false",
    "dict": _TABLE,
    "enum": "write {expected}",
    "float": "write a number",
    "frozen": _LIST,
    "greater_than": "write a number above {gt}",
    "greater_than_equal": "write {ge} or more",
    "int": _WHOLE_NUMBER,
    "list": _LIST,
    "literal": "write {expected}",
    "model": _TABLE,
    "path": "write a path in quotes",
    "set": _LIST,
    "string": "write text in quotes",
    "string_pattern_mismatch": "start with a letter or digit, and use only those, . _ and -",
    "too_short": "list at least {min_length}",
    "tuple": _LIST,
}
_LONGEST_VALUE = 60


def suggestion(word: str, options: set[str] | frozenset[str]) -> str:
    close = difflib.get_close_matches(word, sorted(options), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def described(model: type[BaseModel], error: ValidationError) -> list[str]:
    schema = model.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    keys = {key for table in tables for key in table.get("properties", {})}
    mistakes = error.errors()
    # A list whose only item is wrong is also reported as too short.
    holders = {m["loc"][:end] for m in mistakes for end in range(len(m["loc"]))}
    return [_described(m, keys) for m in mistakes if m["loc"] not in holders]


def _described(mistake: "ErrorDetails", keys: set[str]) -> str:
    kind, context = mistake["type"], mistake.get("ctx", {})
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in mistake["loc"])
    where = "".join(steps).removeprefix(".") or "the file"
    if kind == "extra_forbidden":
        key = str(mistake["loc"][-1])
        hint = " (it belongs in another table)" if key in keys else suggestion(key, keys)
        return f"unknown key {where!r}{hint or ': remove it'}"
    if kind == "missing":
        return f"the key {where!r} is missing: add it"
    if kind == "value_error":
        return f"{where}: {context['error']}"
    fix = _FIXES.get(kind) or _FIXES.get(kind.partition("_")[0], "see docs/commands.md")
    value = repr(mistake["input"])[:_LONGEST_VALUE]
    return f"{where} cannot be {value}: {fix.format_map(context)}"
