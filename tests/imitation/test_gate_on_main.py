"""The gate on a compiler that has more than the baseline, and that refuses more."""

from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.generators.kernel.fixed.unconstructed import unconstructed
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import DECLINED, Verdict
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.text.printer import script

RARE = unconstructed(SeededChoices(0))
PLAIN = storing(m.Op("+", (m.Name("a"), m.Name("b"))))
WIDE = replace(PLAIN, tensors=tuple(replace(each, dtype="float32") for each in PLAIN.tensors))
BROADCAST = specimens()["op:broadcast"]
COPIED_OUT = known_bugs.SHIPPED / "kernel" / "reserved-block-copied-out.py"
REFUSED = {
    "wide-value-in-narrow-destination": replace(WIDE, fp32_dest_acc_en=False),
    "narrow-broadcast-in-wide-destination": replace(BROADCAST, fp32_dest_acc_en=True),
    "narrow-broadcast-beside-wide-value": RARE["narrow-broadcast-beside-wide-value"],
    "reserved-block-copied-out": KernelTarget().loads(COPIED_OUT.read_text()),
}
WITH_DEFAULT = script(PLAIN).replace("(inp, out):", "(inp, out, *, unused=1):")


def store(**sources):
    for name, source in sources.items():
        storage.write_file(Path(f"corpus/{name}.py"), source)
    return "--corpus corpus"


def test_an_external_release_is_performed_by_its_header(session, imitation):
    kernel = specimens()["extern-release"]
    assert "extern-release" not in session.missing_features()
    (right,) = session.judge([kernel])
    assert right.compared
    assert right.verdict is Verdict.PASS
    assert '#include "partial_release.hpp"' in right.listings[0].text
    assert "pop_tiles<" in right.listings[0].text
    imitation.go_wrong("pop-counted-twice")
    assert session.judge([kernel])[0].verdict.is_miscompile


def test_a_header_is_sought_in_the_include_paths(session, tmp_path):
    source = script(specimens()["extern-release"])
    source = source.replace('"partial_release.hpp")', '"include", "partial_release.hpp")')
    named = f'("partial_release.hpp", "pop_tiles", include_paths=["{tmp_path}/include"], '
    (tmp_path / "include").mkdir()
    (tmp_path / "kernel.py").write_text(source.replace('(HEADER, "pop_tiles", ', named))
    ((_, judgement),) = session.check(tmp_path / "kernel.py")
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True), judgement.detail


@pytest.mark.parametrize("feature", REFUSED)
def test_a_deliberate_refusal_is_declined_for_its_feature(session, feature):
    (judgement,) = session.judge([REFUSED[feature]])
    assert judgement.symptom == DECLINED
    assert feature in judgement.declined_for
    assert feature in KernelTarget.deliberate_refusals


@pytest.mark.parametrize(
    ("variant", "kernel"), [("refuses-any-float32", WIDE), ("refuses-any-broadcast", BROADCAST)]
)
def test_the_same_words_without_the_feature_are_a_wrong_reject(session, imitation, variant, kernel):
    assert session.judge([kernel])[0].compared
    imitation.go_wrong(variant)
    assert session.judge([kernel])[0].verdict is Verdict.WRONG_REJECT


@pytest.mark.gate_scripts
def test_what_main_has_more_and_refuses_more_passes_the_gate(gate):
    stored = store(
        **{feature: script(kernel) for feature, kernel in REFUSED.items()},
        default=WITH_DEFAULT,
        hook=script(specimens()["ir-release"]),
    )
    # Only a reduction shows that a bug of both compilers does not need what the baseline lacks.
    run = gate(20, 0, f"{stored} --reduce")
    assert "extern-release" in run["beyond_baseline"]
    assert run["features"]["extern-release"]
    assert run["missing_features"] == ["ir-release"]
    states = {entry["id"]: entry["state"] for entry in run["known"]}
    assert states["accepts-read-after-partial-pop"] == "live"


def test_without_the_shipped_acceptances_each_refusal_is_a_regression(gate):
    Path("ttfuzz.toml").write_text("shipped_acceptances = false")
    stored = store(narrow=script(REFUSED["wide-value-in-narrow-destination"]), default=WITH_DEFAULT)
    run = gate(1, 1, f"{stored} --no-known")
    assert "default values" in run["settings_lines"][0]


def test_refusing_more_than_the_rule_says_fails_the_gate(gate, imitation):
    imitation.go_wrong("refuses-any-float32")
    run = gate(1, 1, store(wide=script(WIDE)) + " --no-known")
    assert any("explicitly disabled" in line for line in run["settings_lines"])


def test_a_pop_counted_twice_fails_the_gate_though_the_baseline_has_no_such_call(gate, imitation):
    imitation.go_wrong("pop-counted-twice")
    gate(1, 1, store(parts=script(specimens()["ir-release"])) + " --no-known --reduce")
    (finding,) = OutputFolder(Path("ttfuzz-out")).findings()
    assert (finding.reduction, finding.baseline_lacks) == ("complete", ("extern-release",))
    assert "call_extern_func" in finding.source
