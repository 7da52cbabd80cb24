"""Gated activations: a product of one tensor and a function of another."""

from collections.abc import Iterator

from npulens.fusing.blocks import (
    CASTS,
    Block,
    Candidate,
    before,
    common_sources,
    is_constant,
    last_cast,
    made_by,
    uncast,
)
from npulens.fusing.trace import Op, Value

_CURVES = ("silu", "gelu", "sigmoid", "tanh", "erf", "exp", "special_expit")
_POINTWISE = CASTS | {*_CURVES, "mul", "div", "add", "pow", "neg", "rdiv", "reciprocal", "square"}
_SPLITS = frozenset({"chunk", "split", "tensor_split", "getitem", "narrow", "contiguous"})
_RULES = {"silu": "swiglu", "gelu": "geglu"}
_DOUBT = "The fused call gives another result than this activation and product."


def find_gates(op: Op) -> Iterator[Candidate]:
    if op.name != "mul" or len(op.inputs) != 2 or not op.outputs[0].shape:
        return
    factors = _factors(op.outputs[0], 3)
    pairs = []
    # The other tensor is either operand, or one factor among several, as in `a * up * sigmoid(a)`.
    for up, rest in (
        (op.inputs[1], op.inputs[:1]),
        (op.inputs[0], op.inputs[1:]),
        *((up, [f for f in factors if f is not up]) for up in factors if len(factors) > 2),
    ):
        if up.shape == op.outputs[0].shape:
            for gate in common_sources([v for v in rest if not is_constant(v)], _POINTWISE):
                is_new = gate not in rest[:1] or len(rest) > 1
                if is_new and gate.shape == up.shape and gate not in before(up, CASTS):
                    pairs.append((gate, up))
    pairs = [pair for pair in dict.fromkeys(pairs) if _is_curved(op.outputs[0], *pair)]
    if pairs:
        # A gate that is cast up and then down again is better taken from before the casts.
        pairs.sort(key=lambda pair: bool(made_by(pair[0], *CASTS)))
        blocks = (block for pair in pairs for block in _blocks(op.outputs[0], *pair))
        # Other curves are often no gated activation at all, and are then not worth a row.
        named = next(filter(None, (made_by(uncast(v), *_RULES) for v in op.inputs)), None)
        rule, doubt = (_RULES[named.name], _DOUBT) if named else ("swiglu", None)
        yield Candidate(rule, op, blocks, doubt)


def _factors(value: Value, depth: int) -> list[Value]:
    op = made_by(value, "mul")
    if op is None or not depth or (depth < 3 and len(value.users) > 1):
        return [value]
    return [factor for each in op.inputs for factor in _factors(each, depth - 1)]


def _is_curved(value: Value, gate: Value, up: Value, depth: int = 6) -> bool:
    op = value.producer
    if op is None or value in (gate, up) or not depth:
        return False
    return op.name in _CURVES or any(_is_curved(v, gate, up, depth - 1) for v in op.inputs)


def _blocks(output: Value, gate: Value, up: Value) -> Iterator[Block]:
    whole = (*output.shape[:-1], 2 * output.shape[-1])
    merged = next((x for x in common_sources([gate, up], _SPLITS) if x.shape == whole), None)
    forms = [("swiglu", "npu_swiglu({})")]
    forms += [("geglu", f"npu_geglu({{}}, form={form!r})") for form in ("none", "tanh")]
    ways = [(f"{rule}_separate", code, {gate: "gate", up: "up"}) for rule, code in forms]
    if merged:
        forms += [(rule, code.replace(")", ", left=False)")) for rule, code in forms[1:]]
        ways = [(rule, code, {merged: "x"}) for rule, code in forms] + ways
    for rule, code, inputs in ways:
        block = Block(rule, "", output, inputs)
        block.settings = last_cast(block)
        block.code = code.format(
            ", ".join([*inputs.values(), *["dtype=dtype"] * len(block.settings)])
        )
        yield block
