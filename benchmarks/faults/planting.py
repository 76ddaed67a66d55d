"""Makes an interpreter whose `ttl` is patched, as it is imported, with one fault."""

import ast
import os
import shlex
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace

from faults import wasteful
from faults.catalogue import FAULTS
from faults.model import Operation, Thread

# Names a file that is read at each use, so that one warm process can try every fault.
VARIABLE = "PLANTED_FAULT"


def choose(fault: str, folder: Path) -> None:
    (folder / "fault").write_text(fault)
    # Or ttfuzz starts the compiler once more, to learn whether so new a file is its log.
    os.utime(folder / "fault", (time.time() - 3600,) * 2)


def faulty_compiler(python: Path, fault: str, folder: Path) -> Path:
    """An executable in `folder` that stands for `python`."""
    choose(fault, folder)
    (folder / "sitecustomize.py").write_text("import faults.planting\nfaults.planting.install()\n")
    search_path = f"{folder}:{Path(__file__).resolve().parents[1]}"
    wrapper = folder / "python"
    wrapper.write_text(
        "#!/bin/sh\n"
        f"export PYTHONPATH={shlex.quote(search_path)}\n"
        f"export {VARIABLE}={shlex.quote(str(folder.resolve() / 'fault'))}\n"
        f'exec {shlex.quote(str(python))} "$@"\n'
    )
    wrapper.chmod(0o755)
    return wrapper


def install():
    sys.meta_path.insert(0, SimpleNamespace(find_spec=_find_spec))


def _find_spec(name, path, target=None):
    if name != "ttl" or not (spec := PathFinder.find_spec(name, path)):
        return None
    execute = spec.loader.exec_module

    def execute_and_patch(module):
        execute(module)
        _patch()

    spec.loader.exec_module = execute_and_patch
    return spec


def _through(stage, value, *context):
    """What the chosen fault makes of a value. A fault that returns None has changed it in place."""
    name = Path(os.environ[VARIABLE]).read_text()
    fault = FAULTS.get(name) or wasteful.FAULTS.get(name)
    changed = fault.change(value, *context) if fault and fault.stage == stage else None
    return value if changed is None else changed


def _patch():
    from ttl import kernel_runner, ttl_api

    compile_kernel, emit = ttl_api._compile_kernel, ttl_api.ttkernel_to_cpp_by_name
    visit, pass_manager = ttl_api.TTLGenericCompiler.visit, ttl_api.PassManager
    describe_buffers = kernel_runner.build_cb_descriptors
    describe_kernels = kernel_runner.build_kernel_descriptors
    list_tensors = kernel_runner.build_generic_op_io_tensors
    format_error = ttl_api.format_mlir_error
    operation = None

    def compile_operation(function, tensors, keywords, grid, *rest, **options):
        nonlocal operation
        operation, began = Operation(tensors, tuple(grid)), time.process_time()
        compiled = compile_kernel(function, tensors, keywords, grid, *rest, **options)
        _through("time", time.process_time() - began)
        return compiled

    def visit_thread(compiler, node, *rest, **options):
        if isinstance(node, ast.Module):
            tree = node.body[0]
            thread = Thread(tree, compiler.kernel_type == "compute", compiler.captures, operation)
            operation.threads[tree.name] = thread
            ast.fix_missing_locations(_through("source", tree, thread))
        return visit(compiler, node, *rest, **options)

    def buffers(**given):
        return _through("buffers", describe_buffers(**given), given["cb_configs"])

    def kernels(**given):
        described = describe_kernels(**given)
        for kernel, spec in zip(described, given["kernel_specs"], strict=True):
            if spec.thread_type == "compute":
                _through("config", kernel.config, Path(spec.path).read_text())
        return described

    kernel_runner.build_generic_op_io_tensors = lambda **given: _through(
        "tensors", list_tensors(**given)
    )
    ttl_api._compile_kernel = compile_operation
    ttl_api.TTLGenericCompiler.visit = visit_thread
    ttl_api.PassManager = SimpleNamespace(
        parse=lambda text: pass_manager.parse(_through("pipeline", text))
    )
    ttl_api.format_mlir_error = lambda message, *rest: format_error(
        _through("diagnostic", message), *rest
    )
    ttl_api.ttkernel_to_cpp_by_name = lambda module, name: _through(
        "cpp", emit(module, name), operation.threads[name]
    )
    kernel_runner.build_cb_descriptors = buffers
    kernel_runner.build_kernel_descriptors = kernels
