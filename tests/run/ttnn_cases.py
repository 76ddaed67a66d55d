"""Tests of the virtual ttnn. They run in the compiler's Python, under `ttfuzz run`."""

import pytest
import torch
import ttnn

TILE, ROW_MAJOR = ttnn.TILE_LAYOUT, ttnn.ROW_MAJOR_LAYOUT


@pytest.fixture
def device():
    torch.manual_seed(0)
    with ttnn.manage_device(0) as opened:
        yield opened


@pytest.fixture
def put(device):
    def place(values, dtype=None, **form):
        return ttnn.from_torch(values, dtype, **{"layout": TILE, "device": device} | form)

    return place


def not_modelled(what):
    return pytest.raises(Exception, match=what, check=lambda e: "NotModelled" in type(e).__name__)


def test_the_device_answers_as_a_blackhole(device):
    grid = device.compute_with_storage_grid_size()
    assert (grid.x, grid.y, ttnn.get_arch_name()) == (13, 10, "blackhole")
    assert ttnn.device.is_blackhole(device)
    assert ttnn.device.get_max_worker_l1_unreserved_size() == 1_532_160
    assert ttnn.Tile([16, 32]).get_tile_size(ttnn.bfloat8_b) == 544


def test_a_mesh_of_one_is_the_device(put):
    mesh, values = ttnn.open_mesh_device(ttnn.MeshShape(1, 1)), torch.randn(32, 32)
    tensor = put(values, device=mesh, mesh_mapper=ttnn.ShardTensorToMesh(mesh, dim=0))
    back = ttnn.to_torch(tensor, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0))
    assert torch.equal(back, values)


@pytest.mark.parametrize("shape", [(), (5,), (40, 70), (2, 3, 33, 31), (0, 32)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.uint16])
@pytest.mark.parametrize("form", [{}, {"layout": ROW_MAJOR}, {"tile": (16, 32)}])
def test_values_come_back_and_are_not_shared(put, shape, dtype, form):
    values = torch.randint(1, 200, shape).to(dtype)
    given = values.clone()
    tensor = put(given, **{k: ttnn.Tile(v) if k == "tile" else v for k, v in form.items()})
    given.zero_()
    ttnn.to_torch(tensor).zero_()
    back = ttnn.to_torch(tensor)
    assert (back.dtype, back.tolist()) == (dtype, values.tolist())


def test_padding_has_the_value_asked_for(put):
    padded = put(torch.zeros(3, 40), pad_value=-7.0).to_torch_with_padded_shape()
    assert padded.shape == (32, 64)
    assert (padded == -7).sum() == 32 * 64 - 3 * 40


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (ttnn.bfloat8_b, [127 / 64, 0, 2 / 64, 2 / 64, -0.375]),
        (ttnn.bfloat4_b, [1.75, 0, 0, 0, -0.5]),
    ],
)
def test_block_floats_round_to_even_under_the_largest_exponent(put, dtype, expected):
    values = torch.zeros(32, 32)
    values[0, :5] = torch.tensor([1.999, 0.5 / 64, 1.5 / 64, 2.5 / 64, -0.375])
    values[0, 16] = 1 / 1024
    back = ttnn.to_torch(put(values, dtype))
    assert (back[0, :5].tolist(), back[0, 16]) == (expected, 1 / 1024)


def test_memory_runs_out_and_comes_back(device):
    def most_of_l1():
        return ttnn.empty((8192, 8192), ttnn.bfloat16, TILE, device, ttnn.L1_MEMORY_CONFIG)

    first = most_of_l1()
    with pytest.raises(RuntimeError, match="Out of Memory"):
        most_of_l1()
    ttnn.deallocate(first)
    with pytest.raises(RuntimeError, match="deallocated"):
        ttnn.to_torch(first)
    most_of_l1()
    most_of_l1()
    with pytest.raises(RuntimeError, match="Out of Memory"):
        ttnn.empty((1 << 18, 1 << 17), ttnn.bfloat16, TILE, device)


