"""Each rule of the machine model, on the smallest C++ that breaks it or nearly does."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.oracles.compilation import CompiledBuffer


def fill(count, first=0, cb=0):
    return (
        f"cb_reserve_back({cb}, {count}); for (int i = 0; i < {count}; i++) "
        f"noc_async_read_tile({first} + i, in, get_write_ptr({cb}) + 2048 * i); "
        f"noc_async_read_barrier(); cb_push_back({cb}, {count});"
    )


def send(tile=0, cb=0):
    return f"noc_async_write_tile({tile}, out, get_read_ptr({cb})); noc_async_write_barrier();"


def drain(tile=0, cb=0):
    return f"cb_wait_front({cb}, 1); {send(tile, cb)} cb_pop_front({cb}, 1);"


def section(math, pack="pack_tile(0, 1);"):
    return (
        f"tile_regs_acquire(); {math} tile_regs_commit(); "
        f"tile_regs_wait(); {pack} tile_regs_release();"
    )


def computing(*sections, **fields):
    """Tile 0 goes through the sections to the output."""
    body = f"cb_wait_front(0, 1); cb_reserve_back(1, 1); init_sfpu(0, 1); {''.join(sections)}"
    body += "cb_push_back(1, 1); cb_pop_front(0, 1);"
    return {"reader": fill(1), "compute": body, "writer": drain(cb=1), **fields}


def after_float32(between="", **fields):
    """Packs tile 0 as float32, and after `between` copies it to the output as bfloat16."""
    wide = section(COPY, "pack_tile(0, 2);")
    body = (
        f"cb_wait_front(0, 1); cb_reserve_back(2, 1); init_sfpu(0, 2); {wide} cb_push_back(2, 1);"
    )
    parts = computing(section(COPY), **fields)
    return parts | {"compute": body + between + parts["compute"]}


def two_nodes(first, second):
    return {"grid": (2, 1), "reader": f"if (x == 0) {{ {first} }} else {{ {second} }}"}


TO_A = "EltwiseBinaryReuseDestType::DEST_TO_SRCA"
COPY = "copy_tile(0, 0, 0);"
TAKE_FLOAT32 = "cb_wait_front(2, 1); cb_pop_front(2, 1);"
SIGNAL = "noc_semaphore_inc(at(1, get_semaphore(0)), 1);"
DATA = (
    f"{fill(1)} cb_wait_front(0, 1); noc_async_write(get_read_ptr(0), at(1, get_write_ptr(1)), 2048"
)
RECEIVE = (
    f"cb_reserve_back(1, 1); noc_semaphore_wait_min(flag, 1); cb_push_back(1, 1); {drain(cb=1)}"
)
HALF = "reinterpret_cast<tt_l1_ptr uint16_t*>(get_write_ptr(0))"
SHARED = (
    CompiledBuffer(0, 4, "bfloat16"),
    CompiledBuffer(1, 2, "bfloat16", shares_memory_with=0),
    CompiledBuffer(2, 4, "float32"),
)

BROKEN = {
    "push-without-reserve": {"reader": "cb_reserve_back(0, 1); cb_push_back(0, 2);"},
    "pop-without-wait": {"reader": fill(2), "writer": "cb_wait_front(0, 1); cb_pop_front(0, 2);"},
    "push-across-end": {
        "reader": f"{fill(3)} cb_reserve_back(0, 2); cb_push_back(0, 2);",
        "writer": "cb_wait_front(0, 3); cb_pop_front(0, 3);",
    },
    "write-past-end": {"reader": fill(3) * 2, "writer": "cb_wait_front(0, 3); cb_pop_front(0, 3);"},
    "write-outside-window": computing(section(COPY, "pack_tile<true>(0, 1, 1);")),
    "read-outside-window": computing("cb_pop_front(0, 1);", section(COPY)),
    "two-producers": {"reader": fill(1), "writer": fill(1)},
    "two-consumers": {"reader": fill(2) + drain(), "writer": drain(1)},
    "poison-read": {"reader": "cb_reserve_back(0, 1); cb_push_back(0, 1);", "writer": drain()},
    "poison-read in a decision": {
        "reader": f"cb_reserve_back(0, 1); bfloat16_greater({HALF}[3], 0);"
    },
    "poison-read by accumulation": computing("pack_reconfig_l1_acc(1);", section(COPY)),
    "deadlock": {"reader": fill(3) * 2},
    "unallocated-buffer": {"compute": "init_sfpu(9, 1); copy_tile(9, 0, 0);"},
    "tile-outside-tensor": {"reader": fill(1, first=8)},
    "missing-argument": {"reader": "get_common_arg_val<uint32_t>(2);"},
    "accessor-arguments": {
        "reader": "in = TensorAccessor(TensorAccessorArgs<4>(), in.address, 2048);" + fill(1)
    },
    "wild-address": {"reader": "noc_async_read_tile(0, in, 64);"},
    "misaligned-dram-read": {
        "reader": "cb_reserve_back(0, 2); noc_async_read_tile(0, in, get_write_ptr(0) + 32);"
    },
    "misaligned-word": {
        "reader": "cb_reserve_back(0, 1); "
        "*reinterpret_cast<tt_l1_ptr uint32_t*>(get_write_ptr(0) + 2) = 1;"
    },
    "unallocated-buffer when it has no pages": {
        "reader": fill(1),
        "buffers": (CompiledBuffer(0, 0, "bfloat16"), *SHARED[2:]),
    },
    "wrong-format when the matrix unit reads a buffer that unpacks to DST": {
        "compute": "binary_op_init_common(2, 2, 2); add_tiles_init(2, 2); tile_regs_acquire();"
        "add_tiles(2, 2, 0, 0, 0);",
        "fp32_dest_acc_en": True,
        "unpack_to_dest": (2,),
    },
    "write-at-exit": {
        "reader": fill(1),
        "writer": "cb_wait_front(0, 1); noc_async_write_tile(0, out, get_read_ptr(0));",
    },
    "write-races-read": {
        "reader": fill(4) + fill(1, first=4),
        "writer": "cb_wait_front(0, 1); noc_async_write_tile(0, out, get_read_ptr(0)); "
        "cb_pop_front(0, 1); cb_wait_front(0, 4); noc_async_write_barrier();",
    },
    "write-races-write": two_nodes(fill(1) + drain(), fill(1, first=1) + drain()),
    "write-races-write in shared memory": {
        "reader": fill(1),
        "writer": fill(1, first=1, cb=1),
        "buffers": SHARED,
    },
    "read-races-write across NoCs": two_nodes(f"{DATA}, 1); {SIGNAL}", RECEIVE),
    "lost-increment": two_nodes(SIGNAL, "noc_semaphore_set(flag, 0); noc_semaphore_wait(flag, 1);"),
    "deadlock when a count is passed": two_nodes(SIGNAL * 2, "noc_semaphore_wait(flag, 1);"),
    "node-outside-grid": {"reader": SIGNAL},
    "unallocated-semaphore": two_nodes("noc_semaphore_inc(at(1, get_semaphore(5)), 1);", ""),
    "multicast-count": two_nodes(
        "noc_semaphore_inc_multicast(get_noc_multicast_addr(1, 2, 2, 2, get_semaphore(0)), 1, 2);",
        "",
    ),
    "multicast-corners": two_nodes(
        "noc_semaphore_inc_multicast(get_noc_multicast_addr(2, 2, 1, 2, get_semaphore(0)), 1, 1);",
        "",
    ),
    "dst-capacity": computing(section("copy_tile(0, 0, 8);")),
    "dst-capacity in float32": computing(section("copy_tile(0, 0, 4);"), fp32_dest_acc_en=True),
    "dst-undefined": computing(section("abs_tile_init(); abs_tile(0);")),
    "dst-restarted": computing(
        section("", ""), section(f"{COPY} init_sfpu(0, 1); abs_tile_init(); abs_tile(0);")
    ),
    "wrong-init": computing(section("mul_tiles_init(0, 0); add_tiles(0, 0, 0, 0, 0);")),
    "wrong-init of constants": computing(
        section(f"{COPY} exp_tile_init(); log_tile_init(); exp_tile(0);")
    ),
    "wrong-format": computing("init_sfpu(2, 1);", section(COPY)),
    "format-changed-while-packing": after_float32(),
    "format-changed-while-packing after a wait, which only unpack makes": after_float32(
        "cb_wait_front(2, 1);"
    ),
    "format-changed-while-packing after a reserve that needs no pop": after_float32(
        "cb_reserve_back(2, 3);", writer=TAKE_FLOAT32 + drain(cb=1)
    ),
    "format-changed-while-packing after the pop of an earlier page": after_float32(
        "cb_reserve_back(2, 3);"
        + section(COPY, "pack_tile(0, 2);")
        + "cb_push_back(2, 3); cb_reserve_back(2, 1);",
        writer=TAKE_FLOAT32 + drain(cb=1),
    ),
    "wrong-format after a wrong old buffer": computing(
        "init_sfpu(0, 2); pack_reconfig_data_format(0, 1);", section(COPY)
    ),
}

# Each of these copies input tile 0 to output tile 0.
FINE = {
    "partial pushes and pops": {
        "reader": "cb_reserve_back(0, 3); cb_push_back(0, 2); "
        "noc_async_read_tile(0, in, get_write_ptr(0)); noc_async_read_barrier(); "
        "cb_push_back(0, 1);",
        "writer": f"cb_wait_front(0, 3); cb_pop_front(0, 2); {send()} cb_pop_front(0, 1);",
    },
    "poison that is overwritten": {
        "reader": f"cb_reserve_back(0, 1); {HALF}[1] = {HALF}[0]; cb_push_back(0, 1); {fill(1)}",
        "writer": drain() * 2,
    },
    "a stray read that is never used": computing(section(f"copy_tile(0, 1, 1); {COPY}")),
    "two nodes that write the same": two_nodes(fill(1) + drain(), fill(1) + drain()),
    "a signal behind its data on one channel": two_nodes(f"{DATA}); {SIGNAL}", RECEIVE),
    "the same wait twice": two_nodes(
        f"{DATA}); noc_async_write_barrier(); {SIGNAL}", f"noc_semaphore_wait(flag, 1); {RECEIVE}"
    ),
    "a full init before the section's first write": computing(
        section("", ""), section(f"init_sfpu(0, 1); {COPY}")
    ),
    "an init for another buffer of the same format": computing("init_sfpu(1, 0);", section(COPY)),
    "a reconfigured format": computing(
        "init_sfpu(2, 2); reconfig_data_format(0, 0); pack_reconfig_data_format(2, 1);",
        section(COPY),
    ),
    "a new format after a reserve that needs the pack's pop": after_float32(
        "cb_reserve_back(2, 4);", writer=TAKE_FLOAT32 + drain(cb=1)
    ),
    "a new format after a full init with the old one": after_float32("init_sfpu(0, 2);"),
    "all of DST in full sync": computing(
        section("copy_tile(0, 0, 15);", "pack_tile(15, 1);"), dst_full_sync_en=True
    ),
    "a wait that does not hold back the packer": {
        "reader": f"cb_wait_front(2, 1); {fill(1)} cb_pop_front(2, 1);",
        "compute": "cb_wait_front(0, 1); cb_reserve_back(2, 1); cb_push_back(2, 1);"
        + computing(section(COPY))["compute"],
        "writer": drain(cb=1),
    },
    "operands from DST": computing(
        section(
            f"{COPY} binary_dest_reuse_tiles_init<ELWADD, {TO_A}>(0);"
            f"binary_dest_reuse_tiles<ELWADD, {TO_A}>(0, 0, 0);"
            f"binary_dest_reuse_tiles_init<ELWSUB, {TO_A}>(0);"
            f"binary_dest_reuse_tiles<ELWSUB, {TO_A}>(0, 0, 0);"
        )
    ),
    "a tile moved in halves": {
        "reader": fill(1),
        "writer": "cb_wait_front(0, 1); for (int at = 0; at < 2048; at += 1024) "
        "noc_async_write_tile(0, out, get_read_ptr(0) + at, 1024, at); noc_async_write_barrier();",
    },
    "shared memory in turns": {
        "reader": fill(1, first=5, cb=1) + drain(cb=1) + fill(1) + drain(),
        "buffers": SHARED,
    },
    # The forms that the tests of tt-lang's main expect.
    "posted and stateful writes": two_nodes(
        f"{fill(1)} cb_wait_front(0, 1); Noc noc0(0); UnicastEndpoint node;"
        "noc_async_write_one_packet_set_state<true>(at(1, 0), 2048, 0);"
        "noc_async_write_one_packet_with_state<true>(get_read_ptr(0), get_write_ptr(1), 0);"
        "noc0.inline_dw_write<NocOptions::INLINE_L1 | NocOptions::POSTED>("
        "node, 1, {.noc_x = 2, .noc_y = 2, .addr = get_semaphore(0)}, 15);"
        "noc0.async_writes_flushed<NocOptions::POSTED>();",
        RECEIVE,
    ),
    "a helper named from the global namespace": {
        "prelude": "namespace experimental { FORCE_INLINE std::size_t none() { return 0; } }\n",
        "reader": fill(1, first="::experimental::none()") + drain(),
    },
}


@pytest.fixture(scope="module")
def seen(simulator, by_hand, contents):
    kernels = {name: by_hand(**parts) for name, parts in (BROKEN | FINE).items()}
    results = simulator.run([(kernel, contents(kernel)) for kernel in kernels.values()])
    return dict(zip(kernels, results, strict=True))


@pytest.mark.parametrize("name", BROKEN)
def test_broken_contract(seen, name):
    fault = seen[name].fault
    assert fault.rule == name.split()[0], fault
    assert fault.places
    assert seen[name].tensors == ()


@pytest.mark.parametrize("name", FINE)
def test_no_false_alarm(seen, name):
    assert seen[name].fault is None
    given, result = seen[name].tensors
    assert np.array_equal(result[0], given[0])


def test_harmless_breaches_are_warnings(seen):
    for name, rule in (
        ("a stray read that is never used", "read-outside-window"),
        ("two nodes that write the same", "harmless-race"),
        ("a signal behind its data on one channel", "signal-before-barrier"),
    ):
        assert any(warning.startswith(rule) for warning in seen[name].warnings)


def test_matmul_takes_its_transpose_from_the_init(by_hand, simulator):
    math = "matmul_block_init(0, 0, 1); matmul_block(0, 0, 0, 0, 0, 1, 1, 1, 1);"
    given = np.random.default_rng(0).integers(0, 2, (8, 32, 32)).astype(np.float32)
    (result,) = simulator.run([(by_hand(**computing(section(math))), [given, given])])
    assert np.array_equal(result.tensors[1][0], given[0] @ given[0].T)


def test_leftovers_are_reported_and_not_judged(by_hand, run):
    result = run(by_hand(reader=fill(3), writer=drain()))
    assert (result.fault, result.leftovers) == (None, {((0, 0), 0): 2})


def test_a_fault_of_one_schedule_names_it(by_hand, run):
    # The first increment does not cover the data. If both arrive before the wait, that is hidden.
    kernel = by_hand(**two_nodes(f"{SIGNAL} {DATA}); noc_async_write_barrier(); {SIGNAL}", RECEIVE))
    fault = run(kernel).fault
    assert fault.kind == "race"
    assert fault.message.endswith("[schedule: late signals]")
    assert run(kernel).fault == fault


def test_launch_arguments_of_newer_runners(by_hand, run):
    reader = (
        "cb_reserve_back(get_compile_time_arg_val(0), 1); "
        "noc_async_read_tile(0, in, get_common_arg_val<uint32_t>(2)); "
        "noc_async_read_barrier(); cb_push_back(1, 1);"
    )
    kernel = by_hand(reader=reader, writer=drain(cb=1))
    compute, reader, writer = kernel.threads
    reader = replace(reader, buffer_addresses=(1,), compile_args=(1, 0, 2, 2, 2048, 2, 2048))
    given, result = run(replace(kernel, threads=(compute, reader, writer))).tensors
    assert np.array_equal(result[0], given[0])


@pytest.mark.parametrize(("offset", "moves_the_tile"), [(0, True), (64, False)])
def test_an_offset_into_a_page_is_not_dropped(by_hand, run, offset, moves_the_tile):
    reader = (
        "cb_reserve_back(0, 1); Noc noc; noc.async_read(in, CoreLocalMem<uint32_t>("
        f"get_write_ptr(0)), 2048, {{.page_id = 3, .offset_bytes = {offset}}}, {{}}); "
        "noc.async_read_barrier(); cb_push_back(0, 1);"
    )
    seen = run(by_hand(reader=reader, writer=drain()))
    moved = not seen.fault and np.array_equal(seen.tensors[1][0], seen.tensors[0][3])
    assert moved == moves_the_tile


def test_calls_in_the_programs_own_header(by_hand, run):
    header = (
        "#pragma once\ninline void drop(uint32_t cb, uint32_t n) {\n  cb_pop_front(cb, n);\n}\n"
    )
    kernel = by_hand(
        reader=fill(2),
        compute="cb_wait_front(0, 2);\n  drop(0, 1);\ncb_wait_front(0, 1);\n  drop(0, 2);",
        prelude='#include "own/drop.h"\n#include "own/drop.h"\n',
        headers=(("own/drop.h", header),),
    )
    fault = run(kernel).fault
    assert (fault.rule, fault.places[0].line) == ("pop-without-wait", 7)
