"""The launches and the C++ that we read main to make, each right and each with one thing wrong."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.compilers.worker.headers import headers
from ttfuzz.oracles.compilation import Allocation, CompiledBuffer

LEFT, RIGHT = ((0, 0),), ((1, 0),)
PAGE = 2048
NOC = "Noc noc0(0); UnicastEndpoint unicast_ep; uint32_t scratch = get_common_arg_val<uint32_t>(2);"
OTHER = "{{.noc_x = 2 - x, .noc_y = 2, .addr = static_cast<uint32_t>({})}}".format
SIGNAL = "noc_semaphore_inc(at(1 - x, get_semaphore(0)), 1); noc_async_atomic_barrier();"
POSTED_FLUSH = "noc0.async_writes_flushed<NocOptions::POSTED>();"


def fill(cb, tile=0):
    return (
        f"cb_reserve_back({cb}, 1); noc_async_read_tile({tile}, in, get_write_ptr({cb})); "
        f"noc_async_read_barrier(); cb_push_back({cb}, 1);"
    )


def drain(cb, tile=0):
    return (
        f"cb_wait_front({cb}, 1); noc_async_write_tile({tile}, out, get_read_ptr({cb})); "
        f"noc_async_write_barrier(); cb_pop_front({cb}, 1);"
    )


def two_nodes(left, right, **fields):
    reader = f"{NOC} if (x == 0) {{ {left} }} else {{ {right} }}"
    return {"grid": (2, 1), "reader": reader, "scratch_bytes": 32, **fields}


def compute(source, target, math="", count=1, init=None):
    return (
        f"cb_wait_front({source}, {count}); cb_reserve_back({target}, {count}); "
        f"{init or f'init_sfpu({source}, {target});'} tile_regs_acquire(); "
        f"{math or f'copy_tile({source}, 0, 0);'} tile_regs_commit(); tile_regs_wait(); "
        f"pack_tile_block(0, {target}, {count}); tile_regs_release(); "
        f"cb_push_back({target}, {count}); cb_pop_front({source}, {count});"
    )


def send_to(address, *allocations):
    """Node 0 sends tile 0 to an address on node 1, which takes it from buffer 1."""
    return two_nodes(
        f"{fill(0)} cb_wait_front(0, 1); noc_async_write(get_read_ptr(0), at(1, {address}), 2048);"
        f"noc_async_write_barrier(); {SIGNAL}",
        f"cb_reserve_back(1, 1); noc_semaphore_wait(flag, 1); cb_push_back(1, 1); {drain(1)}",
        allocations=allocations,
    )


def of(*buffers, pages=4, nodes=None):
    return Allocation(buffers, pages * PAGE, nodes)


def phases(*allocations, prefetch=""):
    """Tile 0 goes through buffers 0, 3, 2 (which is float32) and 1."""
    dtypes = ("bfloat16", "bfloat16", "float32", "bfloat16")
    return {
        "reader": fill(0) + prefetch,
        "compute": compute(0, 3)
        + compute(3, 2, init="pack_reconfig_data_format(2);")
        + compute(2, 1, init="reconfig_data_format_srca(2); pack_reconfig_data_format(1);"),
        "writer": drain(1),
        "buffers": tuple(CompiledBuffer(index, 4, dtype) for index, dtype in enumerate(dtypes)),
        "allocations": allocations,
    }


def relay(credits=2, ring=2, before_credit="noc0.async_write_barrier();", size=4 * PAGE):
    """Eight tiles in groups of two, through a ring of groups in scratch memory."""
    sender = f"""
        noc_async_write_one_packet_set_state(at(1, scratch), 2048, 0);
        noc_semaphore_set(flag, {credits});
        for (uint32_t group = 0; group < 4; group++) {{
          for (uint32_t i = 0; i < 2; i++)
            noc0.async_read(in, CoreLocalMem<uint32_t>(scratch + 2048 * i), 2048,
                            {{.page_id = 2 * group + i}}, {{}});
          noc0.async_read_barrier();
          noc_semaphore_wait_min(flag, group + 1);
          for (uint32_t i = 0; i < 2; i++)
            noc_async_write_one_packet_with_state(
                scratch + 2048 * i, scratch + 4096 * (group % {ring}) + 2048 * i, 0);
          noc0.async_write_barrier();
          noc_semaphore_inc(at(1, get_semaphore(0)), 1, 0);
        }}
        noc0.async_atomic_barrier();"""
    receiver = f"""
        for (uint32_t group = 0; group < 4; group++) {{
          noc_semaphore_wait_min(flag, group + 1);
          for (uint32_t i = 0; i < 2; i++)
            noc0.async_write(CoreLocalMem<uint32_t>(scratch + 4096 * (group % {ring}) + 2048 * i),
                             out, 2048, {{}}, {{.page_id = 2 * group + i}});
          {before_credit}
          noc_semaphore_inc(at(0, get_semaphore(0)), 1, 0);
          noc0.async_write_barrier();
        }}
        noc0.async_atomic_barrier();"""
    return two_nodes(sender, receiver, scratch_bytes=size, buffers=())


def written(write, afterwards):
    """Node 0 writes tile 0 to node 1, and then reuses the page that it came from."""
    arguments = "CoreLocalMem<uint32_t>(get_read_ptr(0)), unicast_ep, 2048, {} , "
    return two_nodes(
        f"{fill(0)} cb_wait_front(0, 1); {write % (arguments + OTHER('get_write_ptr(1)'))}"
        f"{afterwards} cb_pop_front(0, 1); {''.join(fill(0, tile) for tile in range(1, 5))}",
        f"cb_reserve_back(1, 1); noc_semaphore_wait(flag, 1); cb_push_back(1, 1); {drain(1)}",
    )


POST = "noc0.async_write<NocOptions::POSTED>(%s);"
POSTED_SIGNAL = (
    "noc0.inline_dw_write<NocOptions::INLINE_L1 | NocOptions::POSTED>"
    f"(unicast_ep, 1, {OTHER('get_semaphore(0)')}, 15);"
)
WITH_ID = "noc0.async_write<NocOptions::TXN_ID, NOC_MAX_BURST_SIZE>(%s, NocOptVals{.trid = 3});"
BARRIER = "noc0.async_write_barrier<NocOptions::TXN_ID>(NocOptVals{{.trid = {}}});".format


def read_with_state(transaction, between=""):
    state = "<NocOptions::DEFAULT, NOC_MAX_BURST_SIZE>(unicast_ep"
    return two_nodes(
        f"{fill(0)} {SIGNAL}",
        f"noc_semaphore_wait(flag, 1); cb_reserve_back(1, 1); noc_async_read_set_trid(2, 0);"
        f"noc0.set_async_read_state{state}, 2048, {OTHER(0)}); {between}"
        f"noc0.async_read_with_state{state}, CoreLocalMem<uint32_t>(get_write_ptr(1)), 2048, "
        f"{OTHER('get_read_ptr(0)')}, {{}});"
        f"noc0.async_read_barrier<NocOptions::TXN_ID>(NocOptVals{{.trid = {transaction}}});"
        f"cb_push_back(1, 1); {drain(1)}",
    )


def through(math, count=1, **fields):
    return {
        "reader": "".join(fill(0, tile) for tile in range(count)),
        "compute": compute(0, 1, math, count),
        "writer": "".join(drain(1, tile) for tile in range(count)),
        **fields,
    }


TABLES = """
namespace experimental {
template <std::size_t Bits>
FORCE_INLINE std::size_t constant_table_lookup(std::size_t at, const std::uint64_t* words) {
  return words[at * Bits / 64] >> at * Bits % 64 & (std::uint64_t{1} << Bits) - 1;
}
template <std::size_t Bits>
FORCE_INLINE std::size_t constant_table_lookup_word(std::size_t at, std::uint32_t word) {
  return word >> at * Bits & (1U << Bits) - 1;
}
}
static const uint64_t __ttlang_constant_table_5A[2] = {0xFFFFFFFFFFFFFFFFULL, 0x727ULL};
"""
DESCRIPTOR = """
namespace ttlang {
template <uint32_t I, uint32_t P, uint32_t B, uint32_t S>
struct DFBDescriptor {
  static constexpr uint32_t index = I, pages_per_block = P, block_count = B, page_size_bytes = S;
};
}
#include "give.hpp"
"""
GIVE = "template <class D> void give() { cb_push_back(D::index, D::pages_per_block); }"

# Each of these moves tile 0 to the output.
RIGHT_FORMS = {
    "buffers only where they are used": two_nodes(
        "get_write_ptr(1);", fill(1) + drain(1), allocations=(of(1, nodes=RIGHT),)
    ),
    "an init of a buffer that no node has": {
        **through(""),
        "compute": "init_sfpu(2, 2);" + compute(0, 1),
        "buffers": tuple(CompiledBuffer(index, 4, "bfloat16") for index in (0, 1)),
    },
    "one address for two allocations": send_to(
        "get_write_ptr(1)", of(0), of(1, nodes=LEFT), of(1, nodes=RIGHT)
    ),
    "an address that another buffer has on the receiver": send_to(
        "get_read_ptr(0)", of(0, nodes=LEFT), of(1, nodes=RIGHT), of(0, nodes=RIGHT)
    ),
    "a ring that is longer on one node": two_nodes(
        (fill(0) + drain(0, 1)) * 3,
        (fill(0) + drain(0)) * 4,
        allocations=(of(0, pages=2, nodes=LEFT), of(0, pages=3, nodes=RIGHT)),
    ),
    "two formats in one region, in turn": phases(of(0, 2), of(1, 3)),
    "a result written over its operand": through("", allocations=(of(0, 1),)),
    "a posted write": written(POST, POSTED_SIGNAL + POSTED_FLUSH),
    "a posted increment": written(
        POST, "noc_semaphore_inc<true>(at(1, get_semaphore(0)), 1, 0);" + POSTED_FLUSH
    ),
    "a barrier for one transaction": written(WITH_ID, BARRIER(3) + SIGNAL),
    "a barrier for all transactions": written(WITH_ID, "noc0.async_write_barrier();" + SIGNAL),
    "a read with state": read_with_state(2),
    "constant tables": {
        "prelude": TABLES,
        "reader": fill(
            0,
            "experimental::constant_table_lookup<4>(17, __ttlang_constant_table_5A)"
            " - experimental::constant_table_lookup_word<2>(1, 0xBU)",
        ),
        "writer": drain(0),
    },
    "a buffer's descriptor": {
        "prelude": DESCRIPTOR,
        "headers": (("give.hpp", GIVE),),
        "reader": fill(0).replace(
            "cb_push_back(0, 1)", "give<ttlang::DFBDescriptor<0, 1, 4, 2048>>()"
        ),
        "writer": drain(0),
    },
    "a ring of two groups": relay(),
    "a ring of one group": relay(credits=1, ring=1),
}
WRONG_FORMS = {
    "unallocated-buffer on its user": two_nodes(
        "", fill(1) + drain(1), allocations=(of(1, nodes=LEFT),)
    ),
    "unallocated-buffer on the receiver": send_to("get_write_ptr(1)", of(0), of(1, nodes=LEFT)),
    "unallocated-buffer on a sender that asks for its address": send_to(
        "get_write_ptr(1)", of(0), of(1, nodes=RIGHT)
    ),
    "poison-read since the write lands in another buffer": send_to(
        "get_write_ptr(1)",
        of(1, nodes=LEFT),
        of(0, nodes=RIGHT),
        of(1, nodes=RIGHT),
        of(0, nodes=LEFT),
    ),
    "wild-address since the receiver's buffers end lower": send_to(
        "get_write_ptr(1)", of(0, nodes=LEFT), of(1, nodes=LEFT), of(1, nodes=RIGHT)
    ),
    "overlapping-lifetimes in one thread": {
        "reader": fill(0) + fill(1, 1),
        "writer": "cb_wait_front(1, 1);" + drain(0),
        "allocations": (of(0, 1),),
    },
    "write-races-write across formats": phases(of(0, 2), of(1, 3), prefetch=fill(0, 1)),
    "bad-allocation twice": two_nodes("", "", allocations=(of(0), of(0, nodes=RIGHT))),
    "bad-allocation of half a page": {"allocations": (of(0, 2, pages=3),)},
    "l1-exceeded above another node's mark": two_nodes(
        "", "", allocations=(of(0, pages=400, nodes=LEFT), of(1), of(2, pages=400, nodes=RIGHT))
    ),
    "write-races-read after a barrier for a posted write": written(
        POST, POSTED_SIGNAL + "noc0.async_write_barrier();"
    ),
    "write-races-read after a posted flush for a plain write": written(
        "noc0.async_write(%s);", POSTED_SIGNAL + POSTED_FLUSH
    ),
    "write-races-read after another transaction's barrier": written(WITH_ID, BARRIER(2) + SIGNAL),
    "read-races-write after another transaction's barrier": read_with_state(1),
    "lost-state after another read": read_with_state(
        2, "noc_async_read_tile(0, in, get_write_ptr(1), 0, 0);"
    ),
    "read-races-write with a credit too many": relay(credits=3),
    "write-races-read with a credit given too soon": relay(before_credit=""),
    "wild-address past the scratch memory": relay(size=3 * PAGE),
    "wrong-init of exp": through("copy_tile(0, 0, 0); exp_tile_init(); exp_tile<true>(0);"),
}


@pytest.fixture(scope="module")
def make(by_hand):
    def kernel_of(**parts):
        kernel = by_hand(**parts)
        if len(kernel.buffers) != 3:
            words = (0, 1, 2, 2, PAGE, 2, PAGE)
            threads = tuple(replace(thread, compile_args=words) for thread in kernel.threads)
            kernel = replace(kernel, threads=threads)
        return kernel

    return kernel_of


@pytest.fixture(scope="module")
def seen(simulator, make, contents):
    kernels = {name: make(**parts) for name, parts in (RIGHT_FORMS | WRONG_FORMS).items()}
    jobs = [(kernel, [contents(kernel)[0], np.zeros((8, 32, 32))]) for kernel in kernels.values()]
    return dict(zip(kernels, simulator.run(jobs), strict=True))


@pytest.mark.parametrize("name", RIGHT_FORMS)
def test_a_right_form_runs(seen, name):
    assert seen[name].fault is None
    given, result = seen[name].tensors
    moved = 8 if "group" in name else 1
    assert np.array_equal(result[:moved], given[:moved])
    assert seen[name].warnings == ()


@pytest.mark.parametrize("name", WRONG_FORMS)
def test_a_wrong_form_is_a_fault(seen, name):
    assert seen[name].fault.rule == name.split()[0], seen[name].fault


def test_a_sender_needs_only_the_address_of_a_receivers_buffer(make, run):
    allocations = (of(0, nodes=LEFT), Allocation((1,), 4 * PAGE, RIGHT, in_tensor=True))
    kernel = make(**send_to("get_common_arg_val<uint32_t>(2)", *allocations))
    compute, reader, writer = kernel.threads
    for buffer, rule in ((1, None), (None, "wild-address")):
        threads = (compute, replace(reader, buffer_addresses=(buffer,)), writer)
        fault = run(replace(kernel, threads=threads)).fault
        assert (fault and fault.rule) == rule


def test_headers_are_found_as_a_preprocessor_finds_them(make, run, tmp_path):
    files = {
        "first/entry.h": '#include "deep/part.h"\n#include "value.h"\n#include <far.h>\n',
        "first/deep/part.h": '#include "../value.h"\n#include "value.h"\n#include <cstdint>\n',
        "first/value.h": "#pragma once\nconstexpr int one = 1;\n",
        "first/deep/value.h": "constexpr int two = 2;\n",
        "second/entry.h": "#error the first path wins\n",
        "second/far.h": '#include "entry_point.h"\nconstexpr int tile = one + two + three;\n',
        "script/entry_point.h": "constexpr int three = 3;\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    prelude, paths = '#include "entry.h"\n', [tmp_path / "first", tmp_path / "second"]
    found = tuple(headers([(prelude, paths)], tmp_path / "script"))
    seen = run(make(prelude=prelude, headers=found, reader=fill(0, "tile"), writer=drain(0)))
    assert seen.fault is None
    assert np.array_equal(seen.tensors[1][0], seen.tensors[0][6])


def test_each_node_has_all_of_its_own_l1(make, run):
    halves = (of(0, pages=716, nodes=LEFT), of(2, pages=716, nodes=RIGHT))
    assert run(make(grid=(2, 1), allocations=halves)).fault is None


def bits(value):
    return int(np.float32(value).view(np.uint32))


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (
            f"exp_tile_init<false, {bits(0.5)}>();"
            "exp_tile<false, true>(0, VectorMode::RC, static_cast<uint16_t>(16128u));",
            lambda x: np.exp(x / 2),
        ),
        (
            f"exp_tile_init<true, {bits(2)}>(); exp_tile<true, true>(0, VectorMode::RC, 16384);",
            lambda x: np.exp(2 * x),
        ),
        ("exp_tile_init<true>(); exp_tile<true, true>(0, VectorMode::RC, 16384);", np.exp),
        (
            f"exp_tile_init<true, {bits(29.75)}, InputClamping::None>();"
            "exp_tile<true, true, InputClamping::None, 8>(0, VectorMode::RC, 16878);",
            lambda x: np.where(x == -3, -1, np.exp(29.75 * x)),
        ),
        (
            "exp_tile_init(); exp_tile<false, false, InputClamping::ClampToNegative, 4>(0);",
            lambda x: np.where(np.arange(32)[:, None] % 16 < 8, np.exp(x), x),
        ),
    ],
)
def test_the_options_of_exp(make, run, calls, expected):
    given, result = run(make(**through(f"copy_tile(0, 0, 0); {calls}"))).tensors
    with np.errstate(over="ignore"):
        assert np.allclose(result[0], expected(given[0]), rtol=2**-8, atol=0)


HEAD = (
    "template <std::uint32_t N, bool Gamma, DataFormat F>\nALWI void row_normalization_block("
    "uint32_t x, uint32_t gamma, uint32_t out, uint32_t root, uint32_t epsilon)"
)
HELPER = f"namespace experimental {{\n{HEAD} {{ %s }}\n}}\n"
PASTED = {
    "not at all": "",
    "in the chip's instructions": f"""