def test_too_many_shards_are_refused(put):
    config = ttnn.create_sharded_memory_config(
        (32, 32), ttnn.CoreGrid(x=1, y=1), ttnn.ShardStrategy.HEIGHT
    )
    with pytest.raises(RuntimeError, match="2 shards"):
        put(torch.zeros(64, 32), memory_config=config)


SAME_IN_BOTH = [
    lambda m, a, b: m.add(a, m.reciprocal(b)),
    lambda m, a, b: m.topk(a, 4, dim=0)[0],
    lambda m, a, b: m.relu(a @ b - 1),
    lambda m, a, b: 2 * a / (m.exp(b) + 1),
    lambda m, a, b: 3 / m.exp(a),
    lambda m, a, b: m.softmax(a, dim=0),
    lambda m, a, b: m.sum(a, dim=1, keepdim=True),
    lambda m, a, b: m.where(a > b, a, b),
    lambda m, a, b: m.tril(a, diagonal=2),
    lambda m, a, b: m.concat([a, m.transpose(b, 0, 1)], dim=1),
    lambda m, a, b: m.reshape(a, (2, -1))[1, 5:40],
    lambda m, a, b: m.permute(m.unsqueeze(a, 0), (2, 0, 1)),
    lambda m, a, b: m.clamp(a, min=-0.5, max=0.5),
    lambda m, a, b: m.maximum(m.pow(a, 2), m.rsqrt(m.abs(b))),
]


@pytest.mark.parametrize("compute", SAME_IN_BOTH)
def test_operations_agree_with_torch(put, compute):
    a, b = torch.randn(2, 48, 48)
    result = compute(ttnn, put(a), put(b))
    torch.testing.assert_close(ttnn.to_torch(result), compute(torch, a, b))


def test_operations_whose_golden_functions_would_mislead(put):
    a, row = torch.randn(32, 64), torch.randn(1, 64)
    assert torch.equal(ttnn.to_torch(ttnn.max(put(a), dim=1)), a.amax(1))
    gated = ttnn.mul(put(a), put(row), input_tensor_a_activations=[ttnn.UnaryOpType.RELU], cq_id=0)
    assert torch.equal(ttnn.to_torch(gated), a.relu() * row)
    normed = ttnn.rms_norm(put(a), weight=put(row), bias=put(row), epsilon=1e-6)
    expected = torch.nn.functional.rms_norm(a, (64,), row[0], 1e-6) + row
    torch.testing.assert_close(ttnn.to_torch(normed), expected)


def test_a_result_has_the_form_asked_for(put):
    a = put(torch.full((32, 32), 1.001))
    result = ttnn.add(a, a, dtype=ttnn.bfloat16, memory_config=ttnn.L1_MEMORY_CONFIG)
    assert (result.dtype, result.layout) == (ttnn.bfloat16, TILE)
    assert result.memory_config() == ttnn.L1_MEMORY_CONFIG
    assert ttnn.to_torch(result).unique().tolist() == [2]
    assert ttnn.neg(result, output_tensor=a) is a
    ttnn.multiply_(a, 3)
    assert ttnn.to_torch(a).unique().tolist() == [-6]


def test_what_is_not_modelled_is_named(put, device):
    a = put(torch.ones(32, 32))
    with not_modelled("ttnn.moreh_sum"):
        ttnn.moreh_sum(a)
    with not_modelled("beta of ttnn.softplus"):
        ttnn.softplus(a, beta=2.0)
    with not_modelled("an activation with a parameter"):
        ttnn.add(a, a, activations=[ttnn.UnaryWithParam(ttnn.UnaryOpType.SOFTPLUS, 2.0, 20.0)])
    with not_modelled("begin_trace_capture"):
        ttnn.begin_trace_capture(device)
    with not_modelled("get_cluster_type"):
        ttnn.cluster.get_cluster_type()
    with not_modelled("create_submesh"):
        device.create_submesh(ttnn.MeshShape(1, 1))
    with not_modelled("a mesh of more than two dimensions"):
        ttnn.open_mesh_device(ttnn.MeshShape(2, 2, 2))


