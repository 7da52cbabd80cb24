"""Attention: a softmax between two products of matrices, or torch's own call."""

from collections.abc import Iterator
from math import prod

from npulens.fusing.blocks import CASTS, Argument, Block, Candidate, CastTarget, made_by
from npulens.fusing.trace import Op, Value

_PRODUCTS = frozenset({"matmul", "bmm", "mm", "einsum", "baddbmm"})
# More than can be fused, so that the report can name what is in the way.
_BETWEEN = CASTS | frozenset(
    [
        "mul",
        "div",
        "add",
        "sub",
        "masked_fill",
        "where",
        "view",
        "reshape",
        "contiguous",
        "clone",
        "dropout",
        "max",
        "maximum",
        "amax",
        "clamp",
        "clamp_min",
        "nan_to_num",
        "detach",
        "tanh",
        "cat",
        "getitem",
        "setitem",
        "permute",
        "transpose",
        "flatten",
        "unflatten",
        "sigmoid",
        "pad",
    ]
)
_DOUBT = "It differs from softmax(scale · q · kᵀ + mask) · v."


def find_attention(op: Op) -> Iterator[Candidate]:
    if op.name == "scaled_dot_product_attention":
        inputs = dict.fromkeys(op.inputs, "mask") | dict.fromkeys(op.inputs[:3], "x")
        codes = ("npu_sdpa", "npu_folded_sdpa")
        blocks = [Block("attention", code, op.outputs[0], inputs, edit="callee") for code in codes]
        yield Candidate("attention", op, blocks, _DOUBT)
    elif op.name == "multi_head_attention_forward":
        yield Candidate("attention", op, [], "It is inside torch's own `MultiheadAttention`.")
    elif (scores := _softmax_input(op)) and len(scores.shape) > 1:
        first, last = _first_product(scores, op.outputs[0], 12), _last_product(op.outputs[0], 8)
        if first and last:
            yield Candidate("attention", op, _blocks(first, last), _DOUBT)


def _softmax_input(op: Op) -> Value | None:
    if op.name == "softmax":
        return op.inputs[0]
    exp, total = made_by(op.inputs[0], "exp"), made_by(op.inputs[-1], "sum")
    return exp.inputs[0] if op.name == "div" and exp and total else None


def _first_product(value: Value, weights: Value, depth: int) -> Op | None:
    op = value.producer
    if op is None or not depth or 2 * prod(value.shape) < prod(weights.shape):
        return None
    if op.name in _PRODUCTS:
        return (
            op
            if (len(op.inputs) > 1 and all(v.producer for v in op.inputs[-2:]))
            or len(value.shape) > 2
            else None
        )
    found = (_first_product(each, weights, depth - 1) for each in op.inputs if op.name in _BETWEEN)
    return next(filter(None, found), None)


def _last_product(value: Value, depth: int) -> Op | None:
    for op in value.users if depth else ():
        if op.name in _PRODUCTS:
            return op
        if op.name in _BETWEEN and op.outputs and (last := _last_product(op.outputs[0], depth - 1)):
            return last
    return None


def _usual_form(first: Op, last: Op) -> Iterator[Block]:
    """Scores that go straight from one product to the other, by steps that one call can state."""
    if not {first.name, last.name} <= {"matmul", "bmm"} or len(first.args + last.args) != 4:
        return
    inputs = dict(zip((*first.inputs, last.inputs[1]), "qkv", strict=True))
    scale, options, op = 1.0, "", first
    settings: dict[str, Argument | CastTarget] = {}
    while len((scores := op.outputs[0]).users) == 1 and (op := scores.users[0]) is not last:
        others = [argument for argument in op.args if argument is not scores]
        kinds = op.name, *(type(other) for other in others), *op.kwargs
        if kinds in (("mul", float), ("mul", int), ("div", float), ("div", int)) and others[0]:
            scale *= others[0] if op.name == "mul" else 1 / others[0]
        elif kinds == ("add", Value) and not options:
            inputs[others[0]], options = "mask", ", mask=mask"
        elif kinds == ("masked_fill", Value, float) and not settings:
            inputs[others[0]], settings["value"] = "hidden", Argument(op, 2)
            options += ", fill=(hidden, value)"
        elif op.name == "softmax":
            if op.argument(1, "dim") not in (-1, len(scores.shape) - 1):
                return
        elif op.name not in CASTS | {"dropout"}:
            return
    if op is last and last.inputs[0] is scores and set("qkv") <= set(inputs.values()):
        for function in ("npu_attention", "npu_folded_attention"):
            code = f"{function}(q, k, v, {scale!r}{options})"
            yield Block("attention", code, last.outputs[0], inputs, settings, edit="attention")


def _blocks(first: Op, last: Op) -> Iterator[Block]:
    yield from _usual_form(first, last)
    inside, waiting = {first}, [first]
    while waiting:
        for user in (user for value in waiting.pop().outputs for user in value.users):
            if user not in inside and user.index <= last.index:
                inside.add(user)
                waiting.append(user)
    outside = [value for op in inside for value in op.inputs if value.producer not in inside]
    values = [value for value in last.inputs if value.producer not in inside]
    inputs = dict.fromkeys(outside, "mask") | dict.fromkeys([*first.inputs[-2:], *values], "x")
    yield Block(
        "attention",
        "npu_deferred",
        last.outputs[0],
        inputs | {first.inputs[-2]: "operand"},
        edit="operand",
    )
