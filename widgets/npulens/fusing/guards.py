"""Where other inputs could change a block's result, it is checked as it runs, or refused."""

import ast
import re

from npulens.fusing.blocks import CASTS, RESHAPES, Block, RefusedError
from npulens.fusing.edits import Edit
from npulens.fusing.liveness import is_read_after
from npulens.fusing.source import (
    assignments,
    function_of,
    is_pure,
    is_within,
    names,
    node_at,
    parent_of,
    statement_of,
)
from npulens.fusing.trace import Op, Value

_AXIS_POSITIONS = {
    **dict.fromkeys(("mean", "sum", "narrow", "gather", "log_softmax", "logsumexp"), 1),
    **dict.fromkeys(("chunk", "split", "tensor_split"), 2),
    **dict.fromkeys(("norm", "linalg_norm", "linalg_vector_norm"), 2),
}
_VIEWS = RESHAPES | {"getitem", "chunk", "split", "tensor_split", "narrow", "unbind", "select"}
_VIEWS |= {"transpose", "permute", "expand", "detach", "dropout"}


def with_shape_check(block: Block) -> str:
    """The block's code, which checks `x` if the model's own is right for only some shapes."""
    x = next((value for value, name in block.inputs.items() if name == "x"), None)
    # The shapes in rotary follow the heads, and a loss by `nll_loss` has its classes on axis 1.
    if x is None or "rotary" in block.rule or block.ops[-1].name == "nll_loss":
        return block.code
    source = " ".join(ast.unparse(function_of(node_at(op.call, op.place))) for op in block.ops)
    checks = ""
    if any(map(_counts_from_the_front, block.ops)) and not re.search(r"\.(ndim|dim\()", source):
        checks += f", rank={len(x.shape)}"
    is_summed = "norm" in block.rule and all(op.name != "mean" for op in block.ops)
    is_sized = "weight" in block.inputs.values() or re.search(r"\.(shape|size\()", source)
    if is_summed and not is_sized:
        checks += f", width={x.shape[-1]}"
    return (
        re.sub(r"\bx\b", f"npu_checked(x{checks})", block.code, count=1) if checks else block.code
    )


def _counts_from_the_front(op: Op) -> bool:
    if op.name == "getitem":
        index = op.args[1]
        return isinstance(index, tuple) and index[:1] == (slice(None),)
    if op.name not in _AXIS_POSITIONS:
        return False
    axes = op.argument(_AXIS_POSITIONS[op.name], "dim", "axis", default=-1)
    axes = axes if isinstance(axes, list | tuple) else [axes]
    return any(isinstance(axis, int) and axis >= 0 for axis in axes)


def check_overwritten(edit: Edit, inputs: dict[str, ast.expr]) -> None:
    """A fused call leaves its inputs as they are. Nothing may see that the block did not."""
    block = edit.block
    for op in (op for op in block.ops if op.is_in_place and op.inputs):
        chain = _sharing_memory(op.inputs[0])
        name = next((block.inputs[value] for value in chain if value in block.inputs), None)
        if name is None:
            continue
        maker = chain[-1].producer
        is_own = maker is not None and block.host in maker.call.lineage()
        if not is_own or _is_seen_elsewhere(edit, inputs[name]):
            raise RefusedError(
                f"It changes `{ast.unparse(inputs[name])}` in place, which other code can see."
            )


def _sharing_memory(value: Value) -> list[Value]:
    """The value, and those that it is a view of."""
    chain = [value]
    while (op := chain[-1].producer) and op.inputs:
        is_idle_cast = op.name in CASTS and op.inputs[0].dtype == chain[-1].dtype
        if not (op.name in _VIEWS or op.is_in_place or is_idle_cast):
            break
        chain.append(op.inputs[0])
    return chain


def _is_seen_elsewhere(edit: Edit, expression: ast.expr) -> bool:
    if not is_pure(expression):
        return False  # It is the result of a call, and has no name.
    last, own = statement_of(edit.node), names(expression, ast.Load)
    rest = (n for n in ast.walk(last) if isinstance(n, ast.Name) and not is_within(n, edit.node))
    beside = {name.id for name in rest if isinstance(name.ctx, ast.Load)}
    # What the block ends by changing in place is given the fused call's result.
    result = edit.replaced.get(last)
    seen = aliases(function_of(last), own) - (names(result, ast.Store) if result else set())
    return any(name in beside or is_read_after(last, name) for name in seen)


def aliases(function: ast.AST, variables: set[str]) -> set[str]:
    """These variables, and those that may hold the same tensors or views of them."""
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    pairs = [pair for statement in statements for pair in assignments(statement)]
    links = [
        {_viewed(value), *names(target, ast.Store)} for target, value in pairs if _viewed(value)
    ]
    found = set(variables)
    for _ in links:
        found = found.union(*(link for link in links if link & found))
    return found


def _viewed(node: ast.expr) -> str:
    """The variable in `x`, `x[0]` or `x.view(-1)`."""
    match node:
        case ast.Name(name):
            return name
        case ast.Subscript(value):
            return _viewed(value)
        case ast.Call(ast.Attribute(value, method)) if method in _VIEWS - {"dropout"}:
            return "" if ast.unparse(value) == "torch" else _viewed(value)
    return ""


def check_dropped_weights(block: Block) -> None:
    """The fused call keeps its dropout to itself, so no second product can share it."""
    host = block.ops[-1].call
    last = statement_of(node_at(host, block.ops[-1].place))
    ops = (op for op in block.ops if op.name == "dropout" and host in op.call.lineage())
    drops = (statement_of(node_at(host, op.place_in(host))) for op in ops)
    weights = {name for drop in drops if drop is not last for name in names(drop, ast.Store)}
    weights = {name for name in weights if is_read_after(last, name)}
    uses = (n for n in ast.walk(function_of(last)) if isinstance(n, ast.Name) and n.id in weights)
    for use in uses:
        if use.lineno > last.lineno and not is_within(use, last) and _is_product(parent_of(use)):
            raise RefusedError(
                f"Line {use.lineno} uses `{use.id}` again, and needs the same dropout."
            )


def _is_product(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.Attribute(attr="matmul" | "bmm"):
            return True
        case ast.Call(function, arguments):
            name = ast.unparse(function).rpartition(".")[2]
            return name in ("matmul", "bmm") or (name == "einsum" and len(arguments) > 2)
    return False