def test_a_view_shares_its_buffer_or_is_refused(put):
    tensor = put(torch.ones(1, 1, 32, 64))
    view = ttnn.view(tensor, (32, 64))
    ttnn.deallocate(tensor, force=False)
    assert view.is_allocated()
    with pytest.raises(RuntimeError, match="no view"):
        ttnn.view(view, (64, 32))
    del tensor
    ttnn.deallocate(view, force=False)
    assert not view.is_allocated()


def test_integers_divide_into_floats(put):
    seven, two = (put(torch.full((32, 32), n, dtype=torch.int32)) for n in (7, 2))
    assert ttnn.to_torch(ttnn.div(seven, two)).unique().tolist() == [3.5]


def test_a_slice_past_the_end_is_refused(put):
    with pytest.raises(RuntimeError, match="past"):
        ttnn.slice(put(torch.ones(32, 32)), [0, 0], [32, 64])


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float32", "bfloat8_b", "int32", "uint32", "uint16", "uint8"]
)
@pytest.mark.parametrize("way", ["empty", "empty_like", "by_shape", "by_spec", "copied"])
def test_unwritten_memory_holds_leftovers(device, dtype, way):
    form = (ttnn.Shape((32, 64)), getattr(ttnn, dtype), TILE, device)
    make = {
        "empty": lambda: ttnn.empty(*form),
        "empty_like": lambda: ttnn.empty_like(ttnn.zeros(*form)),
        "by_shape": lambda: ttnn.allocate_tensor_on_device(*form),
        "by_spec": lambda: ttnn.allocate_tensor_on_device(ttnn.zeros(*form).spec, device),
        "copied": lambda: ttnn.clone(ttnn.reshape(ttnn.empty(*form), (1, 32, 64))),
    }[way]
    tensor = make()
    first, again, other = (
        ttnn.to_torch(t).double().nan_to_num(1) for t in (tensor, tensor, make())
    )
    assert first.all()
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    ttnn.copy(ttnn.zeros_like(tensor), tensor)
    assert not ttnn.to_torch(tensor).double().any()


def test_leftovers_show_in_a_product_with_zero(device):
    assert ttnn.to_torch(ttnn.empty((32, 32), ttnn.bfloat16, TILE, device) * 0).isnan().any()


@pytest.mark.parametrize("dtype", [ttnn.bfloat16, ttnn.bfloat8_b])
def test_the_padding_of_a_result_is_not_made_zero(put, dtype):
    ones = put(torch.ones(20, 20), dtype)
    assert ttnn.exp(ones).to_torch_with_padded_shape()[-1, 0] == 1
    assert ttnn.typecast(ones + 3, ttnn.float32).to_torch_with_padded_shape()[-1, 0] == 3
    for result in (ones + ones, ones @ ones, ttnn.transpose(ones, 0, 1)):
        assert result.to_torch_with_padded_shape().count_nonzero() == 400
    part = ones[:5, :5]
    assert part.to_torch_with_padded_shape()[-1, 0].abs() > 1000
    assert ttnn.to_torch(part).unique().tolist() == [1]


@pytest.fixture
def mesh():
    with ttnn.create_mesh_device(ttnn.MeshShape(2, 2)) as opened:
        yield opened


def parts_of(tensor):
    return [ttnn.to_torch(part) for part in ttnn.get_device_tensors(tensor)]


def in_quarters(put, mesh):
    whole = torch.randint(-30, 30, (128, 256)).float()
    tensor = put(whole, device=mesh, mesh_mapper=ttnn.ShardTensor2dMesh(mesh, (2, 2), (0, 1)))
    return whole, [part for half in whole.chunk(2, 0) for part in half.chunk(2, 1)], tensor


def are_equal(some, others):
    return all(torch.equal(one, other) for one, other in zip(some, others, strict=True))


