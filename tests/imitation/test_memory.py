"""Main's ways with memory pass when they are right, and each wrong variant fails."""

from ttfuzz.generators.kernel.specimens import specimens
from ttfuzz.oracles.verdict import Verdict


def test_the_device_answers_the_runner(session):
    (judgement,) = session.judge([specimens()["store"]])
    assert judgement.verdict is Verdict.PASS, judgement.message
