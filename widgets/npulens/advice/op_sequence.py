"""A profile's top-level ops, with their shapes and with the borders that no site may cross."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.advice.operands import Call
from npulens.advice.scan import Kind, OpText
from npulens.advice.top_level import top_level_ops
from npulens.model.arguments import input_shapes, member_pattern, raw_member
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, distinct_rows, expand_ranges, slice_ids

Flags = NDArray[np.bool_]

MODULE_PREFIX = "nn.Module: "
_AUTOGRAD_NODE = r"^(?:autograd::engine::evaluate_function|\S*Backward\d*$)"
_OPTIMIZER = r"^Optimizer\.[a-z_]+#"
_PHASE = rf"{_AUTOGRAD_NODE}|{_OPTIMIZER}|^ProfilerStep#"


class OpSequence:
    """Arrays here have one item per op, in order of thread and then time."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.ops = top_level_ops(profile)
        self.ids = as_ints(self.ops["id"])
        self._index = profile._layout.index
        self.calls, self.call_of_op = self._distinct_calls()
        self._texts: dict[tuple[bool, bool], OpText] = {}

    def text(self, *, one_module: bool, in_backward: bool) -> OpText:
        """What a rule with these options searches. An op that it may not take reads as unknown."""
        if (one_module, in_backward) not in self._texts:
            kinds, kind_of_op = self._kinds
            if not in_backward:
                kind_of_op = np.where(self._is_gradient, 0, kind_of_op)
            is_border = (np.diff(self._index.track[self.ids]) != 0) | (np.diff(self._phase) != 0)
            if one_module:
                is_border |= np.diff(self.module) != 0
            borders = np.flatnonzero(is_border) + 1
            self._texts[one_module, in_backward] = OpText(kinds, kind_of_op, borders)
        return self._texts[one_module, in_backward]

    @cached_property
    def _kinds(self) -> tuple[list[Kind], Ints]:
        """The distinct kinds, and each op's. Kind 0 is that of an optimizer's arithmetic."""
        numbers: dict[Kind, int] = {("", None): 0}
        of_call = [numbers.setdefault((call.name, call.trait), len(numbers)) for call in self.calls]
        of_op = np.array(of_call, np.int64)[self.call_of_op]
        return list(numbers), np.where(self._phase_is(_OPTIMIZER), 0, of_op)

    @cached_property
    def module(self) -> Ints:
        """The frame of the innermost module that ran each op."""
        frames_track = self._index.beside(self.ids, "python_frames")
        frames = self._index.enclosing(frames_track, self._middle_ns, self._middle_ns)
        return self._nearest(frames, f"^{MODULE_PREFIX}")

    def owning_op(self, runs: pl.DataFrame) -> Ints:
        """The first op of each run whose module, if it has one, holds the whole run. Else -1."""
        first, stop = as_ints(runs["first"]), as_ints(runs["stop"])
        run, op = expand_ranges(first, stop)
        module = self.module[op]
        holds = self._index.start[module] <= self._middle_ns[first][run]
        holds &= self._index.end[module] >= self._middle_ns[stop - 1][run]
        holders = np.flatnonzero(holds | (module == NO_SLICE))
        earliest = holders[np.diff(run[holders], prepend=-1) != 0]
        owning = np.full(len(first), -1)
        owning[run[earliest]] = op[earliest]
        return owning

    @cached_property
    def _middle_ns(self) -> Ints:
        """Python frames and ops are timed apart and may overlap at their ends."""
        return (self._index.start[self.ids] + self._index.end[self.ids]) // 2

    @cached_property
    def _phase(self) -> Ints:
        """The autograd node, optimizer call or step around each op."""
        return self._nearest(self._index.parent[self.ids], _PHASE)

    @cached_property
    def _is_gradient(self) -> Flags:
        """Autograd numbers the ops that checkpointing runs again, and not those of a gradient."""
        is_gradient = self._phase_is(_AUTOGRAD_NODE)
        args = self.profile._layout.recorded["args"].gather(self.ids[is_gradient])
        is_numbered = args.str.contains(member_pattern("Sequence number", r'"?\d')).fill_null(False)
        is_gradient[is_gradient] = ~is_numbered.to_numpy()
        return is_gradient

    def _phase_is(self, pattern: str) -> Flags:
        is_new = np.diff(self._phase, prepend=NO_SLICE - 1) != 0
        names = self.profile.slices["name"].gather(slice_ids(self._phase[is_new]))
        return (
            names.str.contains(pattern)
            .fill_null(False)
            .gather(np.cumsum(is_new) - 1)
            .to_numpy(writable=True)
        )

    def _nearest(self, ids: Ints, pattern: str) -> Ints:
        """Each slice itself or its closest ancestor with such a name."""
        names = self.profile.slices["name"]
        return self._index.nearest(ids, lambda some: names.gather(some).str.contains(pattern))

    def _distinct_calls(self) -> tuple[list[Call], Ints]:
        """Models repeat themselves, so shapes are parsed once for each distinct text."""
        args = self.profile._layout.recorded["args"].gather(self.ids)
        ops = self.ops.select("name", args).with_columns(raw_member("Input Dims"))
        distinct, call_of_op = distinct_rows(ops)
        parsed = distinct.select(pl.col("name").str.strip_prefix("aten::"), input_shapes())
        calls = [
            Call(name, None if shapes is None else tuple(map(tuple, shapes)))
            for name, shapes in parsed.iter_rows()
        ]
        return calls, call_of_op
