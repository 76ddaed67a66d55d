"""Block expressions of a given type, kept small enough to stay exact in bfloat16."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import reduce

from ttfuzz.generators.kernel.build.draft import Draft
from ttfuzz.generators.kernel.build.policy import Menus, Odds, Weights
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, FORMATS, another_dtype
from ttfuzz.reference.kernel.language.operations import (
    BINARY,
    BLOCK_OPERATORS,
    MATMULS,
    REDUCTIONS,
    UNARY,
)
from ttfuzz.reference.kernel.language.shapes import BlockType

INPUT_SIZE = 3
# Above this depth an expression is a chain of binary operations, which does not end early.
CHAIN_DEPTH = 3
# Products above this become sums; it leaves room below 256 for a few accumulations.
_LARGEST_PRODUCT = 30
_SPELLING = {function: operator for operator, function in BLOCK_OPERATORS.items()}
_STRUCTURAL = (*MATMULS, *REDUCTIONS, "transpose", "broadcast")
_DIMS = ((0,), (1,), (0, 1))
# Registers are reused only where both operands of an operation are computed.
_REUSING_REGISTERS = ("product-after-register-operation", "fill-after-register-operation")
_SMALL_UNARY = ("neg", "abs", "relu", "sign", "floor")
_SMALL_BINARY = ("add", "sub", "add", "sub", "max", "min")


@dataclass(frozen=True)
class Operand:
    expr: m.Expr
    # About the largest magnitude of an element.
    size: float = INPUT_SIZE


# Supplies a block or a named value. With `apart`, one from another buffer than that operand's.
Leaf = Callable[[BlockType, Operand | None], Operand]


class Expressions:
    def __init__(self, draft: Draft, leaf: Leaf, accumulating: bool) -> None:
        self._draft, self._policy = draft, draft.policy
        self._choices, self._chance = draft.choices, draft.chance
        self._leaf = leaf
        self._matmuls = 0
        self._accumulating = accumulating
        self._branching = not draft.policy.switches.isdisjoint(_REUSING_REGISTERS)

    def draw(
        self, wanted: BlockType, depth: int, under: str = "", but: Collection[str] = ()
    ) -> Operand:
        """`under` is the function that the result is an argument of. It ends in none of `but`."""
        if not under and self._may_normalise():
            depth *= not self._keeps_broadcast_alone(wanted)
            drawn = self._normalised(self._draw(wanted, depth, under, self.only_stored()), wanted)
        else:
            drawn = self._draw(wanted, depth, under, but)
        if self._draft.may("same-dtype-cast") and not FORMATS[wanted.dtype].limits:
            return replace(drawn, expr=m.Op("typecast", (drawn.expr,), dtype=wanted.dtype))
        return drawn

    def only_stored(self) -> tuple[str, ...]:
        """The functions whose results are not to be operands."""
        return (*REDUCTIONS, "transpose") * ("unstored-buffer-result" in self._policy.barred)

    def _keeps_broadcast_alone(self, wanted: BlockType) -> bool:
        return wanted.tiles > 1 and self._draft.avoids("unscheduled-broadcast")

    def around(self, operand: Operand, wanted: BlockType) -> Operand:
        """An expression that uses the operand twice."""
        if self._may_normalise() and not self._keeps_broadcast_alone(wanted):
            return self._normalised(operand, wanted)
        unary = [name for name in UNARY if f"op:{name}" in self._policy]
        unary, sides = unary or self._allowed(_SMALL_UNARY), []
        for _ in range(2):
            if unary and self._chance(Odds.use):
                sides.append(self._unary(self._choices.pick(unary), operand, wanted.dtype))
            elif self._chance(Odds.use):
                sides.append(self._linked(operand, self._leaf(wanted, None)))
            else:
                sides.append(operand)
        return self._linked(*sides)

    def rescaled_sum(self, wanted: BlockType) -> Operand:
        """`scale * old + a @ b`, as in flash attention."""
        scale = self._leaf(wanted, None)
        scaled = op("*", scale.expr, self._leaf(wanted, scale).expr)
        product = self._matmul("matmul", wanted, 0)
        return Operand(op("+", *self._choices.shuffled([scaled, product.expr])), product.size)

    def product(self, wanted: BlockType, function: str = "matmul", depth: int = 0) -> Operand:
        """A matmul, which may be fused with a sum."""
        if not self._draft.may("fused-matmul"):
            return self._matmul(function, wanted, depth)
        product, addend = self._matmul(function, wanted, 0), self._leaf(wanted, None)
        left, right = self._choices.shuffled([product, addend])
        return Operand(op("+", left.expr, right.expr), product.size + addend.size)

    def _allowed(self, functions: tuple[str, ...]) -> list[str]:
        return [name for name in functions if f"op:{name}" not in self._policy.barred]

    def _linked(self, left: Operand, right: Operand) -> Operand:
        if not (links := self._allowed(_SMALL_BINARY)):
            return left
        return Operand(self._call(self._choices.pick(links), left, right), left.size + right.size)

    def _may_normalise(self) -> bool:
        needed = ("broadcast", *REDUCTIONS)
        fits = not self._accumulating and len(self._allowed(needed)) == len(needed)
        return fits and self._draft.may("broadcast-of-reduction")

    def _normalised(self, operand: Operand, wanted: BlockType) -> Operand:
        """As in `x - broadcast(reduce_max(x))`."""
        dims = self._either_sign(self._choices.pick(((0,), (1,), (1,), (0, 1))))
        reduced = m.Op(self._choices.pick(REDUCTIONS), (operand.expr,), dims)
        spread = Operand(m.Op("broadcast", (reduced,), dims, wanted.shape), 40)
        if self._chance(Odds.second_reduction) and not self._keeps_broadcast_alone(wanted):
            operand = self._normalised(operand, wanted)
        return self._linked(spread, operand)

    def nested(self, wanted: BlockType, operands: int) -> Operand:
        """`f(a) + (g(b) + ...)`, in which each operand holds a register until the last is there."""
        if not (unary := self._allowed(_SMALL_UNARY)):
            return self._leaf(wanted, None)
        parts = []
        for _ in range(operands):
            leaf = self._leaf(wanted, None)
            for _ in range(self._choices.integer(1, 2)):
                leaf = replace(leaf, expr=op(self._choices.pick(unary), leaf.expr))
            parts.append(leaf)
        return reduce(lambda result, part: self._linked(part, result), parts)

    def _draw(self, wanted: BlockType, depth: int, under: str, but: Collection[str]) -> Operand:
        depth = max(depth, 2) if self._branching and not under else depth
        function = self._function(wanted, under, but) if depth > 0 else ""
        if depth > CHAIN_DEPTH:
            links = [name for name in BINARY if f"op:{name}" in self._policy]
            function = self._choices.pick(links) if links else function
        if not function:
            return self._leaf(wanted, None)
        if function in MATMULS and not under:
            return self.product(wanted, function, depth)
        if function in BINARY:
            return self._binary(function, wanted, depth)
        if function in MATMULS:
            return self._matmul(function, wanted, depth)
        if function in _STRUCTURAL:
            return self._rearranged(function, wanted, depth)
        if function == "fill":
            value = self._draft.number(wanted.dtype, (1.0, -2.0, 0.0, 0.5, 3))
            explicit = wanted.dtype != DEFAULT_DTYPE or self._chance(Odds.explicit_dtype)
            dtype = wanted.dtype if explicit else ""
            return Operand(m.Op(function, (value,), shape=wanted.shape, dtype=dtype))
        if function == "typecast":
            depth = (depth - 1) * ("fused-typecast" in self._policy)
            other = BlockType(wanted.shape, another_dtype(wanted.dtype))
            operand = self.draw(other, depth, function)
            return replace(operand, expr=m.Op(function, (operand.expr,), dtype=wanted.dtype))
        return self._unary(function, self.draw(wanted, depth - 1, function), wanted.dtype)

    def _rearranged(self, function: str, wanted: BlockType, depth: int) -> Operand:
        """A transpose, a broadcast or a reduction."""
        pick, shape, reduces = self._choices.pick, wanted.shape, function in REDUCTIONS
        if function == "transpose":
            operand = self._argument(wanted, shape[::-1], depth, function)
            return replace(operand, expr=op(function, operand.expr))
        dims = pick([d for d in _DIMS if not reduces or all(shape[axis] == 1 for axis in d)])
        before = list(shape)
        for dim in dims:
            before[dim] = self._choices.integer(1, 4) if reduces else 1
        operand = self._argument(wanted, tuple(before), depth, function)
        stated = shape if not reduces or self._draft.may("reduction-shape") else ()
        expr = m.Op(function, (operand.expr,), self._either_sign(dims), stated)
        return Operand(expr, 40 if function == "reduce_sum" else operand.size)

    def _matmul(self, function: str, wanted: BlockType, depth: int) -> Operand:
        rows, columns = wanted.shape
        self._matmuls += 1
        inner = self._choices.pick((1, 1, 2, 2, 3, 4, min(columns, 5)))
        inner = rows if rows == columns and "large-square-matmul" in self._policy else inner
        if function != "matmul" and "wide-transposed-matmul" not in self._policy:
            inner = inner if columns == 1 else 1
        other = (inner, columns) if function == "matmul" else (columns, inner)
        left, right = (self._argument(wanted, s, depth, function) for s in ((rows, inner), other))
        return Operand(self._call(function, left, right), 40 * inner)

    def _function(self, wanted: BlockType, under: str, but: Collection[str]) -> str:
        policy = self._policy
        casts = "mixed-dtypes" in policy and (not under or "fused-typecast" in policy)
        leaf = Weights.outer_leaf if self._branching or not under else Weights.inner_leaf
        barred = [*but] if 1 in wanted.shape else [*but, *REDUCTIONS]
        barred += ["typecast"] * (not casts)
        if under and under not in _STRUCTURAL:
            if "unstored-buffer-result" not in policy:
                barred += (*REDUCTIONS, "transpose")
            if "fused-matmul" not in policy:
                barred += MATMULS
        if self._accumulating and "rearrangement-in-accumulation-loop" not in policy:
            barred += ("transpose", "broadcast")
        if self._accumulating and "hidden-buffer-in-accumulation-loop" not in policy:
            barred += (*REDUCTIONS, *(MATMULS if under else ()))
        if self._matmuls and "two-matmuls-in-one-store" not in policy:
            barred += MATMULS
        allowed = {name: weight for name, weight in policy.functions.items() if name not in barred}
        return self._choices.weighted({"": leaf, **allowed})

    def _argument(self, result: BlockType, shape: m.Shape, depth: int, under: str) -> Operand:
        """These functions read from a buffer, so a computed argument needs a hidden one."""
        computed = self._draft.may("hidden-buffer")
        return self.draw(BlockType(shape, result.dtype), min(depth, 1) * computed, under)

    def _either_sign(self, dims: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(dim - 2 for dim in dims) if self._chance(Odds.negative_dims) else dims

    def _call(self, function: str, left: Operand, right: Operand) -> m.Expr:
        by_name = function not in _SPELLING or (
            function != "matmul" and self._chance(Odds.call_by_name)
        )
        if function in ("eq", "ne", "gt", "lt"):
            by_name = "comparison-operator-on-blocks" not in self._policy
        return op(function if by_name else _SPELLING[function], left.expr, right.expr)

    def _binary(self, function: str, wanted: BlockType, depth: int) -> Operand:
        left = self.draw(wanted, depth - 1, function)
        plain_addend = self._matmuls and "matmul-added-to-computed-value" not in self._policy
        odds = Odds.branching_leaf if self._branching else Odds.leaf
        if function == "div" or plain_addend or self._chance(odds):
            arithmetic = function in ("add", "sub", "mul")
            right = self._leaf(wanted, left if arithmetic else None)
        else:
            right = self.draw(wanted, 1 if depth > CHAIN_DEPTH else depth - 1, function)
        if function != "div" and self._chance(Odds.swapped_operands):
            left, right = right, left
        if function == "mul" and left.size * right.size > _LARGEST_PRODUCT:
            function = "sub"
        sizes = {"add": left.size + right.size, "mul": left.size * right.size}
        size = sizes.get("add" if function == "sub" else function, max(left.size, right.size))
        return Operand(self._call(function, left, right), size)

    def _exp_options(self) -> tuple[tuple[str, bool | int | float], ...]:
        approximate = self._chance(Odds.approximate_exp)
        scale = self._choices.pick(Menus.exp_scales)
        options = [
            ("approx", approximate, approximate),
            ("scale", scale, not approximate or self._chance(Odds.use)),
            ("skip_clamp_check", True, self._chance(Odds.rare_exp_option)),
            ("iterations", 8, self._chance(Odds.rare_exp_option)),
        ]
        return tuple((name, value) for name, value, is_given in options if is_given)

    def _unary(self, function: str, operand: Operand, dtype: str) -> Operand:
        expr, size = operand.expr, operand.size
        if function == "scale":
            factor = self._draft.number(dtype, (2.0, -1.0, 0.5, 3, -0.25))
            first = self._chance(Odds.factor_first)
            scaled = op("*", factor, expr) if first else op("*", expr, factor)
            return Operand(scaled, size * max(abs(factor.value), 1))
        if function == "square" and size * size > _LARGEST_PRODUCT:
            function = "abs"
        # Elements outside a function's domain are not compared, so keep most of them inside.
        if function in ("log", "sqrt", "rsqrt") and self._chance(Odds.kept_in_domain):
            expr = op("abs", expr)
        fractional = function in ("floor", "ceil", "trunc", "frac", "asin", "acos")
        if fractional and self._allowed(("scale",)) and self._chance(Odds.kept_in_domain):
            expr = op("*", expr, m.Const(0.25))
        if function == "exp" and self._draft.may("exp-options"):
            return Operand(m.Op(function, (expr,), options=self._exp_options()), 30)
        grows = {"square": size * size, "exp": 30, "expm1": 30, "exp2": 10}
        return Operand(op(function, expr), grows.get(function, size))
