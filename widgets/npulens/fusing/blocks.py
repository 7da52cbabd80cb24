"""A block is a piece of traced data flow with one output, and the call that could replace it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from npulens.fusing.trace import Call, Op, Value, tensors_in

CASTS = frozenset({"to", "type", "type_as", "float", "half", "bfloat16", "double"})
RESHAPES = frozenset(
    [
        "view",
        "reshape",
        "flatten",
        "unflatten",
        "unsqueeze",
        "squeeze",
        "contiguous",
        "view_as",
        "reshape_as",
    ]
)


class RefusedError(Exception):
    """Why a block is left as it is. The message is shown to the user."""

    def __init__(self, reason: str, error: float | None = None) -> None:
        super().__init__(reason)
        self.error = error


class Argument(NamedTuple):
    """A number or dtype that the model passes to an op. The patch reads it from the same place."""

    op: Op
    key: int | str

    @property
    def value(self) -> Any:
        return self.op.args[self.key] if isinstance(self.key, int) else self.op.kwargs[self.key]


class CastTarget(NamedTuple):
    op: Op


@dataclass(eq=False)
class Block:
    rule: str
    # A Python expression over the inputs and settings, which calls the patch's `npu_` functions.
    code: str
    output: Value
    inputs: dict[Value, str]
    settings: dict[str, Argument | CastTarget] = field(default_factory=dict)
    # "expression" replaces the ops; "callee" replaces the function that the one op calls, by
    # `code`; "operand" marks the input named `operand`, so that the ops are fused as they run;
    # "attention" replaces the ops, and the branches between them that apply a mask.
    edit: Literal["expression", "callee", "operand", "attention"] = "expression"
    # A value from inside that other code reads too. `code` then gives a pair, with this second.
    side_output: Value | None = None

    @cached_property
    def ops(self) -> list[Op]:
        found: set[Op] = set()
        waiting = [self.output]
        while waiting:
            value = waiting.pop()
            if value in self.inputs or value.producer in found:
                continue
            if value.producer is None or len(found) > 60:
                raise RefusedError("It reads a tensor that the API has no argument for.")
            found.add(value.producer)
            waiting += value.producer.inputs
        return sorted(found, key=lambda op: op.index)

    @cached_property
    def host(self) -> Call:
        """The innermost function call that holds all of it, or the op that is edited."""
        if self.edit == "operand":
            return self.first_op.call
        lineages = [set(op.call.lineage()) for op in self.ops]
        for call in self.ops[0].call.lineage():
            if all(call in lineage for lineage in lineages):
                return call
        raise RefusedError("No function of the model holds all of it.")

    @property
    def first_op(self) -> Op:
        marked = [value for value, name in self.inputs.items() if name == "operand"]
        return next(op for op in self.ops if marked[0] in op.inputs) if marked else self.ops[0]

    def check_closed(self) -> None:
        for value in (value for op in self.ops for value in op.outputs):
            if value not in (self.output, self.side_output) and value not in self.inputs:
                if value.is_kept:
                    raise RefusedError("The model returns or stores a value from inside the block.")
                for user in value.users:
                    if user not in self.ops:
                        raise RefusedError(
                            f"A value from inside the block is also used by `{user.name}`, "
                            f"on line {user.place.f_lineno}."
                        )

    def replay(
        self,
        tensors: dict[Value, Any],
        *,
        in_fp32: bool = False,
        run: Callable[[Op, Any, Any], Any] = lambda op, args, kwargs: op.function(*args, **kwargs),
    ) -> Any:
        """The output of the model's own ops on these inputs, without dropout."""
        known = dict(tensors)
        device = next(iter(tensors.values())).device

        def tensor_of(value: Value) -> Any:
            if value in known:
                return known[value]
            # The op reads only its shape or dtype.
            return torch.empty((), dtype=value.dtype, device=device).expand(value.shape)

        for op in self.ops:
            args, kwargs = tree_map_only(Value, tensor_of, (op.args, op.kwargs))
            if op.name == "scaled_dot_product_attention":
                args, kwargs = (
                    (*args[:4], 0.0, *args[5:])[: len(args)],
                    kwargs | ({} if len(args) > 4 else {"dropout_p": 0.0}),
                )
            if op.name == "dropout" or (in_fp32 and op.name in CASTS):
                result = args[0]
            else:
                with torch.autocast(device.type, op.autocast, bool(op.autocast) and not in_fp32):
                    result = run(op, args, kwargs)
            results = args[:1] if op.name == "setitem" else tensors_in(result)
            known.update(zip(op.outputs, results, strict=True))
        return known[self.output]


@dataclass
class Candidate:
    """Something that looks like a block, and the ways to replace it, best first."""

    rule: str
    anchor: Op
    blocks: Iterable[Block]
    # Why no way could fit. None keeps it out of the report when none does.
    doubt: str | None = None


def made_by(value: Any, *names: str) -> Op | None:
    op = value.producer if isinstance(value, Value) else None
    return op if op and op.name in names else None


def before(value: Value, names: frozenset[str]) -> Iterator[Value]:
    """The value, then each that it was made from by such ops."""
    yield value
    while (op := made_by(value, *names)) and op.inputs:
        value = op.inputs[0]
        yield value


def uncast(value: Value) -> Value:
    *_, first = before(value, CASTS)
    return first


def is_same(a: Any, b: Any, depth: int = 3) -> bool:
    """Whether two values are one, or were made by writing the same view or cast twice."""
    if not (isinstance(a, Value) and isinstance(b, Value)):
        return type(a) is type(b) and bool(a == b)
    p, q = a.producer, b.producer
    if a is b or not (p and q and depth) or p.name != q.name or a.shape != b.shape:
        return a is b
    if p.name not in CASTS | RESHAPES | {"getitem", "cos", "sin", "real", "imag"}:
        return False
    left, right = tree_leaves((p.args, p.kwargs)), tree_leaves((q.args, q.kwargs))
    return len(left) == len(right) and all(
        is_same(x, y, depth - 1) for x, y in zip(left, right, strict=True)
    )


def common_sources(values: Iterable[Value], names: frozenset[str]) -> Iterator[Value]:
    """Values from which such ops alone make all of `values`, nearest first."""
    frontier = set(values)
    for _ in range(30):
        if len(frontier) == 1:
            yield next(iter(frontier))
        if not frontier:
            return
        op = max(frontier, key=lambda v: v.producer.index if v.producer else -1).producer
        if op is None or op.name not in names:
            return
        frontier = (frontier - set(op.outputs)) | {v for v in op.inputs if not is_constant(v)}


def is_constant(value: Value) -> bool:
    """A number that the code wraps in a tensor, as in `torch.sqrt(torch.tensor(2.0))`."""
    op = value.producer
    return op is not None and not value.shape and all(map(is_constant, op.inputs))


def last_cast(block: Block) -> dict[str, Argument | CastTarget]:
    casts = [op for op in block.ops if op.name in CASTS and op.outputs[0].shape]
    return {"dtype": CastTarget(casts[-1])} if casts else {}
