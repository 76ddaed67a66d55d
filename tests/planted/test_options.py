"""Options come from the compiler: copies of the release with more of them, sound and faulty."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from textwrap import dedent, indent

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.cli import main
from ttfuzz.harness.compilers.options import Option
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import options
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.status import problems
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.options import Options, doubt_about
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.verdict import DECLINED, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.options import RELEASED, stem
from ttfuzz.testing import Compiler, kernels

TARGET = KernelTarget()
BOOLEAN = "action=argparse.BooleanOptionalAction"
CHECKED = "type=lambda word: word if word in ('one', 'two-step') else int('')"
OPTIONS = {
    "hoist": (True, BOOLEAN),
    "layout": ("auto", "choices=['auto', 'rows', 'columns', 'unsafe']"),
    "plan": ("one", f"{CHECKED}, help='In one go, or two-step.'"),
    "arena": (False, "action='store_true'"),
    "batch": (0, "type=int"),
    "unsafe-reuse": (False, BOOLEAN),
}
CHANGE = """
    if options.arena and thread_type != "compute":
        cpp_source = cpp_source.replace("main() {", "main() { is_l1_address(0);")
    if options.plan == "two-step" and "reduce_tile" in cpp_source:
        raise ValueError("no reduction takes two steps")
    if options.layout == "columns":
        cpp_source = cpp_source.replace("noc0.async_read_barrier();", "")
"""


def with_options(folder, options, change=""):
    """The interpreter of a copy that is edited as a pull request would edit it.

    `options` has each name's default, and the rest of its `add_argument`.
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


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return str(with_options(tmp_path_factory.mktemp("options"), OPTIONS, CHANGE))


@pytest.fixture(scope="module")
def session(compiler):
    with closing(TARGET.open(Setup(compiler))) as session:
        yield session


def under(session, **given):
    """The options of the warm compiler under other settings."""
    return Options(session.compiler, session.probes, Setup("", **given))


def drawn(offer):
    return {each for option in offer.options for each in option.drawn}


def test_what_can_be_assumed_is_drawn_and_the_rest_is_listed(session):
    offer = session.options()
    assert drawn(offer) >= {*RELEASED, "--ttl-maximize-dst"}
    assert {each for each in drawn(offer) if stem(each) not in map(stem, RELEASED)} == {
        *("--ttl-hoist", "--no-ttl-hoist", "--ttl-plan=one", "--ttl-plan=two-step"),
        *("--ttl-layout=auto", "--ttl-layout=rows", "--ttl-layout=columns"),
    }
    assert {each.undrawn: each.why_not for each in offer.options if each.undrawn} == {
        ("--ttl-l1-budget",): "a budget",
        ("--ttl-layout=unsafe",): "unsafe",
        ("--ttl-arena",): "kernels cannot be judged: unmodelled call: is_l1_address",
        ("--ttl-batch",): "it takes any number",
        ("--ttl-unsafe-reuse",): "unsafe",
    }


@pytest.mark.parametrize(
    ("name", "text", "doubt"),
    [
        ("hoist", "Hoist inits unless it is unsafe (default: off).", ""),
        ("skip-inits", "Experimental. Skip inits; a multicast still requires one.", ""),
        ("fuse", "Fuse where the budget allows, and fall back if that fails.", ""),
        ("early-exit", "Do not wait for writes (unsafe).", "unsafe"),
        ("fast-exp", "Use a table, at the cost of accuracy.", "it changes results"),
        ("infer", "When disabled, the program must pop.", "it leaves work to the kernel"),
        ("dump-plan", "", "for debugging"),
        ("spill", "Spill. When off, the compiler emits an error.", "it may refuse kernels"),
    ],
)
def test_a_doubt_comes_from_the_name_or_the_help(name, text, doubt):
    flag = f"--ttl-{name}"
    assert doubt_about(Option(flag, (flag,), name, text, values=(flag,))) == doubt


def test_the_settings_have_the_last_word(session):
    offer = under(
        session,
        draw_options=("--ttl-l1-budget 900000", "--ttl-unsafe-reuse", "--ttl-layout=rows"),
        skip_options=("--ttl-hoist", "--ttl-subblock-sync", "--ttl-arena"),
    ).offer
    now, before = drawn(offer), drawn(session.options())
    assert now - before == {"--ttl-l1-budget=900000", "--ttl-unsafe-reuse", "--no-ttl-unsafe-reuse"}
    assert before - now == {
        *("--ttl-layout=columns", "--ttl-hoist", "--no-ttl-hoist"),
        *("--ttl-subblock-sync", "--no-ttl-subblock-sync"),
    }
    pool = options.pool_of(offer)
    source = CaseSource(1, (1, 1), options=pool)
    calls = [call for n in range(300) for call in each_call(source.program(TARGET, n)[0])]
    assert set(pool.changing) <= {each for call in calls for each in call.options} <= now
    assert all(len({*map(stem, call.options)}) == len(call.options) for call in calls)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("--ttl-l1-buget=9", "did you mean '--ttl-l1-budget'"),
        ("--ttl-l1-budget", "needs a value"),
        ("--ttl-l1-budget=many", "refuses the simplest kernel"),
        ("--ttl-layout=row", "one of --ttl-layout=columns"),
    ],
)
def test_a_mistake_in_the_settings_is_an_error(session, entry, said):
    with pytest.raises(SetupError, match=said):
        options.settled(under(session, draw_options=(entry,)).offer)


