"""RMSNorm, found from its mean of squares."""

from collections.abc import Iterator
from math import prod

from npulens.fusing.blocks import (
    CASTS,
    Argument,
    Block,
    Candidate,
    CastTarget,
    before,
    is_same,
    made_by,
    uncast,
)
from npulens.fusing.trace import Op, Value

_ON_THE_WAY = CASTS | frozenset(
    [
        "add",
        "mul",
        "div",
        "rdiv",
        "rtruediv",
        "pow",
        "square",
        "sqrt",
        "rsqrt",
        "reciprocal",
        "unsqueeze",
        "getitem",
        "expand",
        "expand_as",
        "clamp",
        "clamp_min",
        "view",
        "reshape",
    ]
)
_NORMS = ("norm", "linalg_vector_norm", "linalg_norm")


def find_norms(op: Op) -> Iterator[Candidate]:
    if op.name == "rms_norm":
        inputs = dict.fromkeys(op.inputs, "x")
        block = Block("rms_norm", "npu_functional_rms_norm", op.outputs[0], inputs, edit="callee")
        yield Candidate("rms_norm", op, [block], "It differs from RMSNorm.")
    elif op.name == "normalize" and _is_scaled_up(op):
        inputs = dict.fromkeys(op.inputs, "x")
        block = Block("rms_norm", "npu_normalize", op.outputs[0], inputs, edit="callee")
        yield Candidate("rms_norm", op, [block], "It differs from RMSNorm.")
    elif (squared := _squared(op)) and not _is_centred(uncast(squared[0])):
        chain = list(_chain(op))
        if any(_joins(step, uncast(squared[0])) for step in chain):
            doubt = (
                "It is not x / sqrt(mean(x²) + eps) over the last axis: "
                "the axis, the scale or the place of epsilon differs."
            )
            blocks = _blocks(squared, [op, *chain]) if _is_over_last_axis(op) else iter(())
            # Trial values may never reach a clamp.
            blocks = (b for b in blocks if not any("clamp" in step.name for step in b.ops))
            yield Candidate("rms_norm", op, blocks, doubt)


def _is_scaled_up(op: Op) -> bool:
    """`normalize(x, dim=-1) * sqrt(width)` is an RMSNorm. Alone, it is for a cosine."""
    is_last = op.argument(2, "dim") in (-1, len(op.outputs[0].shape) - 1)
    return is_last and [user.name for user in op.outputs[0].users] == ["mul"]


def _is_over_last_axis(op: Op) -> bool:
    """Values cannot show this where another axis has a size of 1."""
    axes = op.argument(2 if op.name in _NORMS else 1, "dim", "axis")
    axes = list(axes) if isinstance(axes, list | tuple) else [axes]
    return axes in ([-1], [len(op.inputs[0].shape) - 1])


def _squared(op: Op) -> list[Value]:
    """What the op takes the sum of squares of."""
    if op.name in _NORMS:
        return op.inputs[:1]
    if op.name not in ("mean", "sum") or not op.outputs or not op.outputs[0].shape:
        return []
    square = made_by(uncast(op.inputs[0]), "pow", "square", "mul")
    if square is None:
        return []
    if square.name == "mul":
        is_square = len(square.inputs) == 2 and is_same(
            uncast(square.inputs[0]), uncast(square.inputs[1])
        )
    else:
        is_square = len(square.inputs) == 1 and square.argument(1, "exponent", default=2) == 2
    return square.inputs if is_square else []


def _is_centred(x: Value) -> bool:
    """Taking the mean off first makes it a LayerNorm."""
    op = made_by(x, "sub")
    return bool(op and made_by(op.inputs[-1], "mean"))


def _chain(op: Op) -> Iterator[Op]:
    for _ in range(14):
        users = [user for user in op.outputs[0].users if user.name in _ON_THE_WAY and user.outputs]
        if not users:
            return
        op = users[0]
        yield op


def _factors(value: Value, x: Value) -> list[Value]:
    """`value` if it is x, or [x, weight] if it is their product."""
    if is_same(uncast(value), x):
        return [value]
    product = made_by(value, "mul")
    pair = product.inputs if product and len(product.inputs) == 2 else []
    return next((p for p in (pair, pair[::-1]) if p and is_same(uncast(p[0]), x)), [])


