"""Attention: a softmax between two products of matrices, or torch's own call."""

from collections.abc import Iterator
from math import prod

from npulens.fusing.blocks import CASTS, Block, Candidate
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
        block = Block("attention", "npu_sdpa", op.outputs[0], inputs, edit="callee")
        yield Candidate("attention", op, [block], _DOUBT)
    elif op.name == "multi_head_attention_forward":
        yield Candidate("attention", op, [], "It is inside torch's own `MultiheadAttention`.")
    elif op.name == "softmax" and len(op.outputs[0].shape) > 1:
        first, last = (
            _first_product(op.inputs[0], op.outputs[0], 12),
            _last_product(op.outputs[0], 8),
        )
        if first and last:
            yield Candidate("attention", op, _blocks(first, last), _DOUBT)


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


def _blocks(first: Op, last: Op) -> Iterator[Block]:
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