#ifdef TRISC_MATH
#include "llk_math_common.h"
#endif
namespace experimental {{ namespace detail {{
#ifdef TRISC_MATH
inline void step() {{ TTI_NOP; }}  // }}
#endif
}} }}
namespace experimental {{\n{HEAD} {{ MATH((detail::step())); }}\n}}
""",
    "in calls that we lack": HELPER % "mul_reduce_scalar_init(x, x);",
}


def normalising(prelude, has_gamma):
    form = f"<3, {str(has_gamma).lower()}, DataFormat::Float16_b>"
    constants = f"{bits(3072**-0.5)}U, {bits(0.25)}U"
    return through(
        f"experimental::row_normalization_block{form}(0, 0, 1, {constants});",
        3,
        prelude=f"#ifdef COMPILE_FOR_TRISC\n{prelude}#endif\n",
    )


@pytest.mark.parametrize("has_gamma", [False, True])
@pytest.mark.parametrize("pasted", PASTED)
def test_the_fused_row_normalisation(make, run, pasted, has_gamma):
    seen = run(make(**normalising(PASTED[pasted], has_gamma)))
    assert seen.fault is None
    row, result = (tensor[:3] for tensor in seen.tensors)
    expected = row / np.sqrt(np.mean(row**2) + 0.25) * (row if has_gamma else 1)
    assert np.allclose(result, expected, rtol=3 * 2**-8)


def test_a_pasted_normalisation_that_can_be_built_is_run(make, run):
    copies = HELPER % "for (int i = 0; i < N; i++) copy_tile(x, i, i);"
    seen = run(make(**normalising(copies, False)))
    assert np.array_equal(seen.tensors[1][:3], seen.tensors[0][:3])
