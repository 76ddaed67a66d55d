"""`python -S enter.py FOLDER TOOLS ARGUMENT...` becomes `python ARGUMENT...`, with the hook.

The compiler's Python may be a script that sets variables, PYTHONPATH among them, and starts the
interpreter through a loader. Only from inside can all that be seen, and repeated for subprocesses.
"""

import os
import shlex
import signal
import sys
from pathlib import Path


def interpreter() -> list[str]:
    """The command that started this process, up to our own arguments."""
    words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
    loader = words[: -len(sys.orig_argv)]
    return [*loader, sys.executable, *sys.orig_argv[1 : -len(sys.argv) - 1]]


def main() -> None:
    if sys.flags.ignore_environment:
        print("ttfuzz: the compiler's Python must not be started with -E or -I", file=sys.stderr)
        sys.exit(2)
    folder, tools, *arguments = sys.argv[1:]
    commands = Path(folder, "bin")
    python = commands / "python"
    hook = str(Path(__file__).with_name("hook"))
    inherited = os.environ.get("PYTHONPATH", "")
    # A subprocess may be given an environment of its own, and still needs these.
    needed = {"TTFUZZ_RUN": folder, "TTFUZZ_RUN_TOOLS": tools}
    lines = [
        "#!/bin/sh",
        *(f"export {name}={shlex.quote(value)}" for name, value in needed.items()),
        f'export PYTHONPATH={shlex.quote(hook)}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        + (shlex.quote(f":{inherited}") if inherited else ""),
        f'exec {shlex.join(interpreter())} "$@"\n',
    ]
    commands.mkdir()
    python.write_bytes(os.fsencode("\n".join(lines)))
    (commands / "pytest").write_text('#!/bin/sh\nexec "${0%/*}/python" -m pytest "$@"\n')
    for command in commands.iterdir():
        command.chmod(0o755)
    (commands / "python3").symlink_to("python")
    os.environ["PATH"] = f"{commands}:{os.environ.get('PATH', os.defpath)}"
    os.environ.pop("PYTHONPATH", None)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", str(python), *arguments])


if __name__ == "__main__":
    main()
