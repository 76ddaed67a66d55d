"""`bisect --repo`: the commit that brought a bug or fixed it, by `git bisect` in a work tree.

Only the trials are kept. A search that is started again feeds them to a fresh `git bisect`.
"""

import signal
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.engine.commands.bisect_commit_trials import Trial, same_bug, try_compiler
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Commit
from ttfuzz.harness.records.output_folder import finding_of, save_finding
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import git, storage
from ttfuzz.harness.support.processes import run_shell
from ttfuzz.harness.toolchains.builds import without_sourced_builds
from ttfuzz.harness.toolchains.environments import cache_folder

_UNBUILT = Trial(outcome="unbuilt")
_LOG_LINES = 12


@dataclass(frozen=True)
class Search:
    repo: Path
    good: str
    bad: str
    build: str
    # From the work tree.
    compiler: str


class Answer(BaseModel):
    change: Literal["brought", "fixed", "refused"]
    # More than one if the others could not be told apart.
    candidates: list[Commit]
    trials: dict[str, Trial]


class _Progress(BaseModel):
    version: Literal[1] = 1
    # A digest of how the commits were built and judged.
    method: str
    trials: dict[str, Trial] = {}


def bisect(settings: Settings, path: Path, search: Search) -> Generator[Event, None, Answer]:
    finding, source = finding_of(path), storage.read_text(path)
    finding = finding if finding and finding.source == source else None
    if finding and finding.loss:
        raise SetupError("A loss of cost shows only against a baseline, so it cannot be bisected.")
    good, bad = (_resolved(search.repo, name) for name in (search.good, search.bad))
    if good == bad:
        raise SetupError("--good and --bad are the same commit.")
    old, new = (bad, good) if _is_ancestor(search.repo, bad, good) else (good, bad)
    if not _is_ancestor(search.repo, old, new):
        base = git.attempt(search.repo, "merge-base", old, new).stdout.strip()
        advice = f" Start from their merge base, {base[:12]}." * bool(base)
        raise SetupError(f"Neither of {search.good} and {search.bad} leads to the other.{advice}")
    folder = cache_folder() / "bisections" / storage.short_hash(search.repo.resolve(), source)
    with storage.locked(folder, "The same search is still running.", sweeps=False):
        tree = _WorkTree(folder, search, settings, path)
        yield Note(f"The work tree is {tree.path}. It stays there until the search has ended.")
        answer = yield from _narrowed(tree, old, new, finding.kind if finding else "")
        if len(answer.candidates) == 1:
            finding = finding and finding_of(path)
            if finding and answer.change != "refused" and settings.arch in (None, finding.arch):
                found = {f"{answer.change}_by": answer.candidates[0]}
                save_finding(path.parent, finding.model_copy(update=found))
        tree.remove()
    return answer


