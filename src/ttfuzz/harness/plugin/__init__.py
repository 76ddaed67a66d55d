"""The pytest plugin: the `compiler` fixture, a corpus as tests, and shards as tests.

pytest loads this in every project of the environment, so at import it needs only pytest.
"""

import contextlib
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_line, shell_line

if TYPE_CHECKING:
    from ttfuzz.harness.plugin.compiler import Compiler
    from ttfuzz.harness.records.settings import Settings

_COMPILER: "pytest.StashKey[Compiler]" = pytest.StashKey()
# The phase named in a report that only carries a shard's results.
_RESULTS_PHASE: Any = "ttfuzz-results"
_EXAMPLES_TO_CLIMB = 1000


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ttfuzz").addoption
    add("--ttfuzz-compiler", metavar="SPEC", help="the compiler under test")
    add("--ttfuzz-target", metavar="NAME", help="the target that the compiler is for")
    add("--ttfuzz-backend", choices=("sim", "device"), help="what runs the compiler's output")
    add("--ttfuzz-arch", choices=("blackhole", "wormhole"), help="the only chip to compile for")
    add("--ttfuzz-config", type=Path, metavar="FILE", help="default: ttfuzz.toml in the rootdir")
    add("--ttfuzz-corpus", type=Path, metavar="DIR", help="test each program under this folder")
    add("--ttfuzz-shards", type=int, default=0, metavar="N", help="add a campaign, as N tests")
    add("--ttfuzz-time", metavar="DURATION", help="how long each shard runs")
    add("--ttfuzz-count", type=int, metavar="N", help="how many cases each shard runs")
    add("--ttfuzz-seed", type=int, metavar="N", help="the shards' seed")
    add("--ttfuzz-out", type=Path, metavar="DIR", help="where the shards' results go")


def _settings(config: pytest.Config) -> "Settings":
    from ttfuzz.harness.records import settings

    keys = ("compiler", "target", "backend", "arch", "out")
    given = {key: config.getoption(f"ttfuzz_{key}") for key in keys}
    return settings.load(config.getoption("ttfuzz_config"), config.rootpath).overridden(**given)


def _seconds(config: pytest.Config) -> float | None:
    from ttfuzz.harness.records.settings import parse_duration

    text = config.getoption("ttfuzz_time")
    return parse_duration(text) if text else None


def _compiler(config: pytest.Config) -> "Compiler":
    if _COMPILER not in config.stash:
        from ttfuzz.harness.plugin.compiler import Compiler

        config.stash[_COMPILER] = Compiler(_settings(config))
        config.add_cleanup(config.stash[_COMPILER].close)
    return config.stash[_COMPILER]


@pytest.fixture(scope="session", name="compiler")
def _compiler_fixture(pytestconfig: pytest.Config) -> "Compiler":
    """The compiler under test, warm for the whole session: see ttfuzz.testing.Compiler."""
    return _compiler(pytestconfig)


def pytest_configure(config: pytest.Config) -> None:
    # xdist turns a usage error in a worker into an internal error, so look here first, unless
    # the workers are on other machines.
    if all(spec.startswith("popen") for spec in config.getoption("tx", None) or ()):
        _corpus(config)
    if config.getoption("ttfuzz_shards"):
        try:
            _seconds(config)
            config.pluginmanager.register(_ShardReceiver(config, _settings(config).out))
        except (SetupError, ValueError) as error:
            raise pytest.UsageError(str(error)) from error


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    def add(name: str, test: Callable[[_Item], None]) -> None:
        items.append(_Item.from_parent(session, name=name, nodeid=f"ttfuzz::{name}", test=test))

    for path in _corpus(session.config):
        name = path.relative_to(session.config.getoption("ttfuzz_corpus")).as_posix()
        add(log_line(name), partial(_test_program, path.absolute()))
    shards = session.config.getoption("ttfuzz_shards")
    for number in range(1, shards + 1):
        add(f"shard-{number}-of-{shards}", partial(_test_shard, (number, shards)))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    # Another project's fixture may have the name of ours, so go by the value.
    compiler = item.config.stash.get(_COMPILER, None)
    values = item.funcargs.values() if isinstance(item, pytest.Function) else ()
    if compiler is None or not any(value is compiler for value in values):
        return (yield)
    assert isinstance(item, pytest.Function)
    import hypothesis

    from ttfuzz.harness.plugin.trial import Trial

    compiler.trial = trial = Trial()
    with contextlib.ExitStack() as stack:
        if hypothesis.is_hypothesis_test(item.function):
            _lift_deadline(item)
            folder = compiler.settings.out.absolute() / "properties"
            stack.enter_context(trial.watching(item.function, folder))
        yield
    if trial.discarded and not trial.passed:
        pytest.fail(f"No program could be judged ({trial.discarded[0]}).", pytrace=False)
    return None


