"""What tt-lang avoids for the chip's sake is a fault once the C++ or the launch does it."""

import re
from dataclasses import replace

import pytest

from ttfuzz.oracles.code_size import code_size
from ttfuzz.oracles.compilation import CompiledBuffer, Metal

WIDE = ("float32",) * 3
ROWS = "o.store(ttl.block.broadcast(ttl.math.reduce_sum(x, dims=[1]), dims=[1], shape=(2, 2)))"
BROADCAST = (
    "o.store(ttl.block.broadcast(ttl.math.reduce_max(x, dims=[{0}]), dims=[{0}], shape=(2, 2)))"
)


def edited(kernel, pattern, replacement):
    threads = [replace(t, cpp=re.sub(pattern, replacement, t.cpp)) for t in kernel.threads]
    assert tuple(threads) != kernel.threads
    return replace(kernel, threads=tuple(threads))


@pytest.fixture(scope="module")
def rule(run):
    def broken_by(kernel, **fields):
        fault = run(replace(kernel, **fields)).fault
        return fault and fault.rule

    return broken_by


def test_only_a_blackhole_loses_rows_of_float32_in_full_fp32(tt_lang, rule):
    full = (r"REDUCE_ROW>", "REDUCE_ROW, true>")
    right = tt_lang.streaming(ROWS, dtypes=WIDE)
    wrong = edited(right, *full)
    assert (rule(right), rule(wrong)) == (None, "full-fp32-row-reduction")
    assert rule(wrong, arch="wormhole") is None
    assert rule(wrong, metal=Metal(reduce_takes_dst_width=True)) is None
    assert rule(edited(tt_lang.streaming(ROWS), *full)) is None
    assert rule(edited(right, r"(reduce_init<.*)>", r"\1, true>")) == "wrong-init"


def test_only_a_wormhole_loses_a_narrow_row_in_a_wide_dst(tt_lang, rule):
    wide_on_wormhole = {"arch": "wormhole", "fp32_dest_acc_en": True}
    rows, columns = (tt_lang.streaming(BROADCAST.format(dim)) for dim in (0, 1))
    assert rule(rows, **wide_on_wormhole) == "row-broadcast-in-wide-dst"
    assert rule(rows, arch="wormhole") is None
    assert rule(rows, fp32_dest_acc_en=True) is None
    assert rule(columns, **wide_on_wormhole) is None
    assert rule(tt_lang.streaming(BROADCAST.format(0), dtypes=WIDE), **wide_on_wormhole) is None


def test_the_unpacker_keeps_the_mode_of_the_buffer_that_configured_it(tt_lang, rule):
    both = tt_lang.streaming("o.store(0.5 * x + y)", dtypes=WIDE)
    assert (both.unpack_to_dest, rule(both)) == ((0, 1), None)
    assert rule(both, unpack_to_dest=(0,)) == "wrong-unpack-mode"
    assert rule(both, unpack_to_dest=(1,)) is None
    second = "get_compile_time_arg_val(1)"
    reconfigured = edited(
        both, r"copy_tile_init\((.*)\);", rf"reconfig_data_format_srca({second}, \1); \g<0>"
    )
    assert rule(reconfigured, unpack_to_dest=(0,)) == "wrong-unpack-mode"
    always = edited(both, r"copy_tile_init\((.*)\);", r"reconfig_data_format_srca(\1); \g<0>")
    assert rule(always, unpack_to_dest=(0,)) is None


@pytest.mark.parametrize(
    ("statement", "source"), [("o.store(ttl.math.transpose(x))", 0), (BROADCAST.format(1), -1)]
)
def test_float32_is_rearranged_only_in_the_default_mode(tt_lang, rule, statement, source):
    kernel = tt_lang.streaming(statement, dtypes=WIDE)
    read = re.findall(r"(?:transpose_wh_tile|unary_bcast<.*>)\(\w+\((\d+)", kernel.threads[0].cpp)
    assert rule(kernel) is None
    assert rule(kernel, unpack_to_dest=(int(read[source]),)) == "wrong-unpack-mode"


@pytest.mark.parametrize(("release", "due"), [("1.1.6", None), ("1.1.6+ttnn0.81.1", "wrong-init")])
def test_the_builds_headers_say_whether_asin_needs_its_init(tt_lang, rule, release, due):
    kernels = tt_lang if due is None else type(tt_lang)(release)
    right = kernels.streaming("o.store(ttl.math.asin(ttl.math.tanh(x)))", dtypes=WIDE)
    if due:
        kernels.compiler.close()
    assert right.metal.reduce_takes_dst_width == bool(due)
    plain = edited(right, "asin_tile_init", "abs_tile_init")
    assert (rule(right), rule(plain)) == (None, due)
    assert rule(edited(right, "asin_tile_init", "sqrt_tile_init")) is None
    assert rule(edited(right, r"tanh_tile_init\(\);", r"\g<0> acos_tile_init();")) == due
    assert rule(plain, fp32_dest_acc_en=False, unpack_to_dest=()) is None