def _joins(op: Op, x: Value) -> bool:
    return op.name in ("mul", "div") and any(_factors(value, x) for value in op.inputs)


def _blocks(squared: list[Value], chain: list[Op]) -> Iterator[Block]:
    x = uncast(squared[0])
    uses, weight, is_normed = list(squared), None, False
    eps: Value | Argument | None = None
    # Each op after which the norm is complete, with its weight by then.
    ends: list[tuple[Op, Value | None]] = []
    for op in chain[1:]:
        others = [v for v in op.inputs if not any(v in step.outputs for step in chain)]
        if op.name == "add" and not is_normed and eps is None:
            number = next((i for i, a in enumerate(op.args) if not isinstance(a, Value)), None)
            eps = others[0] if others else Argument(op, "other" if number is None else number)
        elif op.name in ("mul", "div") and others:
            factors = [] if is_normed else _factors(others[0], x)
            uses += factors[:1]
            is_normed |= bool(factors)
            for factor in factors[1:] if factors else others:
                is_vector = factor.shape[-1:] == x.shape[-1:] == (prod(factor.shape),)
                if weight or op.name == "div" or not is_vector or _turns(op):
                    break
                weight = factor
            else:
                ends += [(op, weight)] * is_normed
                continue
            break
        elif is_normed:
            if op.name not in CASTS and (
                op.name not in ("mul", "div") or ends[-1][0].name in CASTS
            ):
                break
            ends.append((op, weight))
    for end in reversed(ends):
        # With the casts before it first. Without them, if other code reads what they give.
        for source in reversed(list(before(squared[0], CASTS))):
            inputs = {
                value: "x" for use in uses for value in before(use, CASTS) if is_same(value, source)
            }
            if all(any(value in inputs for value in before(use, CASTS)) for use in uses):
                plain = _block(inputs, eps, *end)
                if "result" in plain.settings:
                    # The call gives a pair, so the last cast stays where it is.
                    inner = next((e for e in reversed(ends) if e[0].name not in CASTS), end)
                    yield from _with_residual(_block(inputs, eps, *inner), source)
                else:
                    yield from _with_residual(plain, source)
                yield plain


def _turns(op: Op) -> bool:
    """At length 1 a table of cosines looks like a weight, but its product is added to another."""
    return any(
        user.name in ("add", "sub") and all(made_by(v, "mul") for v in user.inputs)
        for user in op.outputs[0].users
    ) and any(len(v.users) > 1 and v.shape == op.outputs[0].shape for v in op.inputs)


def _block(
    inputs: dict[Value, str],
    eps: Value | Argument | None,
    end: Op,
    weight: Value | None,
) -> Block:
    inputs = inputs | ({weight: "weight"} if weight else {})
    inputs |= {eps: "eps"} if isinstance(eps, Value) else {}
    block = Block("rms_norm", "", end.outputs[0], inputs)
    arguments = ["x", "weight" if weight else "None", "0.0" if eps is None else "eps"]
    if isinstance(eps, Argument):
        block.settings["eps"] = eps
    if end.name in CASTS:
        block.settings["result"] = CastTarget(end)
    elif casts := [op for op in block.ops if op.name in CASTS]:
        block.settings["dtype"] = CastTarget(casts[-1])
        arguments.append("dtype")
    block.code = f"npu_rms_norm({', '.join(arguments)})" + ".to(result)" * (end.name in CASTS)
    return block


def _with_residual(norm: Block, x: Value) -> Iterator[Block]:
    add = made_by(x, "add")
    if not add or add.kwargs or len(set(add.inputs)) != 2 or "weight" not in norm.inputs.values():
        return
    if all(value.shape == x.shape for value in add.inputs) and not add.is_in_place:
        inputs = {value: name for value, name in norm.inputs.items() if name != "x"}
        inputs |= dict(zip(add.inputs, ("x", "residual"), strict=True))
        code = norm.code.replace("npu_rms_norm(x,", "npu_add_rms_norm(x, residual,")
        yield Block("add_rms_norm", code, norm.output, inputs, norm.settings, side_output=x)
