"""Adds dtypes, strides and scalar arguments to the calls of sites. Few ops need them."""

import re
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np
import polars as pl

from npulens.advice.matching.operands import Call, Tensor
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.top_level import rows_of
from npulens.model.arguments import raw_members
from npulens.model.lookup import recorded_args, tensor_uses
from npulens.model.tables import Ints, distinct_rows, evaluate

_KEYS = ("Input Dims", "Input Strides", "Input type", "Concrete Inputs")


class DetailedCalls:
    """`calls[call_of_op[op]]`, for the positions of the sequence that were asked for."""

    def __init__(self, sequence: SearchedSequence, ops: Ints) -> None:
        is_wanted = np.zeros(len(sequence.ids), bool)
        is_wanted[ops] = True
        ids = sequence.ids[is_wanted]
        recorded = rows_of(recorded_args(sequence.profile).to_frame(), ids)
        traced = tensor_uses(sequence.profile).select("slice", "arguments").drop_nulls()
        described = pl.DataFrame(
            {
                "slice": ids,
                "call": sequence.call_of_op[is_wanted],
                "members": evaluate(recorded, raw_members(*_KEYS)),
            }
        ).join(traced, on="slice", how="left", maintain_order="left")
        distinct, call_of_wanted = distinct_rows(described.drop("slice"))
        self.calls = [_detailed(sequence.calls[call], *texts) for call, *texts in distinct.rows()]
        self.call_of_op = np.full(len(is_wanted), -1)
        self.call_of_op[is_wanted] = call_of_wanted


def _detailed(call: Call, members: str | None, traced_arguments: str | None) -> Call:
    try:
        recorded = msgspec.json.decode(f"{{{members or ''}}}")
    except msgspec.DecodeError:
        return call
    dims, strides, dtypes, arguments = (_items(recorded.get(key)) for key in _KEYS)
    if traced_arguments and not any(arguments):
        arguments = traced_arguments.split(";")
    return replace(
        call,
        dtypes=tuple(map(str, dtypes)),
        arguments=tuple(map(_numbers, arguments)),
        tensors=tuple(_tensors(dims, strides)),
    )


def _items(member: object) -> list[Any]:
    """Ascend joins a list into one text."""
    if isinstance(member, str):
        return re.split(r";\s*", member)
    return member if isinstance(member, list) else []


def _numbers(text: object) -> tuple[float, ...] | None:
    """`2`, `True` or `[-1, -2]` as numbers. Anything else was not recorded."""
    items = str(text).strip("[]").replace("True", "1").replace("False", "0").split(",")
    try:
        return tuple(map(float, items))
    except ValueError:
        return None


def _tensors(dims: list[Any], strides: list[Any]) -> list[Tensor]:
    """With each list of tensors spelt out. Only torch.profiler records those, and strides."""
    found = []
    for sizes, steps in zip_longest(dims, strides[: len(dims)]):
        if not sizes or not isinstance(sizes, list):
            continue
        if not all(isinstance(size, int) for size in sizes):
            found += _tensors(sizes, steps if isinstance(steps, list) else [])
        elif isinstance(steps, list) and list(map(type, steps)) == [int] * len(sizes):
            found.append(Tensor(tuple(sizes), tuple(steps)))
        else:
            found.append(Tensor(tuple(sizes), None))
    return found