def _lift_deadline(item: pytest.Function) -> None:
    """Hypothesis allows an example 200 ms, and a compiler takes seconds to start."""
    import hypothesis
    from hypothesis import HealthCheck, Phase

    slow = [HealthCheck.too_slow, HealthCheck.data_too_large, HealthCheck.large_base_example]
    usual = hypothesis.settings()
    # The one traces this process, and the compiler runs in another. The other would spend half of
    # a short test on the last few choices of one program.
    useless = {Phase.explain, *[Phase.target] * (usual.max_examples < _EXAMPLES_TO_CLIMB)}
    phases = [phase for phase in usual.phases if phase not in useless]
    # A test with settings of its own keeps them.
    with contextlib.suppress(hypothesis.errors.InvalidArgument):
        hypothesis.settings(deadline=None, suppress_health_check=slow, phases=phases)(item.function)


def _corpus(config: pytest.Config) -> list[Path]:
    folder = config.getoption("ttfuzz_corpus")
    if folder is None:
        return []
    suffixes = {".py", ".mlir", ".ll"}
    if target := config.getoption("ttfuzz_target"):
        from ttfuzz.harness.targets import registry

        try:
            suffixes = {registry.load(target).suffix, *[".ll"] * (target == "ordering")}
        except SetupError as error:
            raise pytest.UsageError(str(error)) from error
    paths = sorted(p for p in folder.rglob("*") if {p.suffix, p.suffix.lower()} & suffixes)
    if not paths:
        raise pytest.UsageError(f"There is no program in {folder}.")
    return paths


class _Item(pytest.Item):
    def __init__(self, *, test: Callable[["_Item"], None], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._test = test

    def runtest(self) -> None:
        self._test(self)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, AssertionError | SetupError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)


def _test_program(path: Path, item: _Item) -> None:
    _compiler(item.config).assert_correct(path)


def _test_shard(shard: tuple[int, int], item: _Item) -> None:
    from ttfuzz.harness.plugin.shards import run_shard

    def send(results: str) -> None:
        report = pytest.TestReport(
            item.nodeid, item.location, {}, "passed", None, _RESULTS_PHASE, shard_results=results
        )
        item.ihook.pytest_runtest_logreport(report=report)

    config = item.config
    count, seed = config.getoption("ttfuzz_count"), config.getoption("ttfuzz_seed")
    run = run_shard(_settings(config), shard, _seconds(config), count, seed, send)
    if run.status:
        lines = [f"{f.verdict} {f.id}: {f.title}" for f in run.new_findings]
        raise AssertionError("\n".join(map(log_line, [*lines, *run.problems])))


class _ShardReceiver:
    """Stores what shards send, and gives a shard whose worker died one more try."""

    def __init__(self, config: pytest.Config, out: Path) -> None:
        self._is_worker = hasattr(config, "workerinput")
        self._out = out.absolute()
        self._retried: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == _RESULTS_PHASE and not self._is_worker:
            from ttfuzz.harness.plugin.shards import receive

            receive(report.shard_results, self._out)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return ("", "", "") if report.when == _RESULTS_PHASE else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, sched: Any) -> None:
        # The crash stays a failure in the report: the second try only saves the shard's work.
        if crashitem.startswith("ttfuzz::shard-") and crashitem not in self._retried:
            self._retried.add(crashitem)
            # The schedulers that hand out whole groups lack this, and try again by themselves.
            with contextlib.suppress(NotImplementedError):
                sched.mark_test_pending(crashitem)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        command = shell_line("ttfuzz", "report", self._out)
        terminalreporter.line(f"Merge the shards' findings with: {command}")
