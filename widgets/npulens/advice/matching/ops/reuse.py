"""Without an execution trace: whether the ops after a site seem to use a value from inside it."""

from collections.abc import Container, Sequence
from math import prod

import numpy as np
import polars as pl

from npulens.advice.matching.operands import Call
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.wiring import SAME_ELEMENTS
from npulens.advice.rules.patterns import any_accepts
from npulens.advice.rules.rulebook import Rule
from npulens.advice.rules.shape_patterns import Shape
from npulens.model.tables import Ints, as_ints, distinct_rows

_OPS_READ = 6
_REDUCTIONS = frozenset({"sum", "mean", "max", "amax", "min", "amin", "item"})
_DENSE = frozenset({"linear", "addmm", "matmul", "mm", "bmm"})


def suspected_reuse(
    sequence: SearchedSequence,
    rules: Sequence[Rule],
    sites: pl.DataFrame,
    forms: Sequence[Sequence[Call]],
    form_of_site: Ints,
) -> pl.Series:
    """For each site, the op whose result has a shape that is taken again, or null."""
    last = as_ints(sites["ops"].list.last())
    track, is_gradient = as_ints(sequence.ops["track"]), sequence.ops["is_gradient"].to_numpy()
    columns = {"rule": as_ints(sites["rule"]), "form": form_of_site}
    columns["in_module"] = np.zeros(len(last), np.int64)
    is_open = np.ones(len(last), bool)
    for distance in range(1, _OPS_READ + 1):
        op = np.minimum(last + distance, len(track) - 1)
        is_open &= (op == last + distance) & (track[op] == track[last]) & ~is_gradient[op]
        columns[f"call_{distance}"] = np.where(is_open, sequence.call_of_op[op], -1)
        is_inside = is_open & (sequence.module[op] == sequence.module[last])
        columns["in_module"] = np.where(is_inside, distance, columns["in_module"])
    distinct, row_of_site = distinct_rows(pl.DataFrame(columns))
    suspects = [
        _suspect(rules[rule], forms[form], [sequence.calls[c] for c in calls if c >= 0], in_module)
        for rule, form, in_module, *calls in distinct.rows()
    ]
    return pl.Series(suspects, dtype=pl.String).gather(row_of_site)


def _suspect(
    rule: Rule, calls: Sequence[Call], following: Sequence[Call], in_module: int
) -> str | None:
    if rule.text.data_flow == "any":
        return None
    makers = {
        call.result: call.function
        for call in calls[:-1]
        if call.result
        and any_accepts(rule.required, call.name, call.trait)
        and not any_accepts(rule.returns | rule.keeps, call.name, call.trait)
    }
    for shape, maker in makers.items():
        if shape != calls[-1].result:
            is_suspect = _times_taken(shape, following) > 0
        else:
            # A norm's result feeds several projections, and beyond its module a residual.
            uncounted = frozenset() if rule.text.shapes == "equal" else _DENSE
            is_suspect = _times_taken(shape, following[:in_module], uncounted) > 1
        if is_suspect:
            return maker
    return None


def _times_taken(shape: Shape, calls: Sequence[Call], uncounted: Container[str] = ()) -> int:
    """Until an op that may make another tensor of this shape."""
    count = 0
    for call in calls:
        shapes = () if call.function in uncounted else call.shapes or ()
        # Neither a projection's weight nor the tensor that `type_as` looks at is from the site.
        reads_one = call.function == "linear" or call.function in SAME_ELEMENTS
        count += shapes[: 1 if reads_one else None].count(shape)
        if _may_make(shape, call):
            break
    return count


def _may_make(shape: Shape, call: Call) -> bool:
    if call.result is not None:
        return call.result == shape
    if not call.shapes or not (first := call.shapes[0]):
        return call.function not in _REDUCTIONS
    if call.function in _REDUCTIONS:
        # With fewer arguments it has no axis, and gives one number.
        return len(call.shapes) > 2 and shape == (*first[:-1], 1)
    if call.function in SAME_ELEMENTS:
        return prod(first) == prod(shape) or call.function.startswith("expand")
    return prod(first) >= prod(shape)
