"""The start of a run asks a build only once about its features and the known bugs."""

from contextlib import closing
from dataclasses import replace

import pytest

from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.toolchains import cache
from ttfuzz.oracles.verdict import Judgement, Verdict

BUGS = [bug for bug in known_bugs.load("kernel", None) if not bug.entry.flaky][:2]


@pytest.fixture(scope="module")
def context():
    with closing(WorkerContext(Settings())) as context:
        yield context


@pytest.fixture
def probe(context, tmp_path, monkeypatch):
    """Gives what was learnt, and whether the compiler was asked."""
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    asked, judge_all = [], context.judge_all
    monkeypatch.setattr(context, "judge_all", lambda *given: asked.append(1) or judge_all(*given))

    def probe(bugs=BUGS):
        asked.clear()
        return survey.probe(context, bugs, on_baseline=False).learnt, bool(asked)

    return probe


def test_a_second_survey_gives_the_same_without_asking(probe):
    first, asked = probe()
    assert asked
    assert any(by_chip["blackhole"].verdict.is_bug for by_chip in first.judgements)
    assert probe() == (first, False)


def test_it_asks_again_when_anything_that_a_verdict_rests_on_changes(probe, context, monkeypatch):
    probe()
    assert probe([BUGS[0], replace(BUGS[1], source=BUGS[0].source)])[1]
    monkeypatch.setenv("ANY_SWITCH_OF_THE_COMPILER", "1")
    assert probe()[1]
    monkeypatch.setattr(context.session(), "build", "another")
    assert probe()[1]
    monkeypatch.setattr(survey, "own_build", lambda: "another")
    assert probe()[1]
    assert not probe()[1]


def test_another_build_runs_only_the_reproducers_whose_output_differs(probe, context, monkeypatch):
    first, _ = probe()
    run, judge, outputs = [], context.session().judge, context.session().outputs
    monkeypatch.setattr(context.session(), "judge", lambda each: run.extend(each) or judge(each))
    monkeypatch.setattr(context.session(), "build", "another")
    assert (probe()[0].judgements, run) == (first.judgements, [])

    def others(sources):
        return [replace(output, digest="other") for output in outputs(sources)]

    monkeypatch.setattr(context.session(), "outputs", others)
    monkeypatch.setattr(context.session(), "build", "a third")
    assert (probe()[0].judgements, len(run)) == (first.judgements, 4)


def test_a_damaged_entry_is_learnt_again(probe, tmp_path):
    first, _ = probe()
    (entry,) = tmp_path.glob("surveys/*/*")
    entry.write_text(entry.read_text()[:50])
    again, asked = probe()
    assert asked
    assert again.judgements == first.judgements


def test_what_a_busy_machine_may_have_caused_is_not_kept(probe, context, monkeypatch):
    late = Judgement(Verdict.HANG, "no answer", "compiler-timeout")
    with monkeypatch.context() as patch:
        patch.setattr(context.session(), "judge", lambda programs: [late] * len(programs))
        assert probe()[0].judgements == ({"blackhole": late, "wormhole": late},) * 2
    assert probe()[1]
