"""What real programs bring: other formats and layouts, aliases, padding, prints, and going on."""

import re
from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.simulator.numerics.formats import FORMATS, narrowed, widened
from ttfuzz.oracles.compilation import CompiledBuffer, CompiledTensor

TAKE = "cb_reserve_back(0, 1); {} noc_async_read_barrier(); cb_push_back(0, 1);"
LOAD = TAKE.format("noc_async_read_tile(0, in, get_write_ptr(0));")
SAVE = (
    "cb_wait_front({0}, 1); noc_async_write_tile(0, out, get_read_ptr({0}));"
    "noc_async_write_barrier(); cb_pop_front({0}, 1);"
)
SECTION = (
    "cb_wait_front(0, 1); cb_reserve_back(1, 1); init_sfpu(0, 1); tile_regs_acquire(); {}"
    "tile_regs_commit(); tile_regs_wait(); pack_tile(0, 1); tile_regs_release();"
    "cb_push_back(1, 1); cb_pop_front(0, 1);"
)
ELEMENTS = "reinterpret_cast<volatile tt_l1_ptr {}*>(get_write_ptr(0))"


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(3).integers(1, 8, shape).astype(dtype)


def representable(dtype, *shape):
    held_as, chance = FORMATS[dtype], np.random.default_rng(1)
    if held_as.integer:
        limits = np.iinfo(held_as.integer)
        return chance.integers(limits.min, limits.max, shape, held_as.integer)
    rounding = held_as.packing(from_32_bits=True, precise=False) or np.asarray
    tiles = chance.standard_normal((shape[0], 32, 32), np.float32)
    return np.stack([rounding(tile) for tile in tiles])[:, : shape[1], : shape[2]].copy()


@pytest.fixture
def launch(by_hand):
    """Both tensors and all three buffers have one format, and the accessors its page size."""

    def make(dtype, page_bytes, tensor=None, buffer=None, **parts):
        sized = f"in.page_size = out.page_size = {page_bytes};"
        return by_hand(
            **{"compute": ""} | parts | {k: sized + parts.get(k, "") for k in ("reader", "writer")},
            buffers=tuple(CompiledBuffer(i, 4, dtype, **buffer or {}) for i in range(3)),
            tensors=(CompiledTensor(8, dtype, "DRAM", **tensor or {}),) * 2,
        )

    return make


def outcome(simulator, kernel, given, **options):
    return simulator.run([(kernel, [given, np.zeros_like(given)])], **options)[0]


@pytest.mark.parametrize("dtype", FORMATS)
def test_every_format_survives_being_moved_in_pieces_and_copied(simulator, launch, dtype):
    size = FORMATS[dtype].bytes_of(1024)
    pieces = (
        "Noc noc; for (uint32_t at = 0; at < in.page_size; at += 64) noc.async_read(in, "
        "CoreLocalMem<uint32_t>(get_write_ptr(0) + at), 64, {0, at}, {});"
    )
    kernel = launch(
        dtype,
        size,
        reader=TAKE.format(pieces),
        compute=SECTION.format("copy_tile(0, 0, 0);"),
        writer=SAVE.format(1),
        **{"fp32_dest_acc_en": True, "unpack_to_dest": (0,)} if dtype == "float32" else {},
    )
    given = representable(dtype, 8, 32, 32)
    seen = outcome(simulator, kernel, given)
    assert seen.fault is None
    assert seen.tensors[1].dtype == given.dtype
    assert np.array_equal(seen.tensors[1][0], given[0])


def test_transfers_race_only_where_their_bytes_overlap(simulator, launch):
    read = (
        "Noc().async_read(in, CoreLocalMem<uint32_t>(get_write_ptr(0) + {}), 1024, "
        "{{.page_id = {}}}, {{}});"
    )
    for second, rule in ((1024, None), (960, "write-races-write")):
        reader = TAKE.format(read.format(0, 0) + read.format(second, 1))
        fault = outcome(
            simulator, launch("bfloat16", 2048, reader=reader), integers(8, 32, 32)
        ).fault
        assert (fault and fault.rule) == rule


def test_shared_exponents_lie_before_the_elements(simulator, launch):
    byte = ELEMENTS.format("uint8_t")
    reader = LOAD.replace("cb_push", f"{byte}[1] = 129; {byte}[64 + 16] = 128 + 32; cb_push")
    kernel = launch("bfloat8_b", 1088, reader=reader, writer=SAVE.format(0))
    result = outcome(simulator, kernel, np.ones((8, 32, 32), np.float32)).tensors[1][0]
    assert result[1].tolist() == [-2] + [4] * 15 + [1] * 16


