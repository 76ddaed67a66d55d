"""The manual's generated parts. `cog -rP -I docs docs/*.md` writes them into the pages."""

import ast
import inspect
import os
import textwrap
import tomllib
from pathlib import Path
from typing import get_args

import click
import pytest
import yaml
from pydantic import BaseModel

from ttfuzz.harness.cli import main
from ttfuzz.harness.plugin import pytest_addoption
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.findings import Explanation, Finding
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.running import journal
from ttfuzz.harness.simulator.rules import RULES
from ttfuzz.harness.targets import registry
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.analysis.structure import LABELS, NOUNS, RELATIONS
from ttfuzz.reference.kernel.features.catalogue import DECLINABLE, UNRELEASED
from ttfuzz.reference.kernel.language import operations

DOCS = Path(__file__).parent
PACKAGE = DOCS.parent / "src/ttfuzz"


def _code(names):
    return ", ".join(f"`{name}`" for name in names)


def _paragraph(text, indent=""):
    print(textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False))


def _table(headings, rows):
    head, *body = (" | ".join(c.replace("|", r"\|") for c in row) for row in (headings, *rows))
    print(f"| {head} |", "|---" * len(headings) + "|", *(f"| {row} |" for row in body), sep="\n")


def _described(model):
    """A comment covers its field and those below it, up to the next comment or blank line."""
    source = inspect.getsource(model)
    lines, groups, end = source.splitlines(), [], 0
    for node in ast.parse(source).body[0].body:
        if isinstance(node, ast.AnnAssign):
            above = [line.strip() for line in lines[end : node.lineno - 1]]
            if above or not groups:
                groups.append(([], " ".join(line[2:] for line in above if line.startswith("#"))))
            groups[-1][0].append(node.target.id)
        elif isinstance(node, ast.FunctionDef):
            groups.append(([node.name], ast.get_docstring(node) or ""))
        end = node.end_lineno
    return groups


def _rows(model, wanted, spell=_code):
    left = set(wanted) - {"version"}
    for names, text in _described(model):
        if text and (shown := [name for name in names if name in left]):
            left -= set(shown)
            yield spell(shown), text
    if left:
        raise LookupError(f"{model.__name__} has no comment on {_code(sorted(left))}")


def _keys(model, wanted=None):
    _table(("Keys", "Meaning"), _rows(model, wanted or inspect.get_annotations(model)))


def finding_keys():
    _keys(Finding)


def explanation_keys():
    _keys(Explanation)


def launch_keys():
    _keys(journal.Entry)


def known_keys():
    _keys(known_bugs.Entry)


def run_keys():
    run = Run(command="fuzz", target="", compiler="", backend="", seed=0, shard=(1, 1))
    _keys(Run, run.summary().keys() - {"fixed"})


def _objects_in(model, prefix=""):
    for name, field in model.model_fields.items():
        for kind in get_args(field.annotation):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield f"`{prefix}{name}`", _code(kind.model_fields)
                yield from _objects_in(kind, f"{prefix}{name}.")


def parts_of_run():
    _table(("Object", "Keys"), _objects_in(Run))


def _settings(table, prefix=""):
    def spell(names):
        return ", ".join(f"`{prefix}{name}`{_default(getattr(table, name))}" for name in names)

    inner = {name: value for name, value in table if isinstance(value, BaseModel)}
    yield from _rows(type(table), dict(table).keys() - inner.keys(), spell)
    for name, value in inner.items():
        yield from _settings(value, f"{name}.")


def _default(value):
    match value:
        case bool():
            return f" ({str(value).lower()})"
        case float():
            return f" ({value:g}s)"
        case frozenset() if value:
            return f" ({sorted(value)})"
    return f" ({value})" if value else ""


def settings():
    _table(("Keys, with their defaults", "Meaning"), _settings(Settings()))


