"""Source builds, whose modules are links into a checkout, as compilers and as baselines."""

import json
import math
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import specimens
from ttfuzz.harness.cli import main
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.triage.jobs import UnderTest, investigate
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.issue import issue_text
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.toolchains import cache
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, RUNTIME, release_environment

ACTIVATE = """\
export TT_LANG_HOME="{checkout}" PATH="{build}/bin:$PATH"
export PYTHONPATH="{build}/python_packages:{checkout}/python:{runtime}:$PYTHONPATH"
source "{checkout}/local.sh"
"""
SECRET = "hunter2-hunter2"
# What the checkout adds to the release: a library of the build, and a switch.
ADDITION = """
import ctypes as _ctypes

_ctypes.CDLL(os.path.join(os.path.dirname(__file__), "_mlir_libs/libttlplugin.so"))
_compile_for_real = _compile_kernel


def _compile_kernel(*arguments, **keywords):
    import loaded_late

    if os.environ.get("SOME_SWITCH") == "1":
        raise KeyError("switched")
    return _compile_for_real(*arguments, **keywords)


def _should_execute(_for_real=_should_execute):
    if os.environ.get("NEVER_SET"):
        return 1
    return _for_real()
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def native(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)


def configure(checkout, name="build"):
    """As CMake does. The large libraries are links to the release's, to spare the disk."""
    build, release = checkout / name, release_environment(DEFAULT_RELEASE)
    package = build / "python_packages/ttl"
    shutil.copytree(checkout / "python/ttl", package, copy_function=os.symlink)
    shutil.rmtree(package / "sim")
    (package / "sim").symlink_to(checkout / "python/ttl/sim")
    shutil.copytree(
        release.site / "ttl/_mlir_libs", package / "_mlir_libs", copy_function=os.symlink
    )
    (package.parent / "tt_lang.libs").symlink_to(release.site / "tt_lang.libs")
    native(build / "lib/libpasses.so", "int passes() { return 1; }")
    linking = f"-L{build}/lib", "-lpasses", f"-Wl,--disable-new-dtags,-rpath,{build}/lib"
    native(
        package / "_mlir_libs/libttlplugin.so",
        "int passes(); int f() { return passes(); }",
        *linking,
    )
    last = (release.path / "python").read_text().splitlines()[-1]
    write_program(build / "bin/python", f"#!/bin/sh\n{last}\n")
    places = {"checkout": checkout, "build": build, "runtime": RUNTIME.site}
    write_program(build / "env/activate", ACTIVATE.format(**places))
    return build


