"""Which changes a gate has to reach, for it to have an answer."""

import pytest

from ttfuzz.harness.engine.status.problems import unreached
from ttfuzz.harness.records.changes import CodeChange, FunctionReach, OutputChanges
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings


def function(name, file="ttl/ttl_api.py", **counts):
    return FunctionReach(name=name, file=file, how="changed", sites=1, **counts)


def missed(functions=(), outputs=None, waived=(), **change):
    named = {"command": "gate", "target": "kernel", "compiler": "new", "backend": "sim"}
    run = Run(**named, seed=1, shard=(1, 1), outputs=outputs)
    run.change = CodeChange(functions=functions, **change)
    found = unreached(run, Settings(waived_functions=waived))
    return found and found.names


@pytest.mark.parametrize(
    "beside",
    [
        function("is_enabled", "ttl/_src/auto_profile.py", judged=9),
        function("lost", judged=2, failed=2),
    ],
)
def test_neither_a_profiler_nor_an_excused_failure_vouches_for_a_change(beside):
    assert "ttl/ttl_api.py:lost" in missed([function("lost"), beside])


def test_what_needs_no_waiver():
    assert not missed([function("_run_perf_dump"), function("f", "ttl/_src/signpost_profile.py")])
    assert not missed([function("lost"), function("met", judged=1)])
    assert not missed([function("lost")], has_other_base=True)
    assert not missed(elsewhere=["Environment variables differ: X."])


def test_where_reach_cannot_be_measured_only_other_output_shows_it():
    assert missed(unwatchable=["libTTLang.so"]) == {"libTTLang.so"}
    assert not missed(unwatchable=["libTTLang.so"], waived={"libTTLang.so"})
    assert not missed(unwatchable=["libTTLang.so"], outputs=OutputChanges(checked=9, changed=1))


def test_the_printed_pattern_waives_its_function_and_no_other():
    odd = function("Map::operator[]", "lib.so")
    assert not missed([odd], waived=missed([odd]))
    assert missed(
        [function("X::operator+", "lib.so")], waived=missed([function("X::operator*", "lib.so")])
    )
