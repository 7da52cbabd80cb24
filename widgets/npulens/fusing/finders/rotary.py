"""Rotary embedding, found from the products that its output adds up."""

from collections.abc import Iterator
from itertools import product
from math import prod

from npulens.fusing.blocks import (
    CASTS,
    RESHAPES,
    Block,
    Candidate,
    before,
    common_sources,
    is_same,
    last_cast,
    made_by,
)
from npulens.fusing.trace import Op, Value

_MOVES = (
    CASTS
    | RESHAPES
    | frozenset(
        [
            "getitem",
            "chunk",
            "split",
            "tensor_split",
            "unbind",
            "narrow",
            "select",
            "neg",
            "cat",
            "stack",
            "roll",
            "flip",
            "mul",
            "permute",
            "transpose",
            "clone",
            "setitem",
            "zeros_like",
            "empty_like",
        ]
    )
)
_RULES = {"half": "rotary", "interleave": "rotary_interleaved"}
# The last is for code that only swaps the columns, and keeps the signs in its table.
_SINES = ("sin", "-sin", "npu_unsigned(sin, x, {!r})")
_DOUBT = "Its pairs of columns are neither the two halves nor neighbours, or its signs differ."


def find_rotary(op: Op) -> Iterator[Candidate]:
    if op.name == "view_as_real" and (turn := made_by(op.inputs[0], "mul")):
        yield Candidate("rotary_interleaved", op, _complex(op, turn))
    elif op.name in ("add", "sub", "addcmul") and len(terms := _terms(op.outputs[0])) == 2:
        if blocks := list(_blocks(op.outputs[0], terms, [])):
            yield Candidate(
                "rotary", op, _with_dtype(blocks), _DOUBT if _has_turn(blocks[0]) else None
            )
    elif op.name in ("cat", "stack", "setitem") and len(pieces := _pieces(op)) in (2, 3):
        terms = [term for piece in pieces[:2] for term in _terms(piece)]
        if len(terms) == 4 and (blocks := list(_blocks(op.outputs[0], terms, pieces[2:]))):
            yield Candidate("rotary", op, _with_dtype(blocks), _DOUBT)


def _with_dtype(blocks: list[Block]) -> Iterator[Block]:
    """Casts inside the block decide its output's dtype, and so does a tensor that it fills."""
    for block in blocks:
        if block.ops[-1].name == "setitem":
            block.code += ".to(x.dtype)"
        elif cast := last_cast(block):
            is_last = any(made_by(piece, *CASTS) for piece in block.ops[-1].inputs)
            block.settings = cast
            block.code = (
                f"{block.code}.to(dtype)" if is_last else block.code.replace("')", "', dtype)")
            )
        yield block


def _has_turn(block: Block) -> bool:
    return any(made_by(value, "neg") for value in _feeding(block.output, 5))


def _feeding(value: Value, depth: int) -> Iterator[Value]:
    yield value
    for each in value.producer.inputs if value.producer and depth else ():
        yield from _feeding(each, depth - 1)


def _pieces(op: Op) -> list[Value]:
    """What is joined, or is written into two slices of a new tensor."""
    if op.name != "setitem":
        return op.inputs
    first = made_by(op.inputs[0], "setitem")
    return [first.inputs[-1], op.inputs[-1]] if first else []


def _terms(value: Value, depth: int = 3) -> list[list[Value]]:
    """The pairs of tensors whose products add up to the value. None if it is no such sum."""
    op = value.producer
    if op is None or not depth:
        return []
    if op.name == "mul" and len(op.inputs) == 2:
        return [op.inputs]
    if op.name in ("neg", "unsqueeze", *CASTS):
        return _terms(op.inputs[0], depth - 1)
    if op.name == "addcmul" and (first := _terms(op.inputs[0], depth - 1)):
        return [*first, op.inputs[1:]]
    if op.name in ("add", "sub") and len(op.inputs) == 2:
        left, right = (_terms(each, depth - 1) for each in op.inputs)
        return left + right if left and right else []
    return []


def _complex(op: Op, turn: Op) -> Iterator[Block]:
    for data, turns in (turn.inputs, turn.inputs[::-1]) if len(turn.inputs) == 2 else ():
        if (view := made_by(data, "view_as_complex")) and data.shape == turn.outputs[0].shape:
            inputs = {view.inputs[0]: "x", turns: "turns"}
            yield Block("rotary_interleaved", "npu_rotary_complex(x, turns)", op.outputs[0], inputs)


def _blocks(output: Value, terms: list[list[Value]], rest: list[Value]) -> Iterator[Block]:
    size = prod(output.shape)
    for sides in product((0, 1), repeat=len(terms)):
        data = [term[side] for term, side in zip(terms, sides, strict=True)]
        factors = [term[1 - side] for term, side in zip(terms, sides, strict=True)]
        tables = [list(before(f, frozenset({"neg"})))[-1] for f in factors]
        second = [table for table in tables if not is_same(table, tables[0])]
        if len(second) * 2 != len(terms) or not is_same(second[0], second[-1]):
            continue
        if len(set(data)) < 2 or any(
            not t.shape or prod(t.shape) > prod(data[0].shape) for t in tables
        ):
            continue
        x = next(common_sources([*data, *rest], _MOVES), None)
        if x is None or prod(x.shape) < size or x in tables or not x.dtype.is_floating_point:
            continue
        for names in (("cos", "sin"), ("sin", "cos")):
            inputs = {x: "x"} | {table: names[table in second] for table in tables}
            is_paired = len(terms) == 4
            for sine, mode in product(_SINES[: 2 if is_paired else None], _RULES):
                arguments = f"cos, {sine.format(mode)}, {mode!r}"
                for code in _calls(x, output, tables[0], is_paired, arguments):
                    yield Block(_RULES[mode], code, output, inputs)


def _calls(x: Value, output: Value, table: Value, is_paired: bool, arguments: str) -> Iterator[str]:
    if not is_paired:
        if x.shape == output.shape:
            # The API shares interleaved angles over the batch, which other inputs may not do.
            if "half" in arguments:
                yield f"npu_rotary(x, {arguments})"
            yield f"npu_folded_rotary(x, {arguments})"
        return
    if x.shape == output.shape and x.shape[-1] >= 2 * table.shape[-1]:
        yield f"npu_rotary_pairs(x, {arguments})"
    if x.shape == output.shape and x.shape[-1] == 2 * table.shape[-1] and "half" in arguments:
        # It takes neighbours, and gives halves.
        yield f"npu_rotary_pairs(x.unflatten(-1, (-1, 2)).mT.flatten(-2), {arguments})"
    is_stacked = output.shape[-2:] == (table.shape[-1], 2)
    source = "x.flatten(-2)" if is_stacked and x.shape == output.shape else "x"
    if prod(x.shape) > prod(output.shape):
        source = "x[..., : 2 * cos.shape[-1]]"
    if is_stacked:
        yield f"npu_rotary_pairs({source}, {arguments}).unflatten(-1, (-1, 2))"
    elif source != "x":
        yield f"npu_rotary_pairs({source}, {arguments})"