def test_a_tensor_is_sharded_worked_on_and_composed(put, mesh):
    free = ttnn.get_memory_view(mesh, ttnn.BufferType.DRAM).total_bytes_free_per_bank
    whole, quarters, tensor = in_quarters(put, mesh)
    assert tuple(tensor.shape) == (64, 128)
    assert are_equal(parts_of(tensor), quarters)
    ones = ttnn.ones_like(tensor)
    result = ttnn.to_layout(
        ttnn.reshape(ttnn.reshape(tensor * 2 + ones, (128, 64)), (64, 128)), ROW_MAJOR
    )
    composer = ttnn.ConcatMesh2dToTensor(mesh, (2, 2), (0, 1))
    assert torch.equal(ttnn.to_torch(result.cpu(), mesh_composer=composer), whole * 2 + 1)
    ttnn.copy(tensor, ones)
    assert are_equal(parts_of(ones), quarters)
    with pytest.raises(RuntimeError, match="mesh_composer"):
        ttnn.to_torch(tensor)
    for each in (tensor, ones, result):
        each.deallocate()
    assert ttnn.get_memory_view(mesh, ttnn.BufferType.DRAM).total_bytes_free_per_bank == free


def test_other_ways_to_spread_a_tensor(put, mesh):
    whole = torch.randn(64, 32)
    config = ttnn.MeshMapperConfig([ttnn.PlacementReplicate(), ttnn.PlacementShard(0)])
    on_host = put(whole, device=None, mesh_mapper=ttnn.create_mesh_mapper(mesh, config))
    tensor = ttnn.to_device(on_host, mesh)
    assert are_equal(parts_of(tensor), whole.chunk(2) * 2)
    row = ttnn.create_mesh_composer(mesh, ttnn.MeshComposerConfig([1, 0], ttnn.MeshShape(1, 2)))
    assert torch.equal(ttnn.to_torch(tensor, mesh_composer=row), whole)
    with ttnn.distribute(ttnn.ReplicateTensorToMesh(mesh)):
        assert are_equal(parts_of(put(whole, device=mesh)), [whole] * 4)
    with not_modelled("unequal shards"):
        put(torch.zeros(6, 32), device=mesh, mesh_mapper=ttnn.ShardTensorToMesh(mesh, 0))


def test_collectives(put, mesh):
    _, (a, b, c, d), tensor = in_quarters(put, mesh)
    first, last = ttnn.MeshCoordinate(0, 0), ttnn.MeshCoordinate(1, 1)
    results = [
        (ttnn.all_gather(tensor, dim=0), [torch.cat([a, b, c, d])] * 4),
        (
            ttnn.all_gather(tensor, 1, cluster_axis=0),
            [torch.cat(p, 1) for p in [(a, c), (b, d)] * 2],
        ),
        (ttnn.all_reduce(tensor, topology=ttnn.Topology.Ring), [a + b + c + d] * 4),
        (ttnn.all_reduce(tensor, cluster_axis=1, num_links=2), [a + b, a + b, c + d, c + d]),
        (ttnn.reduce_scatter(tensor, 1), (a + b + c + d).chunk(4, 1)),
        (ttnn.mesh_partition(tensor, 0, 1), [a[:32], b[32:], c[:32], d[32:]]),
        (ttnn.all_broadcast(tensor, cluster_axis=0)[1], [c, d, c, d]),
        (ttnn.broadcast(tensor, last), [d] * 4),
        (ttnn.point_to_point(tensor, first, last, output_tensor=-tensor), [-a, -b, -c, a]),
        (ttnn.experimental.all_gather_async(tensor, dim=1), [torch.cat([a, b, c, d], 1)] * 4),
    ]
    assert [n for n, (got, due) in enumerate(results) if not are_equal(parts_of(got), due)] == []
    with not_modelled("the argument reverse_order"):
        ttnn.all_gather(tensor, 0, reverse_order=True)
