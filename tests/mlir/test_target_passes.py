"""LLVM's passes that prepare for code generation: right expansions pass, and faulty ones do not."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.optimiser import Optimiser
from ttfuzz.harness.targets.mlir.ordering import OrderingTarget
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR
from ttfuzz.oracles.mlir import ordering
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.reference.mlir import machines, reader
from ttfuzz.reference.mlir.ir import Unsupported

TARGET, EXPAND = OrderingTarget(), ("llvm:atomic-expand",)
KNOWN = known_bugs.load("ordering", None)


@pytest.fixture
def expanded(tmp_path):
    """The judgement on what `atomic-expand` makes of some statements, after some edits of it."""
    optimiser = Optimiser(tools.Tool(tools.locate(NEWEST_MLIR), tmp_path, 60))

    def read(outcome):
        imported = optimiser.imported(outcome)
        assert imported.succeeded, imported.stderr
        return reader.read_one(imported.stdout)

    def expand(machine, statements):
        triple, extensions = machines.MACHINES.get(f"for-{machine}", (machine, ""))
        type_ = re.search(r"\bi\d+", statements)[0]
        end = f"ret {type_} {'%r' if '%r' in statements else '0'}"
        text = f"""target triple = "{triple}"
        define {type_} @f(ptr %base, {type_} %v) "target-features"="{extensions}" {{
          %p = getelementptr {type_}, ptr %base, i32 1
          {statements}
          {end}
        }}"""
        source = read(Outcome(0, text, ""))
        output = optimiser.in_llvm("atomic-expand", Outcome(0, text, ""))

        def judge(*edits):
            text = output.stdout
            for old, new in zip(edits[::2], edits[1::2], strict=True):
                text, count = re.subn(old, new, text)
                assert count, text
            return ordering.judge(source, read(replace(output, stdout=text)))

        return judge

    return expand


def update(name, type_="i32", order="acq_rel"):
    return f"%r = atomicrmw {name} ptr %p, {type_} %v {order}"


def exchange(type_, orders="acq_rel acquire"):
    return f"""%x = cmpxchg ptr %p, {type_} 0, {type_} %v {orders}
    %ok = extractvalue {{{type_}, i1}} %x, 1
    %r = zext i1 %ok to {type_}"""


STORE, LOAD = "store atomic i32 %v, ptr %p {}, align 4", "%r = load atomic i32, ptr %p {}, align 4"
NO_RETRY = r"br i1 %success, label (%\S+), label .*", r"br i1 %success, label \1, label %stop"
STOP = r"\n}", "\nstop:\n  ret i32 %loaded\n}"
WEAKENED, CONTENDED = "ordering weakened", "not atomic under contention"
FAULTS = {
    "a loop that gives up": (
        *("aarch64", update("add"), CONTENDED),
        (*NO_RETRY, r", \[ %newloaded, [^\]]*\]", "", *STOP),
    ),
    "a loop that keeps its first guess": (
        *("x86-64", update("nand"), CONTENDED),
        (r"\[ %newloaded,", "[ %loaded,"),
    ),
    "a loop that returns its first guess": (
        *("aarch64", update("xor"), CONTENDED),
        ("ret i32 %newloaded", "ret i32 %1"),
    ),
    "a weaker loop": ("aarch64", update("add"), WEAKENED, ("acq_rel acquire", "acquire acquire")),
    "a load and a store": (
        *("x86-64", update("xchg", order="seq_cst"), "atomic access lost"),
        ("%r = atomicrmw.*", LOAD.format("seq_cst") + "\n" + STORE.format("seq_cst")),
    ),
    "a strong exchange made weak": (
        *("x86-64", exchange("i8"), CONTENDED),
        ("cmpxchg", "cmpxchg weak"),
    ),
    "a word whose other bytes are cleared": (
        *("sparcv9", update("add", "i8"), "wrong memory"),
        ("and i32 %loaded, %Inv_Mask", "and i32 %loaded, 0"),
    ),
    "a narrow exchange that fails for its neighbour": (
        *("sparcv9", exchange("i8"), CONTENDED),
        (r"icmp ne i32 .*", "icmp ne i32 0, 0"),
    ),
    "the other byte order": (
        *("sparcv9", update("add", "i16"), "wrong result"),
        (r"xor i64 %PtrLSB, 2", "xor i64 %PtrLSB, 0"),
    ),
    "a mask that is too wide": (
        *("riscv64", update("xchg", "i8"), CONTENDED),
        ("shl i32 255", "shl i32 65535"),
    ),
    "a maximum that misses the sign": (
        *("riscv64", update("max", "i8"), CONTENDED),
        ("sub i64 56", "sub i64 32"),
    ),
    "a weaker masked update": ("riscv64", update("sub", "i8"), WEAKENED, (r"i64 6\)", "i64 4)")),
    "no leading fence": ("riscv64", STORE.format("release"), WEAKENED, ("fence release", "")),
    "no trailing fence": ("riscv64", LOAD.format("acquire"), WEAKENED, ("fence acquire", "")),
    "a fence for one thread": (
        *("riscv64", LOAD.format("acquire"), WEAKENED),
        ("fence acquire", 'fence syncscope("singlethread") acquire'),
    ),
    "no full fence before a load": (
        *("riscv64", LOAD.format("seq_cst"), WEAKENED),
        ("fence seq_cst", ""),
    ),
    "no barrier after a store": (
        *("armv7", STORE.format("seq_cst"), WEAKENED),
        (r"(monotonic, align 4\n).*dmb.*", r"\1"),
    ),
    "a light barrier": (
        *("ppc64le", STORE.format("seq_cst"), WEAKENED),
        (r"ppc\.sync", "ppc.lwsync"),
    ),
    "a lost reservation that is not noticed": (
        *("ppc64le", exchange("i8"), CONTENDED),
        (r"icmp eq i32 %\d+, 0", "icmp eq i32 0, 0"),
    ),
    "a pair in the wrong order": (
        *("armv7", "%r = load atomic i64, ptr %p acquire, align 8", "wrong result"),
        (r"%lohi, 0", "%lohi, 1"),
    ),
    "an idle update with no fence": (
        *("x86-64", "%r = atomicrmw add ptr %p, i32 0 release", WEAKENED),
        ("fence seq_cst", ""),
    ),
    "a weaker call": ("riscv32", update("or"), WEAKENED, (r"i32 4\)", "i32 2)")),
    "another call": ("riscv32", update("add"), "wrong memory", ("fetch_add", "fetch_sub")),
    "a weaker failure": ("riscv32", exchange("i32"), WEAKENED, (r"i32 2\)", "i32 0)")),
    "a weaker call of any size": (
        *("riscv32", "%r = load atomic i64, ptr %p acquire, align 4", WEAKENED),
        (r"i32 2\)", "i32 0)"),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_right_expansion_passes_and_a_fault_in_it_is_caught(name, expanded):
    machine, statements, symptom, edits = FAULTS[name]
    judge = expanded(machine, statements)
    assert judge().verdict == "pass", judge().detail
    assert judge(*edits).symptom == symptom


def test_a_loop_may_begin_with_an_atomic_and_volatile_load(expanded):
    judge = expanded("aarch64", update("volatile add"))
    assert judge().symptom == "volatile accesses changed"
    first = r"load (i32, ptr %p)", r"load atomic volatile \1 monotonic"
    assert judge(*first, "cmpxchg", "cmpxchg volatile").verdict == "pass"


@pytest.mark.parametrize(
    ("machine", "edits", "cause"),
    [
        ("armv7", (r"dmb\(i32 11", "dmb(i32 10"), "option 10"),
        ("riscv32", ("__atomic_store_4", "__sync_store_4"), "__sync_store_4"),
        ("riscv64", ('"riscv64-', '"xtensa-'), "seq_cst on xtensa"),
    ],
)
def test_an_expansion_that_is_not_understood_is_no_pass(machine, edits, cause, expanded):
    with pytest.raises(Unsupported, match=cause):
        expanded(machine, STORE.format("seq_cst"))(*edits)


def test_a_full_fence_on_a_machine_whose_convention_is_not_known_is_no_fault(expanded):
    with pytest.raises(Unsupported, match="seq_cst on nvptx64"):
        expanded("nvptx64", update("nand", "i64", "seq_cst"))()


def test_generated_programs_pass_on_every_machine_but_for_the_known_bugs(open_session, programs):
    session = open_session("ordering", NEWEST_MLIR, passes=EXPAND)
    sample = programs("ordering", 80, [t for bug in KNOWN for t in bug.entry.triggers])
    judged = list(zip(sample, session.judge(sample), strict=True))
    assert not [j.detail for _, j in judged if j.verdict.is_bug]
    passed = [program for program, j in judged if j.verdict == "pass"]
    assert len(passed) > 0.9 * len(sample)
    assert set().union(*map(machines.features, passed)) == machines.MACHINES.keys()
    for bug in KNOWN:
        program = TARGET.loads(bug.source)
        assert any(trigger <= TARGET.features(program) for trigger in bug.entry.triggers)
        assert session.judge([program])[0].verdict == bug.entry.verdict


def test_a_split_store_is_generated_and_explained(open_session, programs):
    session = open_session("ordering", NEWEST_MLIR, passes=("llvm:codegenprepare",))
    wanted = {"float-bits", "atomic-write", "for-x86-64"}
    sample = [p for p in programs("ordering", 600) if wanted <= TARGET.features(p)]
    failing = [pair for pair in zip(sample, session.judge(sample), strict=True) if pair[1].blame]
    found = session.explain(*min(failing, key=lambda pair: TARGET.size(pair[0])))
    assert found.first_bad_pass == "llvm:codegenprepare"
    assert "into plain stores on x86_64" in found.title
    assert 'target triple = "x86_64' in found.ir_before.text


def test_a_split_store_of_any_ordering_is_one_finding(cases, tmp_path):
    text = (cases / "order_wide_store_split.ll").read_text()
    (tmp_path / "own.ll").write_text(text.replace("seq_cst", "unordered"))
    line = "reduce own.ll --pass llvm:codegenprepare --json"
    command = [sys.executable, "-m", "ttfuzz", *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    trigger = json.loads(result.stdout)["trigger"]
    assert trigger == ["atomic-write", "float-bits", "monotonic-write", "packed-halves"]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "detail"),
    [
        ("", "", "race", "no longer atomic"),
        ("target triple.*", "", "race", "no longer atomic"),
        ("x86_64", "aarch64", "pass", ""),
        ("x86_64", "pdp11", "unsupported", "cannot start for the triple pdp11"),
    ],
)
def test_a_file_has_its_own_triple(old, new, verdict, detail, open_session, cases, tmp_path):
    text = (cases / "order_wide_store_split.ll").read_text()
    (tmp_path / "own.ll").write_text(re.sub(old, new, text), newline="\r\n")
    session = open_session("ordering", NEWEST_MLIR, passes=("llvm:codegenprepare",))
    ((program, judgement),) = session.check(tmp_path / "own.ll")
    assert judgement.verdict == verdict
    assert detail in judgement.detail
    assert TARGET.loads(TARGET.dumps(program)).machine == program.machine


def test_a_pass_that_cannot_start_gets_a_plain_message(open_session, script, tmp_path):
    real = tools.locate(NEWEST_MLIR)
    (tmp_path / "mlir-translate").symlink_to(real.with_name("mlir-translate"))
    with_no_target = f'exec {real.with_name("opt")} "$@" -mtriple='
    script(with_no_target).rename(tmp_path / "opt")
    with pytest.raises(SetupError, match=r"empty function: it crashed in the pass atomic-expand$"):
        open_session("ordering", script(f'exec {real} "$@"'), passes=EXPAND)


def test_a_run_whose_expansions_are_all_unknown_is_not_green(script, tmp_path):
    real = tools.locate(NEWEST_MLIR)
    (tmp_path / "mlir-translate").symlink_to(real.with_name("mlir-translate"))
    unknown = r"s/^  ret /  call void @llvm.x86.sse.sfence()\n&/"
    script(f"{real.with_name('opt')} \"$@\" | sed '{unknown}'").rename(tmp_path / "opt")
    line = f"fuzz --target ordering --pass {EXPAND[0]} --no-known --count 6 --jobs 1 --compiler"
    command = [sys.executable, "-m", "ttfuzz", *line.split(), script(f'exec {real} "$@"')]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "unsupported: a call of llvm.x86.sse.sfence" in result.stdout


def test_a_run_without_the_pass_neither_names_machines_nor_takes_its_bugs_for_fixed(tmp_path):
    line = "fuzz --target ordering --count 16 --jobs 1 --seed 1 --json"
    command = [sys.executable, "-m", "ttfuzz", *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    run = json.loads(result.stdout.splitlines()[-1])
    assert {entry["state"] for entry in run["known"]} == {"skipped"}
    assert '"for-' not in json.dumps(run | {"known": []})
