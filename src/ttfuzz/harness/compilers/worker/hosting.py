"""Make a user's script feel at home with no chip, and keep its checks from ending it early.

Tensors have no data here, so results are meaningless: comparisons succeed, and failed assertions
are passed over once an operation has been called. Only ever used in a fork that is thrown away.
"""

import ast
import contextlib
import functools
import math
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FunctionType
from typing import Any

import torch
import ttnn

from . import scripts, standin
from .failures import Unreadable
from .standin import DEVICE, Tensor

# A host tensor of this many elements gets a shape and no data: multiplying two takes minutes.
_HUGE = 4096 * 4096
_FACTORIES = (torch.rand, torch.randn, torch.zeros, torch.ones, torch.empty, torch.full)
_WITHOUT_EFFECT = (
    *("close_device", "close_mesh_device", "CloseDevice", "deallocate", "set_fabric_config"),
    *("SetDefaultDevice", "ReadDeviceProfiler", "copy_host_to_device_tensor"),
    *("ShardTensorToMesh", "ReplicateTensorToMesh", "ConcatMeshToTensor"),
)
_CHECKING_MODULES = ("torch.testing", "numpy.testing", "ttl.utils", "ttl.utils.correctness")
_EXCUSE = "__ttfuzz_excuses_assertions__"


def run(path: Path, handler: Callable[[scripts.Call], Any], excuse: Callable[[], bool]) -> None:
    tree = ast.parse(path.read_bytes(), str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            excused = ast.Call(ast.Name(_EXCUSE, ast.Load()), [], [])
            node.test = ast.BoolOp(ast.Or(), [node.test, excused])
    code = compile(ast.fix_missing_locations(tree), str(path), "exec", dont_inherit=True)
    _stand_in_for_operations()
    _stand_in_for_devices()
    _write_no_bytecode_under(path.resolve().parent)
    with _WithoutHugeData():
        scripts.run(code, handler, **{_EXCUSE: excuse})


def _write_no_bytecode_under(folder: Path) -> None:
    """Leave nothing beside the user's files. The libraries still need theirs, to load quickly."""
    write = SourceFileLoader.set_data

    def set_data(loader: Any, path: str, *arguments: Any, **keywords: Any) -> None:
        if not Path(path).is_relative_to(folder):
            write(loader, path, *arguments, **keywords)

    SourceFileLoader.set_data = set_data  # type: ignore[assignment, method-assign]


def _nothing(*_: Any, **__: Any) -> None: ...


def _open_mesh(mesh_shape: Any = (1, 1), *_: Any, **__: Any) -> standin.Device:
    if math.prod(mesh_shape) != 1:
        raise Unreadable("a mesh of several devices")
    return DEVICE


def _full(shape: Any, fill_value: Any = 0, *placement: Any, **keywords: Any) -> Tensor:
    return Tensor(shape, *placement, **keywords)


def _rand(shape: Any, device: Any = None, **keywords: Any) -> Tensor:
    return Tensor(shape, device=device, **{"layout": ttnn.TILE_LAYOUT} | keywords)


def _to_torch(tensor: Tensor, dtype: Any = None, **_: Any) -> Any:
    own = getattr(torch, standin.dtype_name(tensor.dtype), torch.float32)
    return torch.zeros(tuple(tensor.shape), dtype=dtype or own)


def _stand_in_for_devices() -> None:
    for name in _WITHOUT_EFFECT:
        setattr(ttnn, name, _nothing)
    ttnn.open_device = ttnn.CreateDevice = ttnn.GetDefaultDevice = lambda *_, **__: DEVICE
    ttnn.manage_device = lambda *_, **__: contextlib.nullcontext(DEVICE)
    ttnn.open_mesh_device = _open_mesh
    ttnn.GetNumAvailableDevices = ttnn.GetNumPCIeDevices = ttnn.get_num_devices = lambda: 1
    ttnn.get_arch_name = lambda: "blackhole"
    ttnn.from_torch = ttnn.as_tensor = standin.from_torch
    ttnn.ones, ttnn.full, ttnn.rand, ttnn.to_torch = Tensor, _full, _rand, _to_torch
    ttnn.allocate_tensor_on_device = Tensor


def _stand_in_for_operations() -> None:
    for name, value in list(vars(ttnn).items()):
        if isinstance(value, (ttnn.decorators.FastOperation, ttnn.decorators.Operation)):
            setattr(ttnn, name, functools.partial(_shaped_result, name))
    for name in ("add", "sub", "mul", "matmul"):
        method = functools.partialmethod(lambda a, name, b: _shaped_result(name, a, b), name)
        setattr(Tensor, f"__{name}__", method)


def _shaped_result(name: str, *arguments: Any, **keywords: Any) -> Tensor:
    """What a ttnn operation returns: its first tensor, as torch's namesake would reshape it."""
    given = [*arguments, *keywords.values()]
    first = next((value for value in given if isinstance(value, Tensor)), None)
    if first is None:
        raise Unreadable(f"ttnn.{name}")

    def the(kind: type) -> Any:
        return next((value for value in given if isinstance(value, kind)), None)

    def shape_only(value: Any) -> Any:
        if isinstance(value, Tensor):
            # Tensors without data cost seconds of imports, so only where that pays.
            costly = name == "matmul" or math.prod(value.shape) >= _HUGE
            return torch.zeros(tuple(value.shape), device="meta" if costly else "cpu")
        if isinstance(value, (list, tuple, ttnn.Shape)):
            return [shape_only(item) for item in value]
        return value

    namesake = getattr(torch, name, None) or getattr(torch.Tensor, name, None)
    axes = {key: keywords[key] for key in ("dim", "keepdim") if key in keywords}
    try:
        shape = namesake(*shape_only(arguments), **axes).shape  # type: ignore[misc]
    except (TypeError, RuntimeError, AttributeError):
        shape = None
    return first.but(
        shape=shape,
        dtype=the(ttnn.DataType),
        layout=the(ttnn.Layout),
        device=the(standin.Device),
        memory_config=the(ttnn.MemoryConfig),
    )


def let_checks_succeed() -> None:
    """The libraries' assert_* helpers, also under the names that the script has imported."""
    for module_name in (*_CHECKING_MODULES, "__main__"):
        names = getattr(sys.modules.get(module_name), "__dict__", {})
        for name, value in list(names.items()):
            is_check = isinstance(value, FunctionType) and value.__name__.startswith("assert_")
            if is_check and value.__module__.startswith(_CHECKING_MODULES):
                names[name] = _nothing


class _WithoutHugeData(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if function in (torch.allclose, torch.equal, torch.Tensor.allclose, torch.Tensor.equal):
            return True
        if function in _FACTORIES:
            size = keywords.get("size") or arguments
            if size and math.prod(size if isinstance(size[0], int) else size[0]) >= _HUGE:
                keywords = {**keywords, "device": "meta"}
        elif any(isinstance(a, torch.Tensor) and a.is_meta for a in arguments):
            arguments = [a.to("meta") if isinstance(a, torch.Tensor) else a for a in arguments]
        return function(*arguments, **keywords)
