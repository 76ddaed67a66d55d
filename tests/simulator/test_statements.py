"""A thread that is built statement by statement does just what it does when g++ builds it whole."""

from dataclasses import replace

import pytest

from ttfuzz.harness.simulator.host.runner import Runner
from ttfuzz.harness.simulator.host.statements import split
from ttfuzz.harness.simulator.host.units import Unit
from ttfuzz.oracles.compilation import CompiledThread

HELPER = """namespace experimental {
inline void produce(uint32_t cb) {
  cb_reserve_back(cb, 1);
  cb_push_back(cb, 1);
}
}
"""


@pytest.fixture
def both_ways(simulator, patterns, monkeypatch):
    """The runner's replies, which have each call with its arguments and line, and the faults."""

    def observe(kernels):
        replies = []

        def listening(method):
            return lambda *a, **k: replies.append(method(*a, **k)) or replies[-1]

        with monkeypatch.context() as patch:
            patch.setattr(Runner, "start", listening(Runner.start))
            patch.setattr(Runner, "resume", listening(Runner.resume))
            faults = [seen.fault for seen in simulator.run([(k, patterns(k)) for k in kernels])]
        return replies, faults

    def whole(kernel):
        threads = tuple(replace(t, cpp=t.cpp + "// A comment.") for t in kernel.threads)
        assert not any(map(is_split, threads))
        return replace(kernel, threads=threads)

    def compare(kernels):
        by_statement = observe(kernels)
        assert by_statement == observe(map(whole, kernels))
        return by_statement

    return compare


def is_split(thread):
    return split(Unit(thread.cpp, thread.role)) is not None


@pytest.fixture
def reader(by_hand):
    def make(body, before=""):
        cpp = f"#include <cstdint>\n{before}void kernel_main() {{\n{body}\n}}\n"
        return replace(by_hand(), threads=(CompiledThread("reader", "reader", cpp, (0, 1)),))

    return make


@pytest.mark.parametrize("release", ["tt_lang", "old_tt_lang"])
def test_generated_kernels_make_the_same_calls_from_the_same_lines(release, request, both_ways):
    kernels = request.getfixturevalue(release).generated
    threads = [thread for kernel in kernels for thread in kernel.threads]
    # An old release's threads that print are built whole.
    least = 0.95 if release == "tt_lang" else 0.8
    assert sum(map(is_split, threads)) > least * len(threads)
    replies, faults = both_ways(kernels)
    assert len(replies) >= faults.count(None) > 5


def test_control_flow_scopes_and_arithmetic(reader, both_ways):
    kernel = reader(
        """size_t v1 = 0;
        int32_t v2 = -7;
        int8_t v3 = 200;
        int32_t v4[2];
        v4[1] = v2 / 2;
        for (size_t i5 = v1; i5 < 3; i5 += 1) {
          bool v6 = i5 == 1;
          if (v6) {
            int64_t v7 = 3000000000;
            noc_async_read_barrier(v7 > v2);
          } else {
            float v7 = 1.5e+00f;
            noc_async_write_barrier(v7 * v3 < v4[1]);
          }
          for (size_t j8 = i5; j8 < 2; j8 += 1) {
            experimental::produce(v1 > v2);
          }
        }
        if (v2) {
          return;
        }
        cb_wait_front(0, 4);""",
        HELPER,
    )
    assert is_split(kernel.threads[0])
    ([reply],), faults = both_ways([kernel])
    assert faults == [None]
    assert len(reply.records) == 4 * (3 * 4 + 6 * 5)


def test_prints_and_signposts_are_statements_too(tt_lang, both_ways):
    statements = 'print("v1 = 5; {", 1)\nprint(x)\nprint(xs)\nwith ttl.signpost("sum"):\n'
    kernel = tt_lang.streaming(statements + "    o.store(x + y)")
    assert all(map(is_split, kernel.threads))
    assert both_ways([kernel])[1] == [None]


def test_a_block_keeps_its_lines_and_its_scope(reader, both_ways):
    closed = "{\nint page = 1;\ncb_reserve_back(0, page);\n\ncb_push_back(0, 2);\n}"
    kernel = reader("{\nint32_t v1 = 0;\n}\nbool v1 = true;\n" + closed)
    assert is_split(kernel.threads[0])
    _, (fault,) = both_ways([kernel])
    assert (fault.rule, fault.places[0].line) == ("push-without-reserve", 11)


FAULTY = {
    "{\nint32_t v1 = 0;\n}\ncb_push_back(v1, 1);": "invalid-cpp",
    "{\ncb_push_back(0, 0);": "invalid-cpp",
    'DPRINT("a "quoted" word");': "unbuildable",
    'DeviceZoneScopedN("a"b");': "unmodelled-call",
    "int32_t v1 = 0;\nint32_t v1 = 1;": "invalid-cpp",
    "int32_t v1 = 0;\nbool v1 = false;": "invalid-cpp",
    "int32_t v1 = v2;": "invalid-cpp",
    "if (true) {\nint32_t v1 = 0;\n}\ncb_push_back(v1, 1);": "invalid-cpp",
    "for (int32_t i1 = 0; i1 < 2; i1 += 1) {\n}\ncb_push_back(i1, 1);": "invalid-cpp",
    "for (int32_t i1 = 0; i1 < 2; i1 += 1) {\n} else {\n}": "invalid-cpp",
    "if (true) {": "invalid-cpp",
    "}": "invalid-cpp",
    "int32_t v1 = 0": "unbuildable",
    "int32_t v1 = 0;\nexp_tile<v1>(0);": "unmodelled-call",
    "if (false) {\nno_such_call(1);\n}": "unmodelled-call",
    "cb_push_back(0);": "unmodelled-call",
    "size_t v1 = 0;\nfor (size_t i2 = v1; i2 < 1; i2 += v1) {\n}": "runaway-loop",
    "int32_t v1 = get_common_arg_val<uint32_t>(9);": "missing-argument",
}


@pytest.mark.parametrize(("body", "rule"), FAULTY.items())
def test_faulty_code_gets_the_same_fault(body, rule, reader, both_ways):
    _, (fault,) = both_ways([reader(body)])
    assert fault.rule == rule


def test_a_helper_that_is_never_called_must_still_build(reader, both_ways):
    _, (fault,) = both_ways([reader("", HELPER.replace("cb_push_back", "no_such_call"))])
    assert fault.rule == "unmodelled-call"


@pytest.mark.parametrize(
    "line",
    [
        "if (v1) && (v1) {\n}",
        "for (int32_t i2 = 0; i2 < 1; i2 += 1), (v1) {\n}",
        "cb_reserve_back(v1, 1)), (v1;",
    ],
)
def test_unbalanced_parentheses_are_not_mended(line, reader, both_ways):
    _, (fault,) = both_ways([reader(f"int32_t v1 = 0;\n{line}")])
    assert fault.rule in ("invalid-cpp", "unbuildable")


@pytest.mark.parametrize(
    "before",
    [
        "namespace experimental {\nint count = 0;\ninline int next() { return count++; }\n}\n",
        "namespace experimental {\ninline int next() {\nstatic int count;\nreturn count++;\n}\n}\n",
        "int count = 0;\nnamespace experimental {\ninline int next() { return count++; }\n}\n",
    ],
)
def test_statements_share_what_a_helper_remembers(before, reader, run):
    body = "noc_async_read_barrier(experimental::next());\ncb_wait_front(0, experimental::next());"
    assert run(reader(body, before)).fault.kind == "hang"
