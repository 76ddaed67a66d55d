"""Reading and writing stored files. What is written appears whole or not at all."""

import difflib
import hashlib
import os
import shutil
import tempfile
import tomllib
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ttfuzz.harness.errors import SetupError

M = TypeVar("M", bound=BaseModel)

# On a disk with less room a compiler fails in ways that look like its own bugs.
LEAST_FREE_BYTES = 8 * 2**20
_UNFINISHED = ".unfinished-"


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
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_beside(path)
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_folder(path: Path, files: Mapping[str, str]) -> None:
    """A new folder appears with all its files; in an old one they are replaced in order."""
    if path.exists():
        for name, text in files.items():
            write_file(path / name, text)
        return
    draft = _draft_beside(path)
    try:
        for name, text in files.items():
            write_file(draft / name, text)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_folder(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path.rename(_draft_beside(path)))


def sweep(folder: Path) -> None:
    """Remove the drafts that a killed run left behind."""
    for draft in list(folder.rglob(f"{_UNFINISHED}*")):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def require_space(out: Path) -> None:
    for folder in (out, Path(tempfile.gettempdir())):
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise SetupError(
                f"The disk that holds {folder} is full. Free some space and run the command again."
            )


def read_toml(path: Path, model: type[M]) -> M:
    try:
        return model.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise SetupError(_mistakes(path, model, error)) from error


def read_json(path: Path, model: type[M]) -> M:
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as error:
        raise SetupError(_mistakes(path, model, error)) from error


def suggestion(word: str, options: set[str] | frozenset[str]) -> str:
    close = difflib.get_close_matches(word, sorted(options), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _mistakes(path: Path, model: type[BaseModel], error: ValidationError) -> str:
    schema = model.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    keys = {key for table in tables for key in table.get("properties", {})}
    lines = []
    for mistake in error.errors():
        where = ".".join(map(str, mistake["loc"])) or "the file"
        if mistake["type"] == "extra_forbidden":
            key = str(mistake["loc"][-1])
            hint = " (it belongs in another table)" if key in keys else suggestion(key, keys)
            lines.append(f"{path}: unknown key {where!r}{hint}")
        else:
            lines.append(f"{path}: {where}: {mistake['msg']}")
    return "\n".join(lines)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex}")
