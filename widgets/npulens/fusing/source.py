"""Finds the expression behind a traced op or operand, in the function that is to be rewritten."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType, SimpleNamespace
from typing import Any, TypeVar

import executing
from torch.utils._pytree import tree_leaves

from npulens.fusing.blocks import RefusedError
from npulens.fusing.bytecode.recovery import nested_in, recovered_node
from npulens.fusing.trace import Call, Op, Place, Value

Node = TypeVar("Node", bound=ast.AST)
SPREAD = "Its statements are spread over branches, or do other work as well."
_NOT_NAMED = "An argument of it cannot be named in the function that holds it."
_PURE_METHODS = frozenset(
    [
        "float",
        "to",
        "type_as",
        "view",
        "reshape",
        "unsqueeze",
        "squeeze",
        "expand",
        "expand_as",
        "contiguous",
        "size",
        "cos",
        "sin",
        "flatten",
        "transpose",
        "repeat",
        "repeat_interleave",
        "item",
        "sqrt",
        "finfo",
        "bool",
    ]
)


def _frame(call: Call, place: Place) -> Any:
    return SimpleNamespace(**place._asdict(), f_globals=call.scope)


def defining_call(call: Call) -> Call:
    """The outermost running function whose source holds this one's."""
    holders = (c for c in call.lineage() if any(code is call.code for code in nested_in(c.code)))
    return list(holders)[-1]


def node_at(call: Call, place: Place) -> ast.AST:
    found = executing.Source.executing(_frame(call, place))
    if found.node is not None:
        return found.node
    if found.source.tree is None or not found.source.text:
        code = defining_call(call).code
        if node := recovered_node(code, place.f_code, place.f_lasti):
            return node
        raise RefusedError(
            f"`{code.co_name}` has no source file, and its source could not be recovered. "
            "Define the model in a file or a notebook cell."
        )
    # Before Python 3.11, these instructions have no node of their own.
    statements = [s for s in found.statements if isinstance(s, ast.AugAssign)]
    if len(statements) == 1:
        return statements[0]
    raise RefusedError("Its source file has changed since it was imported. Import it again.")


def line_at(call: Call, place: Place) -> int | None:
    """Source that was recovered has lines of its own."""
    if executing.Source.for_frame(_frame(call, place)).text:
        return place.f_lineno
    node = recovered_node(defining_call(call).code, place.f_code, place.f_lasti)
    return getattr(node, "lineno", None)


def parents(node: ast.AST) -> Iterator[ast.AST]:
    while hasattr(node, "parent"):
        node = node.parent
        yield node


def parent_of(node: ast.AST) -> ast.AST:
    return next(parents(node))


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    return node is outer or outer in parents(node)


def statement_of(node: ast.AST) -> ast.stmt:
    return next(n for n in (node, *parents(node)) if isinstance(n, ast.stmt))


def function_of(node: ast.AST) -> ast.FunctionDef | ast.Lambda:
    return next(n for n in parents(node) if isinstance(n, ast.FunctionDef | ast.Lambda))


def qualified_name(function: ast.FunctionDef) -> str:
    outer = [n.name for n in parents(function) if isinstance(n, ast.ClassDef | ast.FunctionDef)]
    return ".".join([*reversed(outer), function.name])


def names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    found = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
    if context is ast.Load:
        changed = (n.target for n in ast.walk(node) if isinstance(n, ast.AugAssign))
        found |= {target.id for target in changed if isinstance(target, ast.Name)}
    return found


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(variables: list[str], value: ast.expr) -> ast.Assign:
    targets: list[ast.expr] = [ast.Name(variable, ast.Store()) for variable in variables]
    return ast.Assign([ast.Tuple(targets) if targets[1:] else targets[0]], value, lineno=0)


def substituted(node: Node, by_name: Mapping[str, ast.expr]) -> Node:
    """With these names replaced. What holds none of them stays the very same node."""
    if isinstance(node, ast.Name) and node.id in by_name:
        return by_name[node.id]  # type: ignore[return-value]
    if names(node, ast.Load).isdisjoint(by_name):
        return node

    def visit(child: Any) -> Any:
        if isinstance(child, list):
            return [visit(each) for each in child]
        return substituted(child, by_name) if isinstance(child, ast.AST) else child

    return type(node)(**{key: visit(child) for key, child in ast.iter_fields(node)})


def is_dotted(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and is_dotted(node.value))


