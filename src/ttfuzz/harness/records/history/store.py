"""A history's folder. Each file appears whole, and a night only after the bugs that it names.

history.json    the format's version, and the target
nights/ID.json  what one night saw
bugs/ID/        bug.json, and a finding's files. Further reproducers have folders inside it
functions.json  the compiler's functions that some night reached, and those that none did
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.history.bugs import Bug, Form, Reproducer
from ttfuzz.harness.records.history.courses import Courses, follow
from ttfuzz.harness.records.history.nights import Night
from ttfuzz.harness.records.output_folder import read_finding, save_finding
from ttfuzz.harness.support import storage

MARKER = "history.json"


class _Header(BaseModel):
    version: Literal[1] = 1
    target: str


class Unreached(BaseModel):
    name: str
    file: str
    sites: int


class Functions(BaseModel):
    version: Literal[1] = 1
    # The latest night that measured coverage, whose compiler `unreached` is of.
    measured: AwareDatetime | None = None
    unreached: list[Unreached] = []
    reached: list[str] = []


class History:
    def __init__(self, folder: Path) -> None:
        """A folder that is not there, or has no history yet, is an empty one."""
        self.folder = folder
        if any((folder / name).exists() for name in ("run.json", "report.json")):
            raise SetupError(f"{folder} holds results. A history needs a folder of its own.")
        self.target = ""
        if (folder / MARKER).exists():
            self.target = storage.read_json(folder / MARKER, _Header).target
        # Nights first: whichever is there has its bugs, even while another process adds one.
        nights = (storage.read_json(path, Night) for path in folder.glob("nights/[!.]*.json"))
        self._nights = {night.id: night for night in nights}
        self.bugs: dict[str, Bug] = {}
        self.reproducers: dict[str, Reproducer] = {}
        for path in sorted(folder.glob("bugs/[!.]*/bug.json")):
            bug = storage.read_json(path, Bug)
            self.bugs[bug.id] = bug
            for form in bug.forms:
                self._hold(bug, form, read_finding(self._folder_of(bug, form)))

    @classmethod
    @contextmanager
    def locked(cls, folder: Path) -> Iterator[Self]:
        """For changing it."""
        with storage.locked(folder, f"Another command is writing to {folder}. Wait for it."):
            yield cls(folder)

    @property
    def nights(self) -> list[Night]:
        """Oldest first."""
        return sorted(self._nights.values(), key=lambda night: (night.started, night.number))

    def require_target(self, target: str) -> None:
        if self.target not in ("", target):
            raise SetupError(
                f"{self.folder} is a history of {self.target}. Give {target} a folder of its own."
            )

    def begin(self, target: str) -> None:
        self.require_target(target)
        if not self.target:
            if any(not path.name.startswith((".", "README")) for path in self.folder.iterdir()):
                raise SetupError(
                    f"{self.folder} holds other files. A history needs its own folder."
                )
            if not (self.folder / ".gitignore").exists():
                storage.write_file(self.folder / ".gitignore", storage.NOT_FOR_GIT)
            _write(self.folder / MARKER, _Header(target=target))
            self.target = target

    def heir_of(self, name: str) -> Reproducer | None:
        """The reproducer of that id, or the one that it turned out to repeat."""
        found = self.reproducers.get(name)
        while found and found.bug.same_as in self.reproducers:
            found = self.reproducers[found.bug.same_as]
        return found

    def standing(self) -> list[Reproducer]:
        return [each for each in self.reproducers.values() if not each.bug.same_as]

    def courses(self) -> Courses:
        heirs = {name: self.heir_of(name) for name in self.reproducers}
        return follow(self.nights, {n: (h.bug.id, h.form.id) for n, h in heirs.items() if h})

    def save_night(self, night: Night) -> None:
        night.sightings = dict(sorted(night.sightings.items()))
        self._nights[night.id] = night
        _write(self.folder / "nights" / f"{night.id}.json", night)

    def save_bug(self, bug: Bug) -> None:
        self.bugs[bug.id] = bug
        _write(self.folder / "bugs" / bug.id / "bug.json", bug)

    def save_form(self, bug: Bug, form: Form, finding: Finding) -> Reproducer:
        """A new form joins its bug."""
        finding = finding.model_copy(update={"id": form.id})
        save_finding(self._folder_of(bug, form), finding)
        if finding.derived:
            form.triggers = [[*finding.derived]]
        if form not in bug.forms:
            bug.forms.append(form)
        self.save_bug(bug)
        return self._hold(bug, form, finding)

    def functions(self) -> Functions:
        path = self.folder / "functions.json"
        return storage.read_json(path, Functions) if path.exists() else Functions()

    def save_functions(self, functions: Functions) -> None:
        _write(self.folder / "functions.json", functions)

    def _folder_of(self, bug: Bug, form: Form) -> Path:
        return self.folder / "bugs" / bug.id / ("" if form.id == bug.id else form.id)

    def _hold(self, bug: Bug, form: Form, finding: Finding) -> Reproducer:
        light = finding.outline().model_copy(
            update={"source": finding.source, "features": finding.features}
        )
        self.reproducers[form.id] = Reproducer(bug, form, self._folder_of(bug, form), light)
        return self.reproducers[form.id]


def _write(path: Path, model: BaseModel) -> None:
    """A value on each line, so that git's diffs are small."""
    text = storage.to_json(model, indent=1) + "\n"
    if not path.exists() or storage.read_text(path) != text:
        storage.write_file(path, text)
