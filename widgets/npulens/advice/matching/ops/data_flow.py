"""Which op feeds which, by the profile's execution trace."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import polars as pl

from npulens.advice.matching.operands import Call
from npulens.advice.matching.ops.call_details import DetailedCalls
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.searched_ops import Flags, are_gradients
from npulens.advice.matching.wiring import SAME_ELEMENTS, SPLITS, Node, Role, Wiring
from npulens.advice.rules.patterns import any_accepts
from npulens.advice.rules.rulebook import Rule
from npulens.model.lookup import tensor_uses
from npulens.model.tables import Ints, as_ints, as_lists, distinct_rows, expand_ranges, list_items

# These bounds keep the work for each op constant.
FURTHEST_OPS, _LONGEST_CHAIN, _LONGEST_CHAIN_OF_VIEWS = 200, 24, 4
_NO_OP = -1


class DataFlow:
    """Ops are positions in the sequence. A use is one tensor that an op takes or makes."""

    def __init__(self, sequence: SearchedSequence) -> None:
        self._sequence = sequence
        uses = tensor_uses(sequence.profile)
        slices, slice_of_use = np.unique(as_ints(uses["slice"]), return_inverse=True)
        # The fused op has a backward of its own.
        uses = uses.filter(~are_gradients(sequence.profile, slices)[slice_of_use])
        slices, self._value = as_ints(uses["slice"]), as_ints(uses["value"])
        self._is_output = uses["is_output"].to_numpy()
        self._is_number = uses["is_number"].to_numpy()
        self._first_use = slices.searchsorted(sequence.ids)
        self._stop_use = slices.searchsorted(sequence.ids, "right")
        value_count = self._value.max(initial=0) + 1
        self._times_taken = np.bincount(self._value[~self._is_output], minlength=value_count)
        op, use = expand_ranges(self._first_use, self._stop_use)
        self._maker = np.full(value_count, _NO_OP)
        self._maker[self._value[use[self._is_output[use]]]] = op[self._is_output[use]]

    @property
    def is_traced(self) -> Flags:
        """False too for an op that just hands its input back."""
        return self._stop_use > self._first_use

    def feeding(self, last: Ints, is_allowed: Flags, region: Ints) -> tuple[Ints, Ints]:
        """For each op of `last`: its number, and it and each allowed op that leads to it."""
        return self._with_sources(np.arange(len(last)), last, is_allowed, _LONGEST_CHAIN, region)

    def wirings(
        self, rules: Sequence[Rule], sites: pl.DataFrame
    ) -> tuple[list[Wiring | None], Ints]:
        """The distinct wirings, and each site's. A site that the trace does not cover has None."""
        sequence = self._sequence
        own_site, own_op = list_items(sites["ops"])
        # A formula may name a half of a tensor that was split before the site.
        is_view = np.array([call.function in SAME_ELEMENTS | SPLITS for call in sequence.calls])
        site, op = self._with_sources(
            own_site, own_op, is_view[sequence.call_of_op], _LONGEST_CHAIN_OF_VIEWS
        )
        is_own = np.isin(site * len(sequence.ids) + op, own_site * len(sequence.ids) + own_op)
        details = DetailedCalls(sequence, op)
        member, use = expand_ranges(self._first_use[op], self._stop_use[op])
        row, same_value = pl.int_range(pl.len()), ("site", "value")
        uses = pl.DataFrame(
            {
                "site": site[member],
                "op": op[member],
                "call": details.call_of_op[op[member]],
                "is_own": is_own[member],
                "value": self._value[use],
                "is_output": self._is_output[use],
                "is_number": self._is_number[use],
                "times_taken": self._times_taken[self._value[use]],
            }
        ).with_columns(row=row)
        # Numbered from the site's start, so that every layer reads the same.
        start = pl.col("row").min().over("site")
        described = uses.select(
            pl.col("row").min().over("site", "op").sub(start).alias("node"),
            "call",
            "is_own",
            pl.col("row").min().over(same_value).sub(start).alias("value"),
            "is_output",
            "is_number",
            is_used_outside=pl.col("times_taken") > (~pl.col("is_output")).sum().over(same_value),
        )
        kinds, kind_of_use = distinct_rows(described)
        lists = pl.DataFrame(
            {"site": np.unique(site[member]), "uses": as_lists(site[member], kind_of_use)}
        )
        is_covered = self.is_traced[as_ints(sites["ops"].list.last())]
        distinct, wiring_of_site = distinct_rows(
            sites.select("rule", site=row, is_covered=pl.Series(is_covered))
            .join(lists, on="site", how="left", maintain_order="left")
            .select("rule", pl.when("is_covered").then("uses"))
        )
        rows = kinds.rows()
        return [
            _wiring(rules[rule], details.calls, [rows[kind] for kind in listed])
            if listed and rules[rule].text.data_flow == "closed"
            else None
            for rule, listed in distinct.rows()
        ], wiring_of_site

    def _with_sources(
        self, owner: Ints, op: Ints, is_allowed: Flags, levels: int, region: Ints | None = None
    ) -> tuple[Ints, Ints]:
        """Each owner's ops, with the allowed ops of their region that lead to them. Sorted."""
        count = len(is_allowed)
        last = np.zeros(owner.max(initial=0) + 1, np.int64)
        np.maximum.at(last, owner, op)
        found = [owner * count + op]
        for _ in range(levels):
            taker, use = expand_ranges(self._first_use[op], self._stop_use[op])
            source = np.where(self._is_output[use], _NO_OP, self._maker[self._value[use]])
            owner = owner[taker]
            is_kept = (source != _NO_OP) & is_allowed[source] & (source < op[taker])
            if region is not None:
                is_kept &= region[source] == region[last[owner]]
                is_kept &= last[owner] - source <= FURTHEST_OPS
            found.append(np.unique(owner[is_kept] * count + source[is_kept]))
            owner, op = np.divmod(found[-1], count)
            if not len(op):
                break
        return np.divmod(np.unique(np.concatenate(found)), max(count, 1))


def _wiring(rule: Rule, calls: Sequence[Call], uses: Sequence[tuple[int, ...]]) -> Wiring:
    nodes = []
    for (_, number, is_own), group in groupby(uses, key=lambda use: use[:3]):
        call, values = calls[number], [use[3:5] for use in group]
        nodes.append(
            Node(
                call,
                _role(rule, call) if is_own else "passing",
                tuple(value for value, is_output in values if not is_output),
                tuple(value for value, is_output in values if is_output),
                any_accepts(rule.returns, call.name, call.trait),
            )
        )
    numbers = frozenset(value for *_, value, _, is_number, _ in uses if is_number)
    used_outside = frozenset(value for *_, value, _, _, is_outside in uses if is_outside)
    return Wiring(nodes, numbers, used_outside)


def _role(rule: Rule, call: Call) -> Role:
    if any_accepts(rule.keeps, call.name, call.trait):
        return "kept"
    if any_accepts(rule.through, call.name, call.trait):
        return "passing"
    return "required" if any_accepts(rule.required, call.name, call.trait) else "optional"
