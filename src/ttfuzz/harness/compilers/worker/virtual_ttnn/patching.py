"""Putting our functions in the place of ttnn's, and the error for what we have none for."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import ttnn

from ..failures import Unreadable


class NotModelled(Unreadable):
    """Reads as the thing itself; under `ttfuzz run` the class's name says the rest."""


class AttributeNotModelled(NotModelled, AttributeError):
    pass


def refuser(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise NotModelled(what)

    return refuse


def refuse_options(function: str, options: Mapping[str, Any]) -> None:
    """Any that is set might change the result, so none is passed over."""
    for name, value in options.items():
        if value is not None and name not in ("cq_id", "queue_id"):
            raise NotModelled(f"the argument {name} of {function}")


def nothing(*_: Any, **__: Any) -> None: ...


def namespaces() -> Iterator[dict[str, Any]]:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "ttnn":
            yield vars(module)


def replace(replacements: Mapping[str, Any]) -> None:
    """In `ttnn`, and under every other name that its modules have for the same thing."""
    by_original = {
        id(original): (original, new)
        for name, new in replacements.items()
        if (original := getattr(ttnn, name, None)) is not None
    }
    for names in namespaces():
        names.update({n: by_original[id(v)][1] for n, v in names.items() if id(v) in by_original})
    vars(ttnn).update(replacements)