def _commands(group, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from _commands(command, f"{name} ")
        else:
            yield prefix + name, command


def commands():
    rows = []
    for name, command in _commands(main):
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        usage = " ".join([name, *(p.metavar or p.name.upper() for p in arguments)])
        rows.append((f"`{usage}`", " ".join(command.help.split("\n\n")[0].split())))
    _table(("Command", "What it does"), rows)


def options():
    uses = {}
    for name, command in _commands(main):
        for option in command.params:
            if isinstance(option, click.Option) and "--help" not in option.opts:
                spelling = _code([*option.opts, *option.secondary_opts])
                uses.setdefault((spelling, option.help), []).append(name)
    rows = [(spelling, ", ".join(names), text) for (spelling, text), names in uses.items()]
    _table(("Option", "Commands", "Meaning"), sorted(rows))


def pytest_options():
    parser = pytest.Parser(_ispytest=True)
    pytest_addoption(parser)
    rows = [(_code(o.names()), o.attrs()["help"]) for o in parser.getgroup("ttfuzz").options]
    _table(("Option", "Meaning"), rows)


def action_inputs():
    inputs = yaml.safe_load((DOCS.parent / "action.yml").read_text())["inputs"]
    rows = [
        (f"`{n}`", _code(filter(None, [i.get("default")])), i["description"])
        for n, i in inputs.items()
    ]
    _table(("Input", "Default", "Meaning"), rows)


def faults():
    rows = [
        (kind, _code(names.split()), text)
        for kind, rules in RULES.items()
        for names, text in rules.items()
    ]
    _table(("Kind", "Rules", "Meaning"), rows)


def features():
    """Those that are named after a known bug are left to the list of bugs."""
    ids = {bug.entry.id for bug in known_bugs.load("kernel", None)}
    target = registry.load("kernel")
    names = target.all_features | target.ungenerated_features
    groups = {
        "Unreleased": UNRELEASED,
        "Illegal": {name for name in names if name.startswith("illegal:")},
        "May be declined": DECLINABLE - UNRELEASED,
    }
    rest = names.difference(ids, *groups.values())
    groups["Others"] = {name for name in rest if not name.startswith(("op:", "option:"))}
    for title, group in groups.items():
        _paragraph(f"- **{title}:** {_code(sorted(group))}.", indent="  ")


def deliberate_refusals():
    _paragraph(_code(sorted(registry.load("kernel").deliberate_refusals)) + ".")


def pattern_words():
    functions = {*operations.UNARY, *operations.BINARY, *operations.BUFFER_FUNCTIONS}
    names = [name for name in NOUNS if name not in {*functions, *operations.SCALAR_OPERATORS}]
    rows = [
        ("Names", f"{_code(dict.fromkeys(names))}, and each function and operator"),
        ("Labels", f"{_code(label for label in LABELS if label not in NOUNS)}, and each name"),
        ("Relations", _code(RELATIONS)),
    ]
    _table(("Part of a fact", "Words"), rows)


def _job(folder):
    text = ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
    return text.split("\n")[0].split(". ")[0].rstrip(".") + "."


def _rooms_in(folder):
    """In the order of the folder's layers, if import-linter is given any."""
    package = ".".join(folder.relative_to(PACKAGE.parent).parts)
    project = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())
    found = sorted(path.parent for path in folder.glob("*/__init__.py"))
    for contract in project["tool"]["importlinter"]["contracts"]:
        if contract.get("containers") == [package]:
            order = " | ".join(contract["layers"]).split(" | ")
            found.sort(key=lambda room: order.index(room.name))
    return found


def rooms():
    """The packages, and the rooms of the harness, each with the names of those inside it."""
    folders = [PACKAGE / name for name in ("reference/kernel", "reference/mlir")]
    folders += [PACKAGE / name for name in ("generators/kernel", "generators/mlir", "oracles")]
    rows = [
        (f"`{f.relative_to(PACKAGE)}`", _job(f), _code(room.name for room in _rooms_in(f)))
        for f in (*folders, *_rooms_in(PACKAGE / "harness"))
    ]
    _table(("Room", "Its job", "Inside it"), rows)


def bugs():
    live = [bug for bug in known_bugs.load("kernel", None) if not bug.entry.fixed_in]
    for verdict in Verdict:
        if these := [bug for bug in live if bug.entry.verdict is verdict]:
            print(f"\n### {verdict} ({len(these)})\n")
        for bug in these:
            entry = bug.entry
            link = entry.link and f" ([#{entry.link.rpartition('/')[2]}]({entry.link}))"
            print(f"- [{entry.id}]({os.path.relpath(bug.path, DOCS)}): {entry.title}{link}")


def written_bugs():
    for path in sorted((known_bugs.SHIPPED / "written").glob("*.py")):
        verdict, _, title = path.read_text().splitlines()[0].strip('"').partition(": ")
        print(f"- [{path.stem}]({os.path.relpath(path, DOCS)}): {title} ({verdict})")
