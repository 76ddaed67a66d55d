"""What an opt-style program consists of: to know it, to tell it from a baseline, to keep it."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from ttfuzz.harness.compilers.separation import is_one_file, no_baseline
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import first_few
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.toolchains import linking, variables

# Programs that a build has beside its opt-style one, and that the targets run too.
_COMPANIONS = (
    *("opt", "mlir-translate", "mlir-runner", "mlir-cpu-runner"),
    *("tosa-translate", "tosa_reference_model"),
)
_SYSTEM = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_PATH = r"""/[^\s'";|&()]+"""
_SOURCED = re.compile(rf"""(?:^|[\s;])(?:source|\.) +["']?({_PATH})""", re.MULTILINE)
_ONLY_RUNS = re.compile(rf"""(?:\s*#.*\n)*\s*(?:exec +)?["']?({_PATH})["']? +"\$@"\s*""")


def digest(program: Path) -> str:
    """Of the programs, what their wrapper scripts name, their libraries and their variables."""
    files = dict.fromkeys(_with_companions(program))
    scripts = dict.fromkeys(filter(_is_script, files), "")
    while unread := [script for script, text in scripts.items() if not text]:
        for script in unread:
            scripts[script] = text = _text(script) or "\n"
            named = _existing(re.findall(_PATH, text))
            run = [path for path in named if path.suffix == ".py" or os.access(path, os.X_OK)]
            for path in (*_existing(_SOURCED.findall(text)), *filter(_is_script, run)):
                scripts.setdefault(path, "")
            files |= dict.fromkeys([*run, *scripts])
    files |= dict.fromkeys(_libraries(files))
    words = {word for text in scripts.values() for word in re.findall(r"\w+", text)}
    bearing = variables.bearing(os.environ, os.environ, words.__contains__)
    return storage.short_hash([*map(_digest, files)], bearing)


def require_two(program: Path, baseline: Path, names: tuple[str, str]) -> None:
    if names[0] == names[1] and tools.is_release(names[0]):
        return
    new, old = map(_unwrapped, (program, baseline))
    if is_one_file(new, old) or (
        _is_script(new) and _text(new) == _text(old) and _is_placeless(new)
    ):
        raise no_baseline(
            f"{names[0]} and {names[1]} run the same program, {new.resolve()}.", *names
        )
    for name, each in zip(names, (new, old), strict=True):
        for loaded in _libraries([each]):
            held = each.resolve().parent.parent / "lib" / loaded.name
            is_lost = held.exists() and held.resolve() != loaded.resolve()
            if is_lost and not str(loaded).startswith(_SYSTEM):
                raise no_baseline(f"{name} does not load its own {held}, but {loaded}.", *names)


def keep(program: Path, folder: Path) -> Path:
    """Returns the copy of the program."""
    program = _unwrapped(program).resolve()
    if _is_script(program):
        raise SetupError(f"{program} is a script. Keep the program that it runs.")
    with storage.new_folder(folder) as draft:
        programs = {draft / "bin" / path.name: path for path in _with_companions(program)}
        # The runner is given these by name.
        late = program.parent.parent.glob("lib/libmlir_c_runner_utils.so*")
        programs |= {draft / "lib" / path.name: path for path in late}
        own = (p for p in _libraries(programs.values()) if not str(p).startswith(_SYSTEM))
        libraries = {draft / "lib" / path.name: path for path in own}
        for copy, original in (programs | libraries).items():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(original, copy)
        wrong = {c.name for c, o in (programs | libraries).items() if _digest(c) != _digest(o)}
        linking.relink(programs | libraries)
        loaded = {path.resolve() for path in _libraries(programs)}
        wrong |= {copy.name for copy in libraries if copy.resolve() not in loaded}
        if wrong:
            names = first_few(sorted(wrong))
            raise SetupError(f"{program} was not kept, as its copy does not load its own {names}.")
    return folder / "bin" / program.name


def _with_companions(program: Path) -> list[Path]:
    return [program, *filter(None, (tools.beside(program, name) for name in _COMPANIONS))]


def _unwrapped(program: Path) -> Path:
    """Through each script that does nothing but run another program."""
    seen = set()
    while program not in seen and _is_script(program):
        seen.add(program)
        if (match := _ONLY_RUNS.fullmatch(_text(program))) and Path(match[1]).is_file():
            program = Path(match[1])
    return program


def _is_placeless(script: Path) -> bool:
    """Each of two builds may have the same script, which finds its program from where it is."""
    return not re.search(r"\$\{?(0|BASH_SOURCE)|__file__|argv\[0\]", _text(script))


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _text(script: Path) -> str:
    return os.fsdecode(script.read_bytes())


def _libraries(programs: Iterable[Path]) -> list[Path]:
    if not (ldd := shutil.which("ldd")):
        return []
    listed = os.fsdecode(subprocess.run([ldd, *programs], capture_output=True).stdout)
    return [*dict.fromkeys(_existing(re.findall(r"(?:=> |\t)(/.*) \(0x", listed)))]


def _existing(paths: Iterable[str]) -> Iterator[Path]:
    return (Path(p) for p in paths if os.access(p, os.R_OK) and Path(p).is_file())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