def _resolved(repo: Path, name: str) -> str:
    git.output(repo, "rev-parse", "--git-dir")
    found = git.attempt(repo, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if found.returncode:
        raise SetupError(
            f"{repo} has no commit {name}. A shallow clone needs `git fetch --unshallow`."
        )
    return found.stdout.strip()


def _is_ancestor(repo: Path, old: str, new: str) -> bool:
    return not git.attempt(repo, "merge-base", "--is-ancestor", old, new).returncode


def _narrowed(tree: "_WorkTree", old: str, new: str, kind: str) -> Generator[Event, None, Answer]:
    """The ends are tried too, since only they say which bug it is, and which way it went."""
    ends = {}
    for commit in (new, old):
        ends[commit] = yield from tree.trial(commit, is_end=True)
    showing = [
        c for c, trial in ends.items() if trial.outcome == "fails" and kind in ("", trial.kind)
    ]
    clear = [commit for commit, trial in ends.items() if trial.outcome in ("passes", "refused")]
    if not (showing and clear):
        raise SetupError(
            "One end has to show the bug, and the other has to pass or refuse the file.",
            *(f"{commit[:12]}: {trial}" for commit, trial in ends.items()),
        )
    bug, is_brought = ends[showing[0]], showing == [new]
    with_it, without = ("new", "old") if is_brought else ("old", "new")
    # Where the clear end passes, a refusal may hide the bug. Where it refuses, that is the change.
    sides = dict.fromkeys({"passes", ends[clear[0]].outcome}, without)
    tree.git("bisect", "start", "--no-checkout", "--term-old=old", "--term-new=new", new, old, "--")
    trials = dict(ends)
    while len(left := tree.candidates()) > 1 and not trials.keys() >= {*left}:
        commit = tree.git("rev-parse", "BISECT_HEAD")
        yield Note(f"{len(left):,} commits are left.")
        trials[commit] = trial = yield from tree.trial(commit)
        # git has a status of its own for when only skipped commits are left.
        git.attempt(
            tree.path,
            "bisect",
            with_it if same_bug(bug, trial) else sides.get(trial.outcome, "skip"),
            commit,
        )
        if commit == tree.git("rev-parse", "BISECT_HEAD") and not trials.keys() >= {
            *tree.candidates()
        }:
            raise SetupError(f"git bisect does not get past {commit[:12]}, in {tree.path}.")
    is_refused = any(trials[commit].outcome == "refused" for commit in left[:1])
    return Answer(
        change="brought" if is_brought else "refused" if is_refused else "fixed",
        candidates=[*map(tree.described, left)],
        trials=trials,
    )


class _WorkTree:
    def __init__(self, folder: Path, search: Search, settings: Settings, file: Path) -> None:
        self.path, self._search, self._settings, self._file = (
            folder / "tree",
            search,
            settings,
            file,
        )
        self._record, self._log = folder / "trials.json", folder / "build.log"
        is_begun = self._record.exists()
        tested = settings.target, settings.arch, settings.passes, search.build, search.compiler
        self._progress = _Progress(method=storage.short_hash(tested))
        if (
            is_begun
            and (earlier := storage.read_json(self._record, _Progress)).method
            == self._progress.method
        ):
            self._progress = earlier
        # What was built before stays, to be built on, unless git died with the tree half made.
        if not is_begun or git.attempt(
            self.path, "rev-parse", "--show-toplevel"
        ).stdout.strip() != str(self.path.resolve()):
            storage.remove(self.path)
            how = "--force", "--force", "--detach", "--no-checkout"
            git.output(search.repo, "worktree", "add", *how, self.path.absolute(), search.good)
            self._save()
        (self.path / self.git("rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)

    def git(self, *arguments: object) -> str:
        return git.output(self.path, *arguments)

    def candidates(self) -> list[str]:
        """Newest first."""
        return self.git(
            "rev-list", "--topo-order", "refs/bisect/new", "--not", "--glob=refs/bisect/old-*"
        ).split()

    def described(self, commit: str) -> Commit:
        date, _, subject = self.git(
            "log", "-1", "--no-show-signature", "--format=%cI %s", commit
        ).partition(" ")
        return Commit(id=commit, subject=subject, date=date)

    def trial(self, commit: str, is_end: bool = False) -> Generator[Event, None, Trial]:
        if not (trial := self._progress.trials.get(commit)):
            yield Note(f"Building {commit[:12]}, {self.described(commit).subject}")
            trial = (yield from self._judged()) if self._builds(commit) else _UNBUILT
            if is_end and trial.outcome in ("unbuilt", "unjudged"):
                last = self._log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
                raise SetupError(
                    f"{commit[:12]}: {trial}. The build's output, in {self._log}, ends:", *last
                )
            self._progress.trials[commit] = trial
            self._save()
        yield Note(f"{commit[:12]}: {trial}")
        return trial

    def _builds(self, commit: str) -> bool:
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        with self._log.open("wb") as log:
            code = run_shell(
                self._search.build, self.path, without_sourced_builds(git.environment()), log
            )
        if code < 0 or code - 128 in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            raise SetupError(
                f"The build of {commit[:12]} was killed. The same command goes on from there."
            )
        storage.require_space(self.path)
        return not code

    def _judged(self) -> Generator[Event, None, Trial]:
        compiler = str((self.path / self._search.compiler).absolute())
        # A new process each time, since one that is warm has the last commit's code.
        with Pool(self._settings.overridden(compiler=compiler), 1) as pool:
            (trial,) = yield from pool.gather([partial(try_compiler, path=self._file)])
        return trial

    def _save(self) -> None:
        storage.write_file(self._record, storage.to_json(self._progress))

    def remove(self) -> None:
        self._record.unlink()
        git.attempt(
            self._search.repo, "worktree", "remove", "--force", "--force", self.path.absolute()
        )
        storage.remove(self.path)
        self._log.unlink(missing_ok=True)
