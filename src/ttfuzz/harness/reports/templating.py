"""Filling in the pages' templates, in which all that is not ours stays text."""

from functools import cache
from importlib import resources

import jinja2
from markupsafe import Markup

from ttfuzz.harness.escaping import visible
from ttfuzz.harness.records import issue
from ttfuzz.harness.reports import summary
from ttfuzz.harness.support.markdown import CODE_SPAN


def render(name: str, **values: object) -> str:
    return visible(_environment().get_template(name).render(values))


def source(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _prose(text: object) -> Markup:
    """What is in backticks is set as code."""
    parts = enumerate(CODE_SPAN.split(str(text)))
    code = Markup("<code>{}</code>").format
    return Markup().join(code(part[1:-1]) if position % 2 else part for position, part in parts)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ttfuzz.harness.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"summary": summary, "issue": issue}
    environment.filters |= {"prose": _prose, "number": "{:,}".format}
    return environment