@pytest.mark.parametrize(("dtype", "name"), [("int32", "Int32"), ("uint16", "UInt16")])
def test_integer_arithmetic_wraps(simulator, launch, dtype, name):
    math = (
        f"copy_tile(0, 0, 0); fill_tile_init(); fill_tile_int<DataFormat::{name}>(1, 3);"
        f"add_int_tile_init(); add_int_tile<DataFormat::{name}>(0, 1, 1);"
        f"mul_int_tile_init<DataFormat::{name}>(); mul_int_tile<DataFormat::{name}>(0, 1, 0);"
    )
    given = representable(dtype, 8, 32, 32)
    parts = {"reader": LOAD, "compute": SECTION.format(math), "writer": SAVE.format(1)}
    seen = outcome(simulator, launch(dtype, given[0].nbytes, **parts), given)
    assert np.array_equal(seen.tensors[1][0], given[0] * (given[0] + 3))


def test_rows_fill_a_tile_in_the_order_of_its_faces(simulator, by_hand):
    rows = (
        "in.page_size = 64; for (int row = 0; row < 32; row++) "
        "noc_async_read_tile(row, in, get_write_ptr(0) + 64 * row);"
    )
    tensors = (
        CompiledTensor(32, "bfloat16", "DRAM", "row-major", (1, 32)),
        CompiledTensor(1, "bfloat16", "DRAM"),
    )
    kernel = by_hand(reader=TAKE.format(rows), writer=SAVE.format(0), tensors=tensors)
    given = integers(32, 1, 32)
    (seen,) = simulator.run([(kernel, [given, np.zeros((1, 32, 32))])])
    faces = given.reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(32, 32)
    assert np.array_equal(seen.tensors[1][0], faces)


def test_small_tiles(simulator, launch):
    given = -integers(8, 16, 32)
    largest = "reduce_init<MAX, REDUCE_COL>(0, 0, 1); reduce_tile<MAX, REDUCE_COL>(0, 0, 0, 0, 0);"

    def run(math, page_bytes=1024, **buffer):
        parts = {"reader": LOAD, "compute": SECTION.format(math), "writer": SAVE.format(1)}
        kernel = launch("bfloat16", page_bytes, {"page_shape": (16, 32)}, buffer, **parts)
        return outcome(simulator, kernel, given)

    negate = "copy_tile(0, 0, 0); negative_tile_init(); negative_tile(0);"
    assert np.array_equal(run(negate, tile=(16, 32)).tensors[1][0], -given[0])
    # The tile is its own scaler, whose first row gives the factor.
    given[0], given[0, 0] = -2, -1
    assert run(largest, tile=(16, 32)).tensors[1][0, 0].tolist() == [1] * 32
    assert run(negate, page_bytes=2048).fault.rule == "accessor-page-size"
    kernel = launch("bfloat16", 2048, buffer={"page_bytes": 1024}, compute="init_sfpu(0, 1);")
    assert outcome(simulator, kernel, integers(8, 32, 32)).fault.rule == "page-too-small"


def test_sharded_tensors_have_longer_descriptions(tt_lang, simulator, contents):
    kernel = tt_lang.streaming("o.store(x + y)")
    sharded = replace(kernel.tensors[0], memory="L1", sharding="height", shard_pages=4)
    threads = tuple(replace(thread, compile_args=None) for thread in kernel.threads)
    kernel = replace(kernel, threads=threads, tensors=(sharded, *kernel.tensors[1:]))
    a, b, out = contents(kernel)
    assert np.array_equal(simulator.run([(kernel, [a, b, out])])[0].tensors[2], a + b)

    # A compiler that counts two words for every tensor.
    fixed = [re.sub(r"offset<(\d), 3>", r"offset<0, 3 + 2 * \1>", t.cpp) for t in threads]
    wrong = replace(kernel, threads=tuple(map(lambda t, cpp: replace(t, cpp=cpp), threads, fixed)))
    too_large = replace(kernel, tensors=(replace(sharded, shard_pages=700), *kernel.tensors[1:]))
    faults = [
        seen.fault.rule for seen in simulator.run([(k, [a, b, out]) for k in (wrong, too_large)])
    ]
    assert faults == ["accessor-arguments", "l1-exceeded"]


def test_one_tensor_as_input_and_output_in_place(tt_lang, simulator, contents):
    kernel = tt_lang.streaming("o.store(x + y)")
    kernel = replace(kernel, tensors=(*kernel.tensors[:2], replace(kernel.tensors[2], same_as=0)))
    a, b, _ = contents(kernel)
    compact = [narrowed(values, np.dtype(np.uint16)) for values in (a, b)]
    (seen,) = simulator.run([(kernel, [*compact, compact[0]])], in_place=True)
    assert seen.tensors[0] is seen.tensors[2] is compact[0]
    assert np.array_equal(widened(compact[0]), a + b)


