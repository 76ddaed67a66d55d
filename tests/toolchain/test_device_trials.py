import pytest

from ttfuzz.harness.engine.triage import jobs
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.issue import issue_text
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.device_trials import NOT_SENT, DeviceTrials
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.oracles.device import DISAGREEMENT, NOT_SHOWN, ONLY_ON_DEVICE, three_way
from ttfuzz.oracles.observation import Fault, Observation
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.text.reader import from_call

RIGHT = Judgement(Verdict.PASS, compared=True)
WRONG = Judgement(Verdict.WRONG_VALUE, "a tile is off", "wrong-value", compared=True)
RACE = Judgement(Verdict.RACE, "no barrier", "read-race", compared=True)
UNABLE = Judgement(Verdict.UNSUPPORTED, "no such call", "unmodelled")


@pytest.mark.parametrize(
    ("simulated", "runs", "verdict", "symptom"),
    [
        (RIGHT, [RIGHT], Verdict.PASS, ""),
        (RACE, [WRONG, RIGHT, WRONG], Verdict.RACE, "read-race"),
        (RIGHT, [WRONG] * 3, Verdict.WRONG_VALUE, "wrong-value"),
        (WRONG, [RIGHT] * 3, Verdict.UNSUPPORTED, DISAGREEMENT),
        (RACE, [RIGHT] * 3, Verdict.UNSUPPORTED, NOT_SHOWN),
        (RIGHT, [UNABLE], Verdict.UNSUPPORTED, "unmodelled"),
        (UNABLE, [WRONG] * 3, Verdict.WRONG_VALUE, "wrong-value"),
        (UNABLE, [RIGHT], Verdict.PASS, ""),
    ],
)
def test_what_fails_on_the_device_is_a_bug(simulated, runs, verdict, symptom):
    judgement = three_way(simulated, runs)
    assert (judgement.verdict, judgement.symptom) == (verdict, symptom)


class DeviceThatDoesNothing:
    def __init__(self, *_):
        self.sources = []

    def run(self, launches):
        self.sources += [launch.source for launch in launches]
        return [Observation(tuple(launch.tensors)) for launch in launches]

    def close(self):
        pass


@pytest.fixture(scope="module")
def host(release):
    session = KernelSession(release, Setup(release.spec))
    yield session
    session.close()


@pytest.fixture
def context(host, script, tmp_path, monkeypatch):
    device = DeviceThatDoesNothing()

    def session():
        monkeypatch.setattr(host, "trials", DeviceTrials(device))
        return host

    def kernel(*body):
        (path := tmp_path / "kernel.py").write_text(script(*body))
        return from_call(host.compiler.capture(path).calls[0].call)

    return session, device, kernel


def test_new_features_are_sent_first_and_a_failure_is_run_again(context):
    session, device, kernel = context
    usual = kernel()
    novel = kernel("with src.wait() as a, dst.reserve() as o:\n    o.store(a @ a)")
    judgements = session().judge([usual, usual, usual, novel])
    assert [j.symptom for j in judgements] == ["wrong-value", NOT_SENT, NOT_SENT, "wrong-value"]
    assert "in 3 of 3 runs" in judgements[0].detail
    assert (on_evidence(judgements[1]).verdict, judgements[1].compared) == (Verdict.PASS, False)
    assert len(device.sources) == 6


def test_a_failure_on_the_device_alone_is_reduced_and_its_report_says_so(context, monkeypatch):
    session, _, kernel = context
    opened, engine = session(), WorkerContext(Settings(backend="device"))
    monkeypatch.setattr(engine, "session", lambda *_: opened)
    large = kernel("with src.wait() as a, dst.reserve() as o:\n    o.store(a * a + a)")
    small = kernel()
    candidates = {large: [(0, small)]}
    monkeypatch.setattr(engine.target, "smaller_from", lambda p, _: iter(candidates.get(p, ())))
    monkeypatch.setattr(engine.target, "option_variants", lambda _: {})
    case = case_of(engine.target, large, "here", engine.assess([large])[0])
    finding = jobs.investigate(engine, jobs.UnderTest("kernel", ".py", "", ""), case, (), (), 600)
    assert (finding.reduction, finding.cause_unknown) == ("complete", True)
    assert engine.target.loads(finding.source) == engine.target.tidy(small)
    assert ONLY_ON_DEVICE in issue_text(finding)
    assert "\n>" not in issue_text(finding)


def test_a_kernel_that_will_hang_is_sent_only_on_request(context, host, monkeypatch):
    session, device, kernel = context
    hang = Observation(fault=Fault("hang", "deadlock", "all wait"))
    monkeypatch.setattr(host.simulator, "run", lambda jobs, **_: [hang] * len(jobs))
    assert session().judge([kernel()])[0].verdict is Verdict.HANG
    assert device.sources == []
    monkeypatch.setenv("TTFUZZ_SEND_HANGS", "1")
    session().judge([kernel()])
    assert device.sources
