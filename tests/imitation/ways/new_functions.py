"""`shape=` on reductions, the options of `exp`, and `squeeze` of what was just unsqueezed.

The release's IR has no views and no options. So a scale becomes a product, the other options are
dropped, and a view lives only in the front end.
"""

from dataclasses import dataclass

from ways import is_wrong

WRONG = ("scale-dropped", "shape-changes-reduction", "view-changes-values")


@dataclass
class _View:
    block: object
    type: object


def install():
    from ttl import operators
    from ttl._src.ttl_ast import TTLGenericCompiler, syntax

    before = dict(TTLGenericCompiler._syntax)

    def reduction(name):
        def reduce(input, *, dims, shape=None):
            is_other = shape is not None and is_wrong("shape-changes-reduction")
            return before["reduce_max" if is_other else name](input, dims=dims)

        reduce.__name__ = name
        return reduce

    def exp(input, *, approx=False, scale=None, skip_clamp_check=False, iterations=8):
        if scale is not None and not is_wrong("scale-dropped"):
            input = operators.TensorBlock.__mul__(input, scale)
        return before["exp"](input)

    def unsqueeze(input, dims):
        return _View(input, input.type)

    def squeeze(input, dims):
        if not isinstance(input, _View):
            raise ValueError("this imitation squeezes only what it has unsqueezed")
        if is_wrong("view-changes-values"):
            return before["neg"](input.block)
        return input.block

    for name in ("reduce_sum", "reduce_max"):
        syntax(name)(reduction(name))
    for function in (exp, squeeze, unsqueeze):
        syntax(function.__name__)(function)
