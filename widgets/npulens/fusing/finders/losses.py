"""Cross-entropy, as one call or as a log-softmax and a look-up."""

from collections.abc import Iterator

import torch

from npulens.fusing.blocks import RESHAPES, Argument, Block, Candidate, before, made_by, uncast
from npulens.fusing.trace import Op, Value

_RULE = "cross_entropy"
_DOUBT = "It is not a cross-entropy of class indices."


def find_losses(op: Op) -> Iterator[Candidate]:
    if op.name == "cross_entropy":
        inputs = dict.fromkeys(op.inputs, "x")
        block = Block(_RULE, "npu_cross_entropy", op.outputs[0], inputs, edit="callee")
        yield Candidate(_RULE, op, [block], _DOUBT)
    elif op.name in ("nll_loss", "gather", "take_along_dim", "getitem") and len(op.inputs) > 1:
        *_, log_prob = before(op.inputs[0], RESHAPES)
        softmax = made_by(log_prob, "log_softmax")
        if softmax:
            yield Candidate(_RULE, op, _looked_up(op, softmax), _DOUBT)
    elif op.name == "sub" and len(op.inputs) == 2:
        yield from _from_logsumexp(op)
    elif op.name == "sum" and (product := made_by(op.inputs[0], "mul")):
        yield from _from_one_hot(op, product)


def _looked_up(op: Op, softmax: Op) -> Iterator[Block]:
    x = softmax.inputs[0]
    logits = "x" if x.shape == op.inputs[0].shape else "x.flatten(0, -2)"
    if softmax.argument(2, "dtype") is torch.float32:
        logits += ".float()"
    elif softmax.argument(2, "dtype"):
        return
    inputs = {x: "x", op.inputs[-1]: "target"}
    if op.name == "nll_loss":
        inputs = dict(zip([x, *op.inputs[1:]], ("x", "target", "weight"), strict=False))
        code = f"npu_cross_entropy({logits}, {', '.join(list(inputs.values())[1:])}"
        names = ("ignore_index", "reduction")
        code += "".join(f", {name}={name}" for name in names) + ")"
        yield Block(
            _RULE, code, op.outputs[0], inputs, {name: Argument(op, name) for name in names}
        )
    elif op.name != "getitem" and op.inputs[1].shape[-1:] == (1,):
        code = f"-npu_token_losses({logits}, target.squeeze(-1)).unsqueeze(-1)"
        yield Block(_RULE, code, op.outputs[0], inputs)
    elif len(op.inputs) == 3 and (rows := made_by(op.inputs[1], "arange")) and len(rows.args) == 1:
        # An index such as -100 counts from the end. The API takes none below 0.
        code = f"-npu_token_losses({logits}, target % x.shape[-1])"
        yield Block(_RULE, code, op.outputs[0], inputs)


def _from_logsumexp(op: Op) -> Iterator[Candidate]:
    for sign, (total, picked) in (("", op.inputs), ("-", op.inputs[::-1])):
        sources: list[Value] = [
            list(before(v, RESHAPES | {"getitem"}))[-1] for v in (total, picked)
        ]
        gather = made_by(sources[1], "gather")
        if gather and _logsumexp_of(sources[0]) is gather.inputs[0]:
            code = f"{sign}npu_token_losses(x, target.squeeze(-1))"
            code += ".unsqueeze(-1)" * (op.outputs[0].shape == gather.outputs[0].shape)
            inputs = dict(zip(gather.inputs, ("x", "target"), strict=True))
            yield Candidate(_RULE, op, [Block(_RULE, code, op.outputs[0], inputs)], _DOUBT)


def _logsumexp_of(value: Value) -> Value | None:
    for names in (("logsumexp",), ("log", "sum", "exp")):
        found: Value | None = value
        for name in names:
            op = made_by(found, name)
            found = op.inputs[0] if op else None
        if found:
            return found
    return None


def _from_one_hot(op: Op, product: Op) -> Iterator[Candidate]:
    for left, right in (product.inputs, product.inputs[::-1]) if len(product.inputs) == 2 else ():
        one_hot, softmax = made_by(uncast(left), "one_hot"), made_by(right, "log_softmax")
        if one_hot and softmax and not softmax.argument(2, "dtype"):
            inputs = {softmax.inputs[0]: "x", one_hot.inputs[0]: "target"}
            block = Block(_RULE, "-npu_token_losses(x, target)", op.outputs[0], inputs)
            # A cast of the one-hot rows could widen the result.
            is_as_wide = op.outputs[0].dtype == right.dtype
            block.code += ".sum()" * (not op.outputs[0].shape)
            yield Candidate(_RULE, op, [block] * is_as_wide, _DOUBT)