def test_an_alias_can_race_with_itself(by_hand, run):
    other = "cb_reserve_back(1, 1); noc_async_read_tile(1, in, get_write_ptr(1));"
    writer = f"{other} noc_async_read_barrier(); cb_push_back(1, 1); {SAVE.format(1)}"
    kernel = by_hand(reader=LOAD, writer=writer)
    aliased = (kernel.tensors[0], replace(kernel.tensors[1], same_as=0))
    assert run(kernel).fault is None
    assert run(replace(kernel, tensors=aliased)).fault.kind == "race"


def test_fewer_than_three_threads(by_hand, run):
    kernel = by_hand(reader=LOAD + SAVE.format(0))
    given, result = run(replace(kernel, threads=kernel.threads[1:2])).tensors
    assert np.array_equal(result[0], given[0])


def test_padding_may_reach_a_tensor_through_compute(by_hand, run):
    reader = TAKE.format(f"{ELEMENTS.format('uint16_t')}[0] = 0x4000;")
    square = SECTION.format("copy_tile(0, 0, 0); square_tile_init(); square_tile(0);")
    seen = run(by_hand(reader=reader, compute=square, writer=SAVE.format(1)))
    assert seen.fault is None
    assert seen.warnings[0].startswith("undefined-padding")
    assert seen.tensors[1][0, 0, 0] == 4
    assert np.isnan(seen.tensors[1][0]).sum() == 1023


def test_the_matrix_unit_makes_no_nan_of_infinities(tt_lang, simulator):
    kernel = tt_lang.streaming("o.store(x - y)")
    tensors = np.full((3, 12, 32, 32), -np.inf, np.float32)
    tensors[1, :, 0] = 1
    result = simulator.run([(kernel, tensors)])[0].tensors[2]
    assert np.unique(result[:, 0]).tolist() == [-np.inf]
    assert not result[:, 1:].any()


def test_keeping_going_gives_the_first_fault_and_the_values(tt_lang, run, contents):
    kernel = tt_lang.streaming("o.store(x + y)")
    hasty = [re.sub(r".*(read_barrier|add_tiles_init).*", "", t.cpp) for t in kernel.threads]
    broken = replace(
        kernel, threads=tuple(map(lambda t, cpp: replace(t, cpp=cpp), kernel.threads, hasty))
    )
    stopped, going = run(broken), run(broken, keep_going=True)
    a, b, _ = contents(kernel)
    assert (stopped.fault, stopped.tensors) == (going.fault, ())
    assert going.fault.places and going.fault.node == (0, 0)
    assert np.array_equal(going.tensors[2], a + b)


def test_a_hang_leaves_no_values_to_go_on_with(by_hand, run):
    seen = run(by_hand(writer=SAVE.format(0)), keep_going=True)
    assert (seen.fault.rule, seen.tensors) == ("deadlock", ())


def test_what_is_printed(tt_lang, simulator, by_hand, run):
    kernel = tt_lang.streaming('print("x", 1, 2.5)\nprint(xs)\no.store(x + y)\nprint(o)')
    lines = simulator.run([(kernel, np.ones((3, 12, 32, 32)))])[0].printed.splitlines()
    assert lines.count("0:0-0:TR1: x 1 2.5") == 3
    assert lines[0].startswith("0:0-0:TR0: cb_id 0: { size: 16384,")
    assert "0:0-0:TR2: 31 :" + " 2.0" * 32 in lines

    # The read is still under way, and the look at it is no race.
    look = f'DPRINT("{{}} {{:x}} {{}}\\n", -x - 1, 255, bf16_t({ELEMENTS.format("uint16_t")}[0]));'
    seen = run(by_hand(reader=LOAD.replace("noc_async_read_b", look + "noc_async_read_b")))
    assert seen.fault is None
    assert seen.printed == f"0:0-0:NC: 4294967295 ff {seen.tensors[0][0, 0, 0]}\n"


def test_going_on_after_an_early_pop_finds_what_was_left_in_memory(by_hand, run):
    kernel = by_hand(reader=LOAD, writer=SAVE.format(0).replace(";", "; cb_pop_front(0, 1);", 1))
    kernel = replace(kernel, buffers=(replace(kernel.buffers[0], pages=1), *kernel.buffers[1:]))
    seen = run(kernel, keep_going=True)
    assert seen.fault.rule == "read-outside-window"
    assert np.array_equal(seen.tensors[1][0], seen.tensors[0][0])
