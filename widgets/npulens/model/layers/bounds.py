"""Where each layer begins and ends, around its attention block.

A layer is a norm, attention between projections, a second norm, and an MLP or experts. Between
two blocks of a pass, that order shows the cut. The outer ends of a pass copy an inner layer's.
"""

import numpy as np
import polars as pl

from npulens.model.layers.attention import Blocks, Passes
from npulens.model.layers.roles import Role
from npulens.model.layers.sequence import Flags, Sequence
from npulens.model.tables import Ints, as_ints

_OUTSIDE = (Role.EMBEDDING, Role.HEAD, Role.OPTIMIZER, Role.LOOKUP)


def layer_bounds(sequence: Sequence, blocks: Blocks, passes: Passes) -> tuple[Ints, Ints]:
    """The `start` and `stop` of each block's layer. Layers do not overlap."""
    size, is_backward = len(sequence), blocks.is_backward
    joins = (passes.number[1:] == passes.number[:-1]) & (is_backward[1:] == is_backward[:-1])
    start, stop = blocks.first.copy(), blocks.last + 1
    if (own := ~is_backward).any():
        found = _Reading(sequence, blocks.first, blocks.last, is_mirrored=False).bounds(
            joins & own[1:], is_whole=~passes.is_recomputed
        )
        start[own], stop[own] = (each[own] for each in found)
    if is_backward.any():
        first, last = size - 1 - blocks.last[::-1], size - 1 - blocks.first[::-1]
        found = _Reading(sequence.mirrored, first, last, is_mirrored=True).bounds(
            (joins & is_backward[1:])[::-1], is_whole=is_backward[::-1]
        )
        stop[is_backward], start[is_backward] = ((size - each[::-1])[is_backward] for each in found)
        _fill_between_recomputed(start, stop, blocks, passes)
    stop[:-1] = np.minimum(stop[:-1], blocks.first[1:])
    start[1:] = np.maximum(start[1:], stop[:-1])
    return start, stop.clip(max=size)


def second_norm(sequence: Sequence, last: Ints) -> Ints:
    """The norm between each block's output projection and its MLP."""
    return sequence.norms.after(sequence.work.after(last))


def _fill_between_recomputed(start: Ints, stop: Ints, blocks: Blocks, passes: Passes) -> None:
    again = np.flatnonzero(passes.is_recomputed)
    inner = again[(again > 0) & (passes.number[again - 1] == passes.number[again])]
    start[again + 1], stop[inner - 1] = stop[again], start[inner]
    # The last backward layer of a pass ends as the one before it does.
    closing = inner[~np.append(passes.is_recomputed, [False, False])[inner + 2]] + 1
    stop[closing] = blocks.last[closing] + stop[closing - 2] - blocks.last[closing - 2]


class _Reading:
    """The blocks of a sequence that has the order of a forward pass."""

    def __init__(self, sequence: Sequence, first: Ints, last: Ints, *, is_mirrored: bool) -> None:
        self._sequence, self._first, self._last = sequence, first, last
        self._is_mirrored = is_mirrored
        self._work, self._norms = sequence.work, sequence.norms
        self._limit = np.append(first[1:], len(sequence))
        self._norm_starts = sequence.norm_starts
        self._outside = sequence.places(*_OUTSIDE)

    def bounds(self, joins: Flags, is_whole: Flags) -> tuple[Ints, Ints]:
        """`joins` says which blocks are followed by the next of their pass."""
        has_next, has_previous = np.append(joins, False), np.append(False, joins)
        last_work = self._last_work()
        cut = self._cut_after(last_work)
        start = np.roll(cut, 1)
        return (
            np.where(has_previous, start, self._outer_start(start, has_previous)),
            np.where(has_next, cut, self._outer_stop(cut, last_work, has_next, is_whole)),
        )

    def _last_work(self) -> Ints:
        """The last matmul of each layer's MLP, or else the last item of its block."""
        sequence, work, norms = self._sequence, self._work, self._norms
        middle = second_norm(sequence, self._last)
        mlp = work.after(middle)
        activation = sequence.places(Role.ACTIVATION, Role.EXPERTS).after(mlp - 1)
        any_activation = sequence.places(Role.ACTIVATION).after(self._last)
        # With one norm a layer, attention and the MLP run side by side. With none, the MLP ends
        # one matmul after its activation.
        followers = [norms.after(activation), norms.after(mlp), middle]
        followers += [work.after(any_activation) + 1, work.before(self._limit)]
        follower = np.select([each < self._limit for each in followers], followers)
        return np.maximum(work.before(follower), self._last)

    def _cut_after(self, last_work: Ints) -> Ints:
        """Forward, the next layer opens with its norm. A backward layer opens with its matmuls."""
        if self._is_mirrored:
            return last_work + 1
        following = np.minimum(self._work.after(last_work), self._limit)
        norm = self._norm_starts.before(following)
        return np.where(norm > last_work, norm, following)

    def _outer_start(self, start: Ints, is_known: Flags) -> Ints:
        work, first = self._work, self._first
        floor = np.append(0, self._last[:-1] + 1)
        count = self._like(work.count(start, first), is_known)
        opening = np.where(count > 0, work.before(first, count), first).clip(floor)
        copied = opening - self._like(np.minimum(work.after(start - 1), first) - start, is_known)
        earliest = np.maximum(work.before(opening), self._outside.before(opening)) + 1
        norm = self._norm_starts.before(opening)
        found: Ints = copied if self._is_mirrored else np.where(norm >= earliest, norm, copied)
        return found.clip(np.maximum(earliest, floor))

    def _outer_stop(self, cut: Ints, last_work: Ints, is_known: Flags, is_whole: Flags) -> Ints:
        work, last = self._work, self._last
        count = self._like(work.count(last + 1, cut), is_known)
        # The number of matmuls of experts depends on the tokens, so it cannot be copied.
        has_experts = self._sequence.places(Role.EXPERTS).count(last, last_work + 1) > 0
        varies = (has_experts | (self._like(has_experts * 1, is_known) > 0)) & is_whole
        closing = np.where(varies, last_work, np.where(count > 0, work.after(last, count), last))
        closing = np.minimum(closing, self._limit - 1)
        copied: Ints = closing + self._like(cut - last_work, is_known).clip(1)
        if self._is_mirrored:
            return copied
        following = np.minimum(work.after(closing), self._outside.after(copied - 1))
        final_norm = self._norm_starts.after(copied - 1)
        is_next = (final_norm < following) & is_whole & varies
        return np.where(is_next, final_norm, np.minimum(copied, following))

    def _like(self, values: Ints, is_known: Flags) -> Ints:
        """For each block, the value of a nearby one that has the same attention kernel."""
        value = pl.when("is_known").then("value")
        nearby = value.backward_fill().forward_fill()
        blocks = pl.DataFrame(
            {"value": values, "is_known": is_known, "core": self._sequence.symbols[self._first]}
        )
        return as_ints(blocks.select(pl.coalesce(nearby.over("core"), nearby, 0)).to_series())
