"""The attention blocks of a sequence, and the passes through the model that they make up."""

from dataclasses import dataclass

import numpy as np

from npulens.model.layers.roles import Role
from npulens.model.layers.sequence import Flags, Sequence
from npulens.model.tables import Ints

# An output projection, an MLP and the next input projection take at least this many.
_WORK_BETWEEN_LAYERS = 3
_ALWAYS_OUTSIDE = (Role.EMBEDDING, Role.HEAD, Role.OPTIMIZER)
# Between two lookups of this distance in layers, one is taken to be part of a layer.
_ALTERNATION = 2


@dataclass(frozen=True)
class Blocks:
    """One entry for each attention block, in order."""

    first: Ints
    last: Ints
    is_backward: Flags

    def __len__(self) -> int:
        return len(self.first)


@dataclass(frozen=True)
class Passes:
    """For each of the blocks."""

    # Blocks of one pass through the layers share this. A recomputed one has its backward pass's.
    number: Ints
    is_recomputed: Flags


def attention_blocks(sequence: Sequence) -> Blocks:
    """Attention kernels make one block unless the rest of a layer lies between them."""
    cores = np.flatnonzero(_is_core(sequence))
    if not len(cores):
        return Blocks(cores, cores, cores > 0)
    start, stop = cores[:-1] + 1, cores[1:]
    parts = sequence.places(Role.NORM, Role.ACTIVATION).count(start, stop) > 0
    parts |= sequence.work.count(start, stop) >= _WORK_BETWEEN_LAYERS
    if len(parts) and not parts.any():
        # Names say nothing here, so the long gaps are taken to be the rest of a layer.
        parts = stop - start >= max(np.quantile(stop - start, 0.75) / 2, _WORK_BETWEEN_LAYERS)
    opens = np.flatnonzero(np.append(True, parts))
    return Blocks(
        first=cores[opens],
        last=cores[np.append(parts, True)],
        is_backward=np.logical_or.reduceat(sequence.is_gradient[cores], opens),
    )


def _is_core(sequence: Sequence) -> Flags:
    """Fused attention, a softmax between two matmuls, or a state-space block's time step."""
    is_core = sequence.has(Role.ATTENTION)
    roles = np.append(sequence.roles, np.int8(Role.OTHER))
    softmax = sequence.places(Role.SOFTMAX).all
    telling = (Role.MATMUL, Role.EXPERTS, Role.HEAD, Role.NORM, Role.ACTIVATION)
    near = sequence.places(*telling)
    # A router picks from its softmax with a lookup, whose gradient is a scatter.
    is_gradient = sequence.is_gradient[softmax]
    scatter_or, lookup_or = (sequence.places(*telling, r) for r in (Role.SCATTER, Role.LOOKUP))
    earlier = np.where(is_gradient, scatter_or.before(softmax), near.before(softmax))
    later = np.where(is_gradient, near.after(softmax), lookup_or.after(softmax))
    # A classifier's softmax also lies between matmuls, but those have activations beside them.
    beyond = roles[near.before(earlier)], roles[near.after(later)]
    is_core[softmax] = (roles[earlier] == Role.MATMUL) & (roles[later] == Role.MATMUL)
    is_core[softmax] &= (beyond[0] != Role.ACTIVATION) & (beyond[1] != Role.ACTIVATION)

    steps = sequence.places(Role.SOFTPLUS).all
    near = sequence.places(Role.CONVOLUTION, Role.SOFTPLUS, Role.ATTENTION)
    beside = np.where(sequence.is_gradient[steps], near.after(steps), near.before(steps))
    is_core[steps] = roles[beside] == Role.CONVOLUTION
    return is_core


def passes_of(sequence: Sequence, blocks: Blocks, steps: Ints) -> Passes:
    """A pass ends with its step or its direction, and where the model's head or input runs."""
    is_cut = np.append(True, (steps[1:] != steps[:-1]) | _leaves_the_layers(sequence, blocks))
    is_recomputed = _is_recomputed(blocks.is_backward, is_cut)
    is_backward = blocks.is_backward | is_recomputed
    opens = is_cut | (is_backward != np.roll(is_backward, 1))
    if is_backward.any():
        opens |= _further_micro_batches(opens, is_backward, is_recomputed)
    return Passes(np.cumsum(opens), is_recomputed)