def test_a_refusal_is_wrong_until_the_settings_allow_it(session):
    kernel = replace(specimens()["op:reduce_sum"], options=("--ttl-plan=two-step",))
    (refused,) = session.judge([kernel])
    assert refused.verdict is Verdict.WRONG_REJECT
    allowing = under(session, declinable_options=("--ttl-plan",))
    assert allowing.of_refusal(kernel, refused.compilation).symptom == DECLINED


@pytest.mark.parametrize("option", ["--ttl-nonesuch", "--ttl-layout=diagonal"])
def test_an_option_that_the_compiler_lacks_is_no_bug(session, option):
    (judgement,) = session.judge([replace(storing(), options=(option,))])
    assert judgement.verdict is Verdict.UNSUPPORTED
    assert judgement.symptom == f"this compiler lacks option:{option}"


def test_a_value_is_read_with_its_option():
    text = TARGET.dumps(replace(storing(), options=("--ttl-batch", "4", "--no-ttl-hoist")))
    kernel = TARGET.loads(text)
    assert kernel.options == ("--ttl-batch=4", "--no-ttl-hoist")
    assert "option:--ttl-batch=4" in TARGET.trigger(kernel)


def test_mutants_gain_discovered_options(session):
    steering = Steering(options=options.pool_of(session.options()))
    mutants = (TARGET.mutate(storing(), SeededChoices(seed), steering) for seed in range(400))
    assert any("--ttl-layout=rows" in each.options for each in mutants if each)


def test_a_changed_default_and_a_lost_option_are_drawn(session):
    offer, flag = session.options(), "--no-ttl-hoist"
    turned = [
        replace(each, values=(each.default,), default=flag) if flag in each.values else each
        for each in offer.options
    ]
    assert options.pool_of(options.settled(offer, replace(offer, options=turned))).new == (flag,)
    without = replace(offer, options=[each for each in offer.options if flag not in each.flags])
    assert flag in options.pool_of(without, offer).spellings


@pytest.mark.parametrize(("unjudged", "is_blamed"), [(20, True), (90, False)])
def test_a_new_option_is_blamed_only_if_its_own_cases_cannot_be_judged(unjudged, is_blamed):
    flag = "--ttl-arena"
    run = Run(command="gate", target="kernel", compiler="new", backend="sim", seed=1, shard=(1, 1))
    run.options = (Option(flag, (flag,), "arena", drawn=(flag,), new=(flag,)),)
    run.cases, run.unjudged, run.unjudged_features[f"option:{flag}"] = 100, unjudged, 20
    found = problems.of_run(run, Plan("gate", Settings(), baseline="old"), frozenset())
    assert ({flag} in [each.names for each in found if each.key == "skip_options"]) is is_blamed


def test_an_option_on_a_scripts_command_line_keeps_its_value(session, tmp_path):
    words = ["--ttl-batch", "4", "--ttl-hoist", "data.bin"]
    (tmp_path / "kernel.py").write_text(
        f"import sys\nsys.argv += {words}\n{TARGET.dumps(storing())}"
    )
    ((kernel, judgement),) = session.check(tmp_path / "kernel.py")
    assert (kernel.options, judgement.verdict) == (("--ttl-batch=4", "--ttl-hoist"), Verdict.PASS)


def test_a_strategy_that_is_given_the_compiler_has_its_options(compiler):
    @settings(max_examples=3, suppress_health_check=[HealthCheck.too_slow])
    @given(kernels(having=["option:--ttl-layout=rows"], compiler=compiler))
    def has_it(kernel):
        assert "--ttl-layout=rows" in kernel.source

    has_it()


def test_a_build_whose_options_cannot_be_discovered_says_so(tmp_path):
    python = with_options(tmp_path, {})
    with (tmp_path / "site/ttl/__init__.py").open("a") as file:
        file.write("\ndel CompilerOptions\n")
    with closing(TARGET.open(Setup(str(python)))) as session:
        offer = session.options()
    assert "CompilerOptions" in offer.error
    assert drawn(offer) == set(RELEASED)
    waived = Settings(compiler=str(python), waived_causes={"undiscovered options"})
    with closing(Compiler(waived)) as compiler:
        assert {*compiler.steering("kernel").options.spellings} == set(RELEASED)


def test_a_fault_under_one_new_value_fails_the_gate(compiler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    skipped = 'skip_options = ["--ttl-plan", "--ttl-layout=rows"]'
    Path("ttfuzz.toml").write_text(f"{skipped}\nshipped_corpus = false")
    line = f"gate --compiler {compiler} --baseline 1.1.6 --count 12 --seed 1 --jobs 1 --no-known"
    result = CliRunner().invoke(main, [*line.split(), "--json"])
    assert result.exit_code == 1, result.output
    run = json.loads(result.stdout)
    assert "option:--no-ttl-hoist" in run["beyond_baseline"]
    assert {"--ttl-arena"} == {each for option in run["options"] for each in option["unjudgeable"]}
    (finding,) = OutputFolder(Path("ttfuzz-out")).findings()
    assert "`--ttl-layout=columns`" in finding.explanation.title
    assert "options='--ttl-layout=columns')" in finding.source
    assert finding.cures == ("without --ttl-layout=columns",)
