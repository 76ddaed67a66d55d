"""Questions about a thread's syntax tree."""

import ast


def nested(node, around=()):
    """Every node in source order, with those that enclose it, outermost first."""
    yield node, around
    for child in ast.iter_child_nodes(node):
        yield from nested(child, (*around, node))


def depth(around, kind):
    return sum(isinstance(node, kind) for node in around)


def names(node):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def bodies(tree):
    """Each list of statements."""
    arms = (getattr(node, arm, None) for node in ast.walk(tree) for arm in ("body", "orelse"))
    return [arm for arm in arms if isinstance(arm, list)]


def bound(statement):
    """The `x` of `x = ...` or `x += ...`."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
            return name
    return None


def receiver(node, method):
    """The `x` of `x.method(...)`, whether that is an expression, a statement or assigned."""
    match node.value if isinstance(node, ast.Expr | ast.Assign) else node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=called)) if called == method:
            return name
    return None


def receivers(tree, method):
    """Each call of a method, in source order, with the name that it is called on."""
    calls = (node for node, _ in nested(tree) if isinstance(node, ast.Call))
    return [(call, name) for call in calls if (name := receiver(call, method))]


def range_loops(tree):
    """Each loop, the arguments of its `range`, and what encloses it."""
    return [
        (node, node.iter.args, around)
        for node, around in nested(tree)
        if isinstance(node, ast.For) and isinstance(node.iter, ast.Call)
    ]


def names_from_node(tree):
    """The names whose value depends on the node's coordinates."""
    found = set()
    for node, _ in nested(tree):
        if isinstance(node, ast.Assign) and (receiver(node, "node") or names(node.value) & found):
            found |= names(node.targets[0])
    return found


def guarded_waits_popped_in_both_arms(tree):
    """Each `b = buffer.wait()` under an `if`, where both arms of a further `if` in it pop `b`."""

    def pops(arm, block):
        return any(receiver(statement, "pop") == block for statement in arm)

    for guard in (node for node in ast.walk(tree) if isinstance(node, ast.If)):
        for position, wait in enumerate(guard.body):
            if not (isinstance(wait, ast.Assign) and receiver(wait, "wait")):
                continue
            block = ast.unparse(wait.targets[0])
            for later in guard.body[position + 1 :]:
                if isinstance(later, ast.Assign) and block in names(later.targets[0]):
                    break
                if (
                    isinstance(later, ast.If)
                    and pops(later.body, block)
                    and pops(later.orelse, block)
                ):
                    yield wait.value
                    break