def _leaves_the_layers(sequence: Sequence, blocks: Blocks) -> Flags:
    """For each gap between blocks, whether it runs something that the gaps beside it do not."""
    gaps = len(blocks) - 1
    always = sequence.has(*_ALWAYS_OUTSIDE)
    places = np.union1d(np.flatnonzero(always), _embedding_lookups(sequence, blocks))
    gap = blocks.first.searchsorted(places) - 1
    keys = sequence.symbols[places] * (gaps + 2 * _ALTERNATION + 2) + gap
    # What lies outside the first and the last block is in no gap.
    known = keys[(gap >= 0) & (gap < gaps)]
    same_way = np.append(blocks.is_backward[1:] == blocks.is_backward[:-1], [False] * _ALTERNATION)

    def recurs(distance: int) -> Flags:
        before, after = (
            np.isin(keys + way, known) & same_way.take(gap + way, mode="clip")
            for way in (-distance, distance)
        )
        either: Flags = before | after
        return either

    is_own = ~recurs(1) & (always[places] | ~recurs(_ALTERNATION))
    return np.isin(np.arange(gaps), gap[is_own])


def _embedding_lookups(sequence: Sequence, blocks: Blocks) -> Ints:
    """Such a lookup also ran before the first layer, and a norm follows it at once.

    Or else a layer's opening norm and projection follow it, and its gap has one lookup and one
    norm too many: the model's final one. That also holds where the capture begins inside a pass.
    """
    lookups = sequence.places(Role.LOOKUP).all
    norm, following = sequence.norms.after(lookups), blocks.first.searchsorted(lookups)
    is_early = np.isin(sequence.symbols[lookups], sequence.symbols[: blocks.first[0]])
    is_early &= norm < sequence.work.after(lookups)
    gaps = blocks.last[:-1], blocks.first[1:]
    norms, looked_up = sequence.norm_starts.count(*gaps), sequence.places(Role.LOOKUP).count(*gaps)
    is_fuller = (norms > _beside(norms)) & (_beside(norms) > 0) & (looked_up > _beside(looked_up))
    has_more = np.concatenate([[False], is_fuller, [False]])
    has_more[:-1] &= ~blocks.is_backward
    opens_layer = sequence.work.after(norm) < np.append(blocks.first, 0)[following]
    return lookups.compress(is_early | (has_more[following] & opens_layer))


def _beside(counts: Ints) -> Ints:
    """The larger of each count's two neighbours."""
    larger: Ints = np.maximum(np.append(0, counts)[:-1], np.append(counts, 0)[1:])
    return larger


def _is_recomputed(is_backward: Flags, is_cut: Flags) -> Flags:
    """A forward block that runs just before its own backward block, within a backward pass."""
    joins_backward = np.append(is_backward[1:] & ~is_cut[1:], False) & ~is_backward
    is_inside = joins_backward & np.append(False, is_backward[:-1]) & ~is_cut
    is_first: Flags = joins_backward & np.append(is_inside, [False, False])[2:]
    return np.where(is_first, True, is_inside)


def _further_micro_batches(opens: Flags, is_backward: Flags, is_recomputed: Flags) -> Flags:
    """A middle stage of a pipeline runs micro-batches with nothing between them.

    Its passes show their length where the direction changes, and longer ones are multiples.
    """
    first, number = np.flatnonzero(opens), np.cumsum(opens) - 1
    lengths = np.add.reduceat(~is_recomputed, first)
    forward, backward = lengths[~is_backward[first]], lengths[is_backward[first]]
    shared = np.intersect1d(forward, backward)
    if not len(shared) or (length := shared.min()) < 2:
        return np.zeros(len(opens), bool)
    # An encoder may have a fraction of its decoder's layers, but then each is cut by its own input.
    is_multiple = (lengths % length == 0) & (np.mean(lengths == length) > 0.5)
    earlier: Ints = np.cumsum(~is_recomputed) - ~is_recomputed
    # A backward pass opens with the block that it recomputes first.
    may_open = is_multiple[number] & ~np.roll(is_recomputed, 1)
    further: Flags = may_open & ((earlier - earlier[first[number]]) % length == 0)
    return further