def is_pure(node: ast.AST) -> bool:
    """Whether it may be evaluated later, or twice."""
    return all(
        isinstance(n.func, ast.Attribute) and n.func.attr in _PURE_METHODS
        for n in ast.walk(node)
        if isinstance(n, ast.Call)
    ) and not any(isinstance(n, ast.NamedExpr | ast.Yield) for n in ast.walk(node))


def operand(op: Op, key: int | str) -> ast.expr:
    """The expression that gave the op this argument, in the op's own function."""
    node = node_at(op.call, op.place)
    if isinstance(node, ast.Call):
        return _argument(op, node, key)
    sides: list[ast.expr] = []
    if isinstance(node, ast.BinOp):
        sides = [node.left, node.right][:: -1 if _is_reflected(op, node) else 1]
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        sides = [load(node.target.id), node.value]
    elif isinstance(node, ast.UnaryOp):
        sides = [node.operand]
    elif isinstance(node, ast.Subscript):
        sides = [node.value, node.slice]
    elif isinstance(node, ast.Attribute):
        sides = [node.value]
    if isinstance(key, int) and key < len(sides):
        return sides[key]
    raise RefusedError(_NOT_NAMED)


def _is_reflected(op: Op, node: ast.BinOp) -> bool:
    """Python turns `2 * x` into `x.mul(2)`."""
    if getattr(op.function, "__name__", "").startswith("__r"):
        return True
    if all(isinstance(arg, Value) for arg in op.args) or op.name not in ("add", "mul"):
        return False
    producer = op.inputs[0].producer
    is_here = producer is not None and op.call in producer.call.lineage()
    made_at = node_at(op.call, producer.place_in(op.call)) if producer and is_here else None
    for is_reflected, side, other in (
        (False, node.left, node.right),
        (True, node.right, node.left),
    ):
        is_named = isinstance(side, ast.Name) and side.id in op.first_names
        if is_named or side is made_at or isinstance(other, ast.Constant):
            return is_reflected
    raise RefusedError(_NOT_NAMED)


def _argument(op: Op, node: ast.Call, key: int | str) -> ast.expr:
    given = list(node.args)
    is_method = getattr(op.function, "__qualname__", "").startswith(("Tensor", "_TensorBase"))
    if op.is_from_einops:
        key = 0 if op.name != "einsum" or not isinstance(key, int) else key - 1
    elif is_method and isinstance(node.func, ast.Attribute):
        given = [node.func.value, *given] * (
            ast.unparse(node.func.value) != "torch.Tensor"
        ) or given
    by_keyword = {keyword.arg: keyword.value for keyword in node.keywords}
    position, name = (key, None) if isinstance(key, int) else (None, key)
    if inspect.isfunction(op.function) and not op.is_from_einops:
        # torch's Python functions pass on their arguments in an order of their own.
        parameters = inspect.signature(op.function).parameters
        if op.name != "einsum":
            name = name or list(parameters)[position or 0]
            position = list(parameters).index(name) if name in parameters else None
    if name in by_keyword:
        return by_keyword[name]
    if position is not None and not any(isinstance(a, ast.Starred) for a in given[: position + 1]):
        if position < len(given):
            return given[position]
        if name and None not in by_keyword and inspect.isfunction(op.function):
            default = inspect.signature(op.function).parameters[name].default
            if isinstance(default, int | float | str) and default == op.kwargs.get(name):
                return ast.Constant(default)
    raise RefusedError(_NOT_NAMED)


def operands(op: Op, value: Value) -> Iterator[ast.expr]:
    """Each expression that gave the op this tensor."""
    for key, argument in op.arguments():
        if argument is value:
            yield operand(op, key)
        elif isinstance(argument, list | tuple) and any(v is value for v in tree_leaves(argument)):
            listed = operand(op, key)
            if isinstance(listed, ast.List | ast.Tuple) and len(listed.elts) == len(argument):
                yield from (e for e, v in zip(listed.elts, argument, strict=True) if v is value)


def lifted(expression: ast.expr, at: ast.AST, call: Call, host: Call) -> tuple[ast.expr, ast.AST]:
    """An expression that stands at a node of `call`, as `host` would write it, and where."""
    while call is not host:
        if call.parent is None or call.place_in_parent is None:
            raise RefusedError(_NOT_NAMED)
        site = node_at(call.parent, call.place_in_parent)
        function = function_of(at)
        expression = _in_parameters(expression, function, at)
        arguments = passed_arguments(call, function, site)
        used = names(expression, ast.Load)
        for name in used - arguments.keys():
            is_shadowed = name in local_names(call.parent.code) | local_names(call.code)
            if is_shadowed or call.scope.get(name) is not call.parent.scope.get(name):
                raise RefusedError(_NOT_NAMED)
        is_composed = not isinstance(expression, ast.Name)
        expression = substituted(expression, arguments)
        if is_composed and not is_pure(expression):
            raise RefusedError(_NOT_NAMED)
        at, call = site, call.parent
    return expression, at


