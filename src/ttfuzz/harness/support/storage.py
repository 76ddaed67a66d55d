"""Reading and writing stored files. What is written appears whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
import tomllib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO, TypeVar

import filelock
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support.mistakes import described

M = TypeVar("M", bound=BaseModel)

# On a disk with less room a compiler fails in ways that look like its own bugs.
LEAST_FREE_BYTES = 8 * 2**20
_UNFINISHED = ".unfinished-"
NOT_FOR_GIT = f".lock\n{_UNFINISHED}*\n"


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text: {error}.") from error


def write_file(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    with drafted(path) as new, new.open("w", encoding="utf-8", errors="backslashreplace") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_folder(path: Path, files: Mapping[str, str]) -> None:
    """A new folder appears with all its files; in an old one they are replaced in order."""
    with nullcontext(path) if path.exists() else drafted(path) as folder:
        for name, text in files.items():
            write_file(folder / name, text)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft to fill, which then takes the name. It replaces nothing but an empty folder."""
    if path.is_symlink() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise SetupError(f"{path} exists already. Name a new folder, or remove that one first.")
    with drafted(path) as draft:
        draft.mkdir()
        yield draft


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A place beside the path. What is made there takes its name, unless that work fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_folder(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path.rename(_draft_beside(path)))


def sweep(folder: Path) -> None:
    """Remove the drafts that a killed run left behind."""
    for draft in list(folder.rglob(f"{_UNFINISHED}*")):
        remove(draft)


@contextmanager
def locked(folder: Path, if_busy: str, sweeps: bool = True) -> Iterator[None]:
    """The folder is made if need be, and is rid of drafts."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise SetupError(if_busy) from None
    with held:
        if sweeps:
            sweep(folder)
        yield


def require_space(out: Path) -> None:
    for folder in (out, Path(tempfile.gettempdir())):
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise SetupError(
                f"The disk that holds {folder} is full. Free some space and run the command again."
            )


def read_toml(path: Path, model: type[M]) -> M:
    return _read(path, model, "TOML", tomllib.loads)


def read_json(path: Path, model: type[M]) -> M:
    return _read(path, model, "JSON", json.loads)


def to_json(model: BaseModel, indent: int | None = None) -> str:
    """Unlike pydantic's own, this can write a lone surrogate, as in a name that is not UTF-8."""
    return json.dumps(model.model_dump(), indent=indent, default=_plain)


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else to_jsonable_python(value)


def _read(path: Path, model: type[M], language: str, parse: Callable[[str], object]) -> M:
    try:
        content = parse(read_text(path))
    except ValueError as error:
        raise SetupError(f"{path} is not valid {language}: {error}.") from error
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply to be read.") from None
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise SetupError(*(f"{path}: {m}" for m in described(model, error))) from error


def _draft_beside(path: Path) -> Path:
    return path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex}")
