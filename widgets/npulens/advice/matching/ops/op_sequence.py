"""Top-level ops in order, with their shapes and with the borders that no site may cross."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from npulens.advice.matching.operands import Call
from npulens.advice.matching.ops.searched_ops import searched_ops
from npulens.advice.matching.ops.top_level import rows_of
from npulens.advice.matching.scan import Kind, OpText
from npulens.advice.rules.rulebook import Rule
from npulens.model.arguments import input_shapes, raw_member
from npulens.model.lookup import recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, distinct_rows, evaluate, list_items

MODULE_PREFIX = "nn.Module: "


class OpSequence:
    """Arrays here have one item per op, in order of thread and then time."""

    def __init__(self, profile: Profile, ops: pl.DataFrame) -> None:
        self.profile = profile
        self.ops = ops
        self.ids = as_ints(ops["id"])
        self._index = slice_index(profile)

    @cached_property
    def module(self) -> Ints:
        """The frame of the innermost module that ran each op."""
        frames_track = self._index.beside(self.ids, "python_frames")
        frames = self._index.enclosing(frames_track, self._middle_ns, self._middle_ns)
        names = self.profile.slices["name"]
        return self._index.nearest(
            frames, lambda some: names.gather(some).str.starts_with(MODULE_PREFIX)
        )

    def owning_op(self, runs: pl.Series) -> Ints:
        """The first op of each run whose module, if it has one, holds the whole run. Else -1."""
        first, last = as_ints(runs.list.first()), as_ints(runs.list.last())
        run, op = list_items(runs)
        module = self.module[op]
        holds = self._index.start[module] <= self._middle_ns[first][run]
        holds &= self._index.end[module] >= self._middle_ns[last][run]
        holders = np.flatnonzero(holds | (module == NO_SLICE))
        earliest = holders[np.diff(run[holders], prepend=-1) != 0]
        owning = np.full(len(first), -1)
        owning[run[earliest]] = op[earliest]
        return owning

    @cached_property
    def _middle_ns(self) -> Ints:
        """Python frames and ops are timed apart and may overlap at their ends."""
        return (self._index.start[self.ids] + self._index.end[self.ids]) // 2


class SearchedSequence(OpSequence):
    """The ops that some rules could take, as the text that those rules search."""

    def __init__(self, profile: Profile, rules: Sequence[Rule]) -> None:
        super().__init__(profile, searched_ops(profile, rules))
        self.calls, self.call_of_op = self._distinct_calls()
        # Kind 0 is the unknown one.
        numbers: dict[Kind, int] = {("", None): 0}
        of_call = [numbers.setdefault((call.name, call.trait), len(numbers)) for call in self.calls]
        self.kinds, self.kind_of_call = list(numbers), np.array(of_call, np.int64)
        self.kind_of_op = self.kind_of_call[self.call_of_op]
        self._texts: dict[tuple[bool, bool], OpText] = {}

    def text(self, *, one_module: bool, in_backward: bool) -> OpText:
        """What a rule with these options searches. An op that it may not take reads as unknown."""
        if (one_module, in_backward) not in self._texts:
            kind_of_op = self.kind_of_op
            if not in_backward:
                kind_of_op = np.where(self.ops["is_gradient"], 0, kind_of_op)
            is_border = np.diff(self.ops["stretch"]) != 0
            if one_module:
                is_border |= np.diff(self.module) != 0
            borders = np.flatnonzero(is_border) + 1
            self._texts[one_module, in_backward] = OpText(self.kinds, kind_of_op, borders)
        return self._texts[one_module, in_backward]

    def _distinct_calls(self) -> tuple[list[Call], Ints]:
        """Models repeat themselves, so shapes are parsed once for each distinct text."""
        recorded = rows_of(recorded_args(self.profile).to_frame(), self.ids)
        ops = self.ops.select("name", evaluate(recorded, raw_member("Input Dims")))
        distinct, call_of_op = distinct_rows(ops)
        parsed = distinct.select(pl.col("name").str.strip_prefix("aten::"), input_shapes())
        calls = [
            Call(name, None if shapes is None else tuple(map(tuple, shapes)))
            for name, shapes in parsed.iter_rows()
        ]
        return calls, call_of_op
