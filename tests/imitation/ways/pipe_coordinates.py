"""`x, y = pipe.dst` in a sender's callback, and `x, y = pipe.src` in a receiver's."""

import ast

from ways import is_wrong

WRONG = ("coordinates-swapped",)


def install():
    from ttl._src.ttl_ast import TTLGenericCompiler
    from ttl.dialects import arith
    from ttl.ir import IndexType

    assign = TTLGenericCompiler.visit_Assign

    def assign_or_ask(self, node):
        match node:
            case ast.Assign(
                [ast.Tuple(names)], ast.Attribute(ast.Name(pipe), "src" | "dst" as end)
            ):
                key = f"__{pipe}_identity"
                values = getattr(self._var_exists(key)[key], end)
                values = values[::-1] if is_wrong("coordinates-swapped") else values
                for name, value in zip(names, values, strict=True):
                    self._set_var(name.id, arith.constant(IndexType.get(self.ctx), value))
                return None
        return assign(self, node)

    TTLGenericCompiler.visit_Assign = assign_or_ask
