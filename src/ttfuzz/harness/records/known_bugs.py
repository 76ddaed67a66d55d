"""Lists of known bugs: TOML files that users edit, with a folder of reproducers beside each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Finding, Name
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.analysis.pattern import PREFIX, Pattern

SHIPPED = Path(__file__).parent / "known"

_Trigger = Annotated[frozenset[str], Field(min_length=1)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # The bug's name, what goes wrong, and its upstream issue.
    id: Name
    title: str
    link: str = ""
    # The release that mended it, after which the pytest strategies do not avoid it.
    fixed_in: str = ""
    # The reproducer's verdict.
    verdict: Verdict
    # What a failure must show, unless it is a miscompile; `*` is any. Default: the reproducer's.
    symptom: str | None = None
    # Whether the reproducer fails only at times, and so has to be tried many times.
    flaky: bool = False
    # The passes or stages in which it goes wrong. A failure in any other is not put down to it.
    passes: frozenset[str] = frozenset()
    # Its path, relative to the list.
    reproducer: Path
    # Lists of features. A program matches if it has all of one list.
    triggers: Annotated[tuple[_Trigger, ...], Field(min_length=1)]

    @field_validator("verdict")
    @classmethod
    def _must_be_a_bug(cls, verdict: Verdict) -> Verdict:
        if not verdict.is_bug:
            raise ValueError(f"{verdict} is not the verdict of a bug")
        return verdict

    @field_validator("triggers")
    @classmethod
    def _must_parse(cls, triggers: tuple[frozenset[str], ...]) -> tuple[frozenset[str], ...]:
        for feature in sorted(frozenset().union(*triggers)):
            if feature.startswith(PREFIX):
                Pattern.parse(feature)
        return triggers


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    include_shipped: bool = False
    bug: list[Entry] = []
    # Bugs that strike too seldom for a run to find out whether its compilers have them.
    rare: list[Entry] = []


@dataclass(frozen=True)
class KnownBug:
    """An entry whose reproducer has been found and read."""

    entry: Entry
    path: Path
    source: str
    # Of a bug that a history remembers, whose reproducer need not be one that can be varied.
    hash_seeds: tuple[int, ...] = ()
    is_remembered: bool = False


def load(target: str, path: Path | None, table: Literal["bug", "rare"] = "bug") -> list[KnownBug]:
    """The list in a file, or else those shipped for the target, one for each area."""
    if path is None:
        paths = [*SHIPPED.glob(f"{target}.toml"), *sorted(SHIPPED.glob(f"{target}-*.toml"))]
        return [bug for each in paths for bug in load(target, each, table)]
    file = storage.read_toml(path, _File)
    ids = [entry.id for entry in (*file.bug, *file.rare)]
    if repeated := sorted({name for name in ids if ids.count(name) > 1}):
        raise SetupError(f"{path}: more than one entry has the id {repeated[0]!r}.")
    bugs = []
    for entry in file.bug if table == "bug" else file.rare:
        reproducer = (path.parent / entry.reproducer).absolute()
        bugs.append(KnownBug(entry, reproducer, storage.read_text(reproducer)))
    if file.include_shipped and not _is_shipped(path):
        bugs += [bug for bug in load(target, None, table) if bug.entry.id not in ids]
    return bugs


def features_named(bugs: Iterable[KnownBug]) -> frozenset[str]:
    return frozenset(name for bug in bugs for trigger in bug.entry.triggers for name in trigger)


def before_adding(target: str, path: Path, name: str) -> list[KnownBug]:
    """The bugs that a new entry would join. Raises SetupError if it cannot have that id."""
    _require_free_id(path, name)
    return load(target, list_joined(path))


def list_joined(path: Path) -> Path | None:
    """A new file starts with the shipped lists, and a shipped file is one of several."""
    return path if path.exists() and not _is_shipped(path) else None


def _require_free_id(path: Path, name: str) -> None:
    try:
        TypeAdapter(Name).validate_python(name)
    except ValueError as error:
        raise SetupError(f"{name!r} is no id: use letters, digits, '.', '_' and '-'.") from error
    if path.exists() and any(entry.id == name for entry in storage.read_toml(path, _File).bug):
        raise SetupError(f"{path} already has an entry {name!r}.")


def add(
    path: Path, finding: Finding, name: str, title: str, link: str, trigger: tuple[str, ...]
) -> Entry:
    """Append an entry for a finding, keeping the file's comments. A new file is made if need be."""
    if not trigger:
        raise SetupError(
            "The finding has no trigger, so an entry for it would excuse every kernel. "
            "Reduce it first, or name its features with --trigger."
        )
    _require_free_id(path, name)
    if path.exists():
        text = storage.read_text(path)
    else:
        text = "version = 1\n" + ("" if _is_shipped(path) else "include_shipped = true\n")

    folder = finding.target if _is_shipped(path) else path.stem
    reproducer = Path(folder, name + finding.suffix)
    fields: dict[str, object] = {"id": name, "title": title}
    if link:
        fields["link"] = link
    fields["verdict"] = finding.verdict.value
    if not finding.verdict.is_miscompile:
        fields["symptom"] = finding.symptom
    if finding.is_unsteady:
        fields["flaky"] = True
    if finding.explanation.first_bad_pass:
        fields["passes"] = [finding.explanation.first_bad_pass]
    fields |= {"reproducer": reproducer.as_posix(), "triggers": [sorted(trigger)]}
    entry = Entry.model_validate(fields)
    document = tomlkit.parse(text.rstrip() + "\n\n")
    if not document.get("bug"):
        document["bug"] = tomlkit.aot()
    document["bug"].append(fields)
    storage.write_file(path.parent / reproducer, finding.source)
    storage.write_file(path, tomlkit.dumps(document))
    return entry


def _is_shipped(path: Path) -> bool:
    return path.resolve().parent == SHIPPED.resolve()