WRITE = (
    "(CoreLocalMem<uint32_t>(get_read_ptr(0)), UnicastEndpoint(), SIZE, {}, "
    "{my_x[0], my_y[0], get_write_ptr(1)});"
)
STATE = "noc_async_write_one_packet_set_state%s(at(0, 0), SIZE);"
WITH_STATE = "noc_async_write_one_packet_with_state(get_read_ptr(0), get_write_ptr(1));"
ONE_PACKET = (
    STATE % "" + WITH_STATE,
    "Noc().async_write<NocOptions::DEFAULT, NOC_MAX_BURST_SIZE>" + WRITE,
    "noc_async_read_one_packet_set_state(at(0, 0), SIZE);"
    "noc_async_read_one_packet_with_state(get_read_ptr(0), get_write_ptr(1));",
)


def moving(by_hand, transfer, tiles):
    reader = (
        f"uint32_t tiles = {tiles}, SIZE = 2048 * tiles; cb_reserve_back(0, tiles);"
        "for (int i = 0; i < tiles; i++) noc_async_read_tile(0, in, get_write_ptr(0) + 2048 * i);"
        "noc_async_read_barrier(); cb_push_back(0, tiles); cb_wait_front(0, tiles);"
        f"cb_reserve_back(1, tiles); {transfer} noc_async_full_barrier();"
    )
    return by_hand(reader, buffers=tuple(CompiledBuffer(i, 9, "bfloat16") for i in range(3)))


def test_one_packet_holds_what_the_chip_says(by_hand, simulator, contents):
    sizes = [("blackhole", 8), ("blackhole", 9), ("wormhole", 4), ("wormhole", 5)]
    any_size = "Noc().async_write<NocOptions::DEFAULT>" + WRITE
    kernels = [
        replace(moving(by_hand, transfer, tiles), arch=arch)
        for transfer in (*ONE_PACKET, any_size)
        for arch, tiles in sizes
    ]
    kernels.append(moving(by_hand, STATE % "<true>" + WITH_STATE, 1))
    runs = simulator.run([(kernel, contents(kernel)) for kernel in kernels])
    due = [None, "oversized-packet"] * 2 * len(ONE_PACKET) + [None] * 4 + ["lost-state"]
    assert [seen.fault and seen.fault.rule for seen in runs] == due


def test_a_posted_multicast_does_not_compile(tt_lang, run):
    posted = edited(tt_lang.pipe(2), r"write_multicast\(", "write_multicast<NocOptions::POSTED>(")
    fault = run(posted).fault
    assert (fault.rule, "posted" in fault.message) == ("invalid-cpp", True)
    (place,) = fault.places
    assert "POSTED" in posted.threads[1].cpp.splitlines()[place.line - 1]


def unrolled(tt_lang, copies):
    """The reader's loop is written out again, under conditions that no compiler can settle."""
    kernel = tt_lang.streaming("o.store(x + y)")
    compute, reader, writer = kernel.threads
    head, loop, tail = re.split(r"(?ms)(^  for .*^  \})", reader.cpp)
    loops = (f"if (get_absolute_logical_x() == {n}) {{ {loop} }}\n" for n in range(copies))
    reader = replace(reader, cpp=head + "".join(loops) + tail)
    return replace(kernel, threads=(compute, reader, writer))


@pytest.mark.parametrize(
    ("arch", "copies", "due"),
    [
        ("wormhole", 10, ""),
        ("wormhole", 30, "code-may-not-fit"),
        ("wormhole", 60, "code-too-large"),
        ("blackhole", 30, ""),
        ("blackhole", 250, "code-too-large"),
    ],
)
def test_code_must_fit_its_processor(tt_lang, run, arch, copies, due):
    seen = run(replace(unrolled(tt_lang, copies), arch=arch))
    assert (seen.fault.rule if seen.fault else "".join(seen.warnings).partition(":")[0]) == due


def test_the_estimate_of_compute_grows_with_its_calls(tt_lang):
    short, long = (tt_lang.streaming(s).threads[0] for s in ("o.store(x + y)", ROWS))
    assert code_size(short).estimate < code_size(long).estimate
    assert code_size(long).least == 0