@lru_cache(256)
def local_names(code: CodeType) -> frozenset[str]:
    return frozenset((*code.co_varnames, *code.co_freevars, *code.co_cellvars))


def _in_parameters(expression: ast.expr, function: ast.AST, at: ast.AST) -> ast.expr:
    """With local variables replaced by what was assigned to them."""
    if not isinstance(function, ast.FunctionDef):
        return expression
    index = next(i for i, statement in enumerate(function.body) if is_within(at, statement))
    enclosing = function.body[index]
    if enclosing is not statement_of(at):
        earlier = [
            n for n in ast.walk(enclosing) if isinstance(n, ast.Assign | ast.AugAssign | ast.For)
        ]
        earlier = [n for n in earlier if n.lineno < statement_of(at).lineno]
        if any(names(n, ast.Store) & names(expression, ast.Load) for n in earlier):
            raise RefusedError(_NOT_NAMED)
    for statement in reversed(function.body[:index]):
        if stored := names(statement, ast.Store) & names(expression, ast.Load):
            assigned = {t.id: v for t, v in assignments(statement) if isinstance(t, ast.Name)}
            if not stored <= assigned.keys():
                raise RefusedError(_NOT_NAMED)
            expression = substituted(expression, assigned)
    return expression


def assignments(statement: ast.stmt) -> list[tuple[ast.expr, ast.expr]]:
    """Targets and their values. `a, b = x, y` has two."""
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return [(statement.target, statement.value)]
    if not isinstance(statement, ast.Assign) or len(statement.targets) != 1:
        return []
    target, value = statement.targets[0], statement.value
    if not (isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)) or any(
        isinstance(each, ast.Starred) for each in (*target.elts, *value.elts)
    ):
        return [(target, value)]
    return list(zip(target.elts, value.elts, strict=True))


def changed_name(statement: ast.stmt) -> str:
    """The variable in `x *= y`, `x.mul_(y).add_(z)` or `x[i] = y`."""
    node: ast.AST | None = None
    if isinstance(statement, ast.AugAssign):
        node = statement.target
    elif isinstance(statement, ast.Expr):
        node = statement.value
        while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func.value if node.func.attr.endswith("_") else None
    elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript):
        node = statement.targets[0].value
    if not isinstance(node, ast.Name):
        raise RefusedError(SPREAD)
    return node.id


def passed_arguments(
    call: Call, function: ast.FunctionDef | ast.Lambda, site: ast.AST
) -> dict[str, ast.expr]:
    if not isinstance(site, ast.Call) or call.through == "checkpoint":
        raise RefusedError(_NOT_NAMED)
    given = list(site.args)
    if call.receiver is not None:
        if call.through == "module" or call.code.co_name == "__call__":
            given.insert(0, site.func)
        elif isinstance(site.func, ast.Attribute):
            owner = site.func.value
            own = next((argument.arg for argument in function_of(site).args.args), "self")
            own = own if call.parent and call.parent.receiver is call.receiver else "self"
            if ast.unparse(owner) == "super()":
                given.insert(0, load(own))
            elif not (given and ast.unparse(given[0]) == own):
                given.insert(0, owner)
    is_starred = any(isinstance(a, ast.Starred) for a in given)
    given = given[: next((i for i, a in enumerate(given) if isinstance(a, ast.Starred)), None)]
    signature = function.args
    ordered = [a.arg for a in (*signature.posonlyargs, *signature.args)]
    defaults = {
        **dict(zip(reversed(ordered), reversed(signature.defaults), strict=False)),
        **{a.arg: d for a, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d},
    }
    is_plain = not is_starred and all(keyword.arg for keyword in site.keywords)
    found: dict[str, ast.expr] = {
        name: default
        for name, default in defaults.items()
        if is_plain and not names(default, ast.Load)
    }
    found |= dict(zip(ordered, given, strict=False))
    return found | {keyword.arg: keyword.value for keyword in site.keywords if keyword.arg}