@pytest.fixture
def checkout(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    # Or each start would compile torch's modules.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    folder = tmp_path / "checkout"
    left_out = shutil.ignore_patterns("__pycache__", "_mlir_libs")
    shutil.copytree(release.python.parent / "site/ttl", folder / "python/ttl", ignore=left_out)
    with (folder / "python/ttl/ttl_api.py").open("a") as file:
        file.write(ADDITION)
    (folder / "python/loaded_late.py").write_text("")
    (folder / "local.sh").write_text(f"export SOME_SWITCH=0 DEPLOY_TOKEN={SECRET}\n")
    configure(folder)
    return folder


def ttfuzz(line, status):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.output
    assert SECRET not in result.output
    return result


def gate(compiler, baseline, status):
    line = f"gate --compiler {compiler} --baseline {baseline} --no-known --json"
    return ttfuzz(f"{line} --count 2 --seed 1 --jobs 1", status)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_plain_copy_of_a_build_is_no_baseline(checkout):
    subprocess.run(["cp", "-a", checkout / "build", "base"], check=True)
    edit(checkout / "python/ttl/ttl_api.py", "ttl-insert-copy-wait", "canonicalize")
    said = gate("checkout/build", "base", 2).stderr
    assert f"base does not load its own files: its env/activate leads to {checkout}/build" in said
    assert "ttfuzz keep checkout/build DIR" in said


def test_a_kept_build_is_its_own_and_a_change_that_nothing_reaches_is_no_answer(checkout):
    assert "DEPLOY_TOKEN" in ttfuzz("keep checkout/build kept", 0).stdout
    assert SECRET not in Path("kept/env/activate").read_text()
    kept = Path("kept").rename("moved").resolve()
    assert all(path.resolve().is_relative_to(kept) for path in kept.rglob("*"))

    edit(checkout / "python/ttl/ttl_api.py", 'SET"):\n', 'SET"):\n        print()\n')
    edit(checkout / "python/ttl/_src/auto_profile.py", '"0") == "1"', '"0") in ("1",)')
    run = json.loads(gate("checkout/build", "moved", 2).stdout)
    assert run["settings_lines"] == ['waived_functions = ["ttl/ttl_api.py:_should_execute"]']
    assert len(run["problems"]) == 1

    shutil.rmtree(checkout)
    show = "import ttl, loaded_late; print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output(["bash", "-c", f'. moved/env/activate; python -c "{show}"'])
    assert f"{kept}/lib/libpasses.so".encode() in loaded
    for path in filter(Path.is_file, Path("ttfuzz-out").rglob("*")):
        assert SECRET.encode() not in path.read_bytes()


def test_a_fault_of_the_runner_is_put_down_to_its_function_and_to_no_pass(checkout):
    """The lowered IR is the first to be run with the launch's arguments, and so to go wrong."""
    edit(checkout / "python/ttl/kernel_runner.py", "range(num_cbs)", "range(num_cbs + 1)")
    settings = Settings(compiler=str(checkout / "build"))
    with closing(WorkerContext(settings, DEFAULT_RELEASE)) as context:
        program = specimens()["store"]
        case = case_of(context.target, program, "here", context.assess([program])[0])
        under_test = UnderTest("kernel", ".py", settings.compiler, "1", DEFAULT_RELEASE)
        finding = investigate(context, under_test, case, (), (), math.inf)
    said = finding.explanation
    assert (said.first_bad_pass, said.differing_stages) == ("runner", ("runner",))
    assert said.ir_before is said.ir_after is None
    # The other two are the checkout's own additions to the release.
    assert {*said.suspects} == {"build_kernel_descriptors", "_compile_kernel", "_should_execute"}
    assert str(checkout.parent) not in issue_text(finding)


def test_keeping_overwrites_nothing_and_leaves_nothing_half_made(checkout):
    write_program(Path("mine/notes"), "text")
    assert "exists already" in ttfuzz("keep checkout/build mine", 2).stderr
    assert os.listdir("mine") == ["notes"]  # noqa: PTH208
    write_program(checkout / "build/bin/python", "#!/bin/sh\nexit 1\n")
    ttfuzz("keep checkout/build kept", 2)
    assert sorted(path.name for path in Path().iterdir()) == ["checkout", "mine"]


def test_the_survey_is_made_again_when_a_sourced_file_flips_a_variable(checkout, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", Path.cwd)
    bugs = [bug for bug in known_bugs.load("kernel", None) if bug.entry.id == "negative-step"]

    def probe():
        with closing(WorkerContext(Settings(compiler="checkout/build"))) as context:
            monkeypatch.setattr(context.session(), "missing_features", frozenset)
            return survey.probe(context, bugs, on_baseline=False)

    before = probe()
    edit(checkout / "local.sh", "SOME_SWITCH=0", "SOME_SWITCH=1")
    after = probe()
    assert after.build != before.build
    details = (each.learnt.judgements[0]["blackhole"].detail for each in (before, after))
    assert ["switched" in detail for detail in details] == [False, True]


def test_a_build_is_all_that_it_loads_and_none_of_the_noise(checkout, monkeypatch):
    from ttfuzz.harness.compilers.compiler import Compiler
    from ttfuzz.harness.toolchains.toolchain import resolve

    flag, log = checkout / "flag", checkout / "log"
    flag.write_text("off")
    hook = f"open({str(flag)!r}).read()\nopen({str(log)!r}, 'a').write('started')"
    (checkout / "python/sitecustomize.py").write_text(hook)
    toolchain = resolve("checkout/build", print)
    with Compiler(toolchain) as compiler:
        first = compiler.identify()
    for name in ("GITHUB_RUN_ID", "HOSTNAME", "POD_NAME", "PYTHONHASHSEED"):
        monkeypatch.setenv(name, "7")
    with Compiler(toolchain) as compiler:
        seen = [compiler.identify()]
        assert seen == [first]
        package = checkout / "build/python_packages/ttl"
        for path in (flag, checkout / "python/loaded_late.py", package / "table.json"):
            path.write_text("1")
            del compiler.inventory
            seen.append(compiler.identify())
        assert len(set(seen)) == 4
        assert "flag" in compiler.inventory.data and "log" not in compiler.inventory.data
        assert "libpasses.so" in compiler.inventory.other_libraries


@pytest.fixture
def as_compiler(published):
    """What a worker would report of a build whose package is `folder`, without starting one."""
    from dataclasses import replace

    from ttfuzz.harness.compilers.inventory import File
    from ttfuzz.harness.toolchains.toolchain import Toolchain

    real = published.inventory

    def make(name, folder=real.folder, patch=None, **variables):
        def moved(file):
            path = folder / file.path.relative_to(real.folder)
            return replace(file, path=path) if path.exists() else file

        package, libraries = (
            {n: moved(f) for n, f in g.items()} for g in (real.package, real.libraries)
        )
        modules = real.modules | ({"hook": File(patch, patch.read_text(), 0)} if patch else {})
        environment = real.environment | variables
        parts = {"package": package, "libraries": libraries, "modules": modules}
        inventory = replace(real, **parts, environment=environment)
        return SimpleNamespace(
            toolchain=Toolchain(name, Path(name).absolute() / "python"), inventory=inventory
        )

    return make


def test_which_pairs_are_two_compilers(checkout, as_compiler):
    from ttfuzz.harness.compilers.separation import require_two
    from ttfuzz.harness.errors import SetupError

    def cause(compiler, baseline):
        try:
            require_two(compiler, baseline)
        except SetupError as error:
            return str(error)
        return ""

    package, source = checkout / "build/python_packages/ttl", checkout / "python/ttl"
    build, release = as_compiler("build", package), as_compiler(DEFAULT_RELEASE)
    second = configure(checkout, "second") / "python_packages/ttl"
    Path("link").symlink_to(package)
    hooks = [write_program(Path(name).absolute(), "patch") for name in ("a.py", "b.py")]
    (linked_hook := second / "hook.py").symlink_to(hooks[0])
    for compiler, baseline in (
        (as_compiler("a", patch=hooks[0]), as_compiler("b", patch=linked_hook, BUILD_TYPE="Debug")),
        (build, build),
        (build, as_compiler("link", Path("link").absolute())),
        (build, as_compiler("second", second, BUILD_TYPE="Debug")),
        (as_compiler("a", HERE=f"{Path.cwd()}/a"), as_compiler("b", HERE=f"{Path.cwd()}/b")),
        (as_compiler("a", patch=hooks[0]), as_compiler("b", patch=hooks[0])),
        (as_compiler("wrapper"), release),
    ):
        assert "load the same files" in cause(compiler, baseline)

    library = second / "_mlir_libs/libTTLangPythonCAPI.so"
    library.unlink()
    library.touch()
    assert "the same files in part" in cause(build, as_compiler("second", second))

    copy = as_compiler("copy", shutil.copytree(source, Path("copy").absolute()))
    linked = shutil.copytree(source, Path("linked").absolute(), copy_function=os.link)
    for compiler, baseline in (
        (release, release),
        (copy, release),
        (copy, build),
        (as_compiler("linked", linked), build),
        (as_compiler("a", patch=hooks[0]), release),
        (as_compiler("a", patch=hooks[0]), as_compiler("b", patch=hooks[1])),
        (as_compiler("wrapper", package, SOME_SWITCH="1"), build),
    ):
        assert not cause(compiler, baseline)
    edit(source / "ttl_api.py", "NEVER_SET", "EVER_SET")
    assert "ttl_api.py" in cause(build, as_compiler("linked", linked))
