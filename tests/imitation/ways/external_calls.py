"""`ttl.call_extern_func`, for a call that declares one push or pop.

The effect goes through the passes as a release of some tiles. In the C++ that release then gives
way to the call, so it is the header's function that performs it.
"""

import ast
import re

from ways import is_wrong

WRONG = ("pop-counted-twice",)
_METHODS = {"pop": "pop_front", "push": "push_back"}
_RELEASE = re.compile(r"cb_ctarg_(\d+)\.(pop_front|push_back)\((\w+)\);")
# For the operation being compiled: each thread's calls, by the release that they declare.
_calls, _include_paths = {}, []


def install():
    from ttl import kernel_runner, ttl_api

    compiler = ttl_api.TTLGenericCompiler
    visit_call, emit = compiler.visit_Call, ttl_api.ttkernel_to_cpp_by_name
    compile_kernel, describe = ttl_api._compile_kernel, kernel_runner.build_kernel_descriptors

    def compile_afresh(*arguments, **keywords):
        _calls.clear()
        _include_paths.clear()
        return compile_kernel(*arguments, **keywords)

    def visit(self, node):
        if ast.unparse(node.func) != "ttl.call_extern_func":
            return visit_call(self, node)
        with self._loc_for_node(node):
            return _declare(self, node)

    def describe_with_paths(*arguments, **keywords):
        kernels = describe(*arguments, **keywords)
        for kernel in kernels if _include_paths else ():
            kernel.compiler_include_paths = list(_include_paths)
        return kernels

    compiler.visit_Call = visit
    ttl_api._compile_kernel = compile_afresh
    ttl_api.ttkernel_to_cpp_by_name = lambda module, name: _with_calls(emit(module, name), name)
    kernel_runner.build_kernel_descriptors = describe_with_paths


def _declare(compiler, node):
    from ttl.dialects import ttl as dialect

    def static(expression):
        names = compiler.fn_globals | compiler.captures
        return eval(compile(ast.Expression(expression), "<argument>", "eval"), names)

    def listed(keyword):
        return next((k.value.elts for k in node.keywords if k.arg == keyword), [])

    def template_argument(element):
        if isinstance(element, ast.Call) and ast.unparse(element.func) == "ttl.get_dfb_id":
            return f"get_compile_time_arg_val({static(element.args[0])._cb_index})"
        return str(static(element))

    header, callee = map(static, node.args)
    (effect,) = listed("dfb_effects")
    owner, action = ast.unparse(effect.func.value), effect.func.attr
    if owner != "ttl.DFBEffect" or [k.arg for k in effect.keywords] != ["tiles"]:
        compiler._raise_error(effect, "a dfb_effects element must be a ttl.DFBEffect with tiles=")
    (buffer,), tiles = effect.args, static(effect.keywords[0].value)
    if buffer.id not in [dependency.id for dependency in listed("dfb_dependencies")]:
        compiler._raise_error(effect, "DFB effect references a DFB that is not a dependency")

    getattr(dialect, f"cb_{action}")(compiler.visit(buffer), num_tiles=tiles)
    _include_paths.extend(map(static, listed("include_paths")))
    call = f"{callee}<{', '.join(map(template_argument, listed('template_args')))}>();"
    key = static(buffer)._cb_index, _METHODS[action], tiles
    _calls.setdefault(compiler.name, {})[key] = header, call


def _with_calls(cpp, thread):
    calls = _calls.get(thread, {})
    numbers = dict(re.findall(r"\w+ (v\d+) = (\d+);", cpp))

    def call_for(release):
        key = int(release[1]), release[2], int(numbers.get(release[3], 0))
        if key not in calls:
            return release[0]
        again = release[2] == "pop_front" and is_wrong("pop-counted-twice")
        return calls[key][1] + f" {release[0]}" * again

    # As main sorts its includes, an absolute path comes before tt-metal's own headers.
    includes = "".join(sorted({f'#include "{header}"\n' for header, _ in calls.values()}))
    return includes + _RELEASE.sub(call_for, cpp)
