"""A program that builds its own launches for `ttnn.generic_op`."""

COPY = """\
#include "api/dataflow/dataflow_api.h"
#include "shift.h"

void kernel_main() {
    const uint32_t address = get_arg_val<uint32_t>(0), tile = get_arg_val<uint32_t>(1);
    constexpr auto given = TensorAccessorArgs<0>();
    constexpr auto made = TensorAccessorArgs<given.next_compile_time_args_offset()>();
#ifdef READS
    cb_reserve_back(0, 1);
    noc_async_read_page(shifted(tile), TensorAccessor(given, address, 2048), get_write_ptr(0));
    noc_async_read_barrier();
    cb_push_back(0, 1);
#else
    cb_wait_front(0, 1);
    noc_async_write_page(tile, TensorAccessor(made, address, 2048), get_read_ptr(0));
    noc_async_write_barrier();
    cb_pop_front(0, 1);
#endif
}
"""
HEADER = "inline uint32_t shifted(uint32_t tile) { return tile + SHIFT; }\n"
PROGRAM = """
from pathlib import Path

import torch, ttnn

device = ttnn.open_device(device_id=0)
values = torch.arange(3.0).repeat_interleave(32).expand(32, 96).bfloat16()
NODES = [ttnn.CoreCoord(1, 1), ttnn.CoreCoord(3, 2)]


def ranges(nodes):
    return ttnn.CoreRangeSet([ttnn.CoreRange(node, node) for node in nodes])


def launch(second=1, told=2, padding=0, offset=0, more=""):
    given, made = (
        ttnn.from_torch(each, layout=ttnn.TILE_LAYOUT, device=device)
        for each in (values, torch.zeros(32, 64).bfloat16())
    )
    words = [w for t in (given, made) for w in ttnn.TensorAccessorArgs(t).get_compile_time_args()]
    readers = [
        ttnn.KernelDescriptor(
            "cpp/copy.cpp",
            core_ranges=ranges([node]),
            compile_time_args=words,
            defines=[("READS", "1"), ("SHIFT", str(shift))],
            # The bits of the float 2, which no tensor's address may have.
            runtime_args=[(node, [given.buffer_address() + offset, 0, *[0x40000000] * padding])],
            config=ttnn.ReaderConfigDescriptor(),
        )
        for node, shift in ((NODES[0], 2), (NODES[second], 1))
    ]
    arguments = ttnn.RuntimeArgs()
    for tile, node in enumerate(NODES[:told]):
        arguments[node.x][node.y] = [made.buffer_address(), tile]
    writer = ttnn.KernelDescriptor(
        kernel_source=more + Path("cpp/copy.cpp").read_text().replace('#include "shift.h"', ""),
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=ranges(NODES),
        compile_time_args=words,
        runtime_args=arguments,
        config=ttnn.WriterConfigDescriptor(),
    )
    form = ttnn.CBFormatDescriptor(buffer_index=0, data_format=ttnn.bfloat16, page_size=2048)
    buffer = ttnn.CBDescriptor(2048, ranges(NODES), [form])
    flag = ttnn.SemaphoreDescriptor(3, core_ranges=ranges(NODES), initial_value=0)
    ttnn.generic_op([given, made], ttnn.ProgramDescriptor([*readers, writer], [flag], [buffer]))
    print("gave", ttnn.to_torch(made)[0, ::32].tolist())


fabric = '#include "tt_metal/fabric/hw/inc/tt_fabric_api.h"\\n'
for mistake in (dict(padding=339), dict(second=0), dict(told=1), dict(padding=340),
                dict(offset=64), dict(more=fabric)):
    try:
        launch(**mistake)
    except Exception as error:
        print("caught", type(error).__name__)
"""


def test_each_node_runs_its_own_thread_and_what_the_chip_refuses_is_a_fault(project):
    (project.folder / "cpp").mkdir()
    for name, text in {"cpp/copy.cpp": COPY, "cpp/shift.h": HEADER, "main.py": PROGRAM}.items():
        (project.folder / name).write_text(text)
    done = project.run("main.py")
    said = ["gave [2.0, 1.0]", *["caught DeviceFault"] * 3, *["caught NotModelled"] * 2]
    assert done.stdout.splitlines()[:6] == said, done.stderr
    due = (
        "it ran to its end with no fault",
        "two reader threads on node (1, 1)",
        "writer on node (3, 2) (line 5 of the C++ of writer) reads runtime argument 0",
        "342 runtime arguments on node (1, 1)",
        "an address inside a tensor",
        "uses fabric",
    )
    for launch, words in zip(project.launches(), due, strict=True):
        assert words in launch["detail"]
