"""A copy of the release with more options, edited as a pull request would edit it."""

import shutil
from pathlib import Path
from textwrap import dedent, indent

from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

BOOLEAN = "action=argparse.BooleanOptionalAction"


def with_options(folder, options, change=""):
    """Its interpreter. `options` has each name's default, and the rest of its `add_argument`.

    `change` runs for each thread. It sees `options`, and may change `cpp_source`.
    """
    release = resolve(DEFAULT_RELEASE, print).python
    site = release.parent / "site"

    def copy(source, target):
        return (
            shutil.copy(source, target) if ".so" not in source else Path(target).symlink_to(source)
        )

    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(site, folder / "site", copy_function=copy, ignore=ignore)
    python = folder / "python"
    python.write_text(release.read_text().replace(str(site), str(folder / "site")))
    python.chmod(0o755)

    def edit(file, old, new):
        text = (path := folder / "site/ttl" / file).read_text()
        assert text.count(old) == 1, old
        path.write_text(text.replace(old, new))

    for name, (default, rest) in options.items():
        field, last = name.replace("-", "_"), "    l1_budget: int"
        added = f"    p.add_argument('--ttl-{name}', default=None, dest='{field}', {rest})\n"
        edit("compiler_options.py", "    return p\n", f"{added}    return p\n")
        edit("compiler_options.py", last, f"    {field}: object = {default!r}\n{last}")
    start, emit = (
        "    l1_budget_override = compiler_options",
        "ttkernel_to_cpp_by_name(module, name)\n",
    )
    edit("ttl_api.py", start, f"    global options\n    options = compiler_options\n{start}")
    edit("ttl_api.py", emit, emit + indent(dedent(change), " " * 8) + "\n")
    return python
