"""From a tensor and the axes to reduce, to the padded block that the vector unit works on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from numbers import Integral
from typing import Literal, NamedTuple

from npulens.chips.lookup import ChipLike, as_chip
from npulens.errors import InputError
from npulens.graphs.dtypes import dtype_bytes, given_dtype
from npulens.graphs.passes.reduce_merge import ALIGNMENT_BYTES, merged_reduce_shape
from npulens.graphs.sizes import Size, as_shape, dense_strides, round_up, shape_text

# Below this share, padding costs less than the layout change that would remove it.
NOTABLE_WASTE = 0.2
# The search for axes is exponential in the rank. CANN's own limit is 8.
_HIGHEST_RANK = 12


class AxisGroup(NamedTuple):
    """Neighbouring axes of one kind, multiplied together."""

    axes: tuple[int, ...]
    size: Size
    is_reduced: bool


@dataclass(frozen=True)
class ReduceBlock:
    """A whole tensor as one tile of `first × last` elements. Every figure is an estimate.

    `pattern` is AR if `last` is reduced, RA if `first` is, and "copy" if only axes of size 1 are.
    `docs/graph-passes.md` lists the members.
    """

    shape: tuple[Size, ...]
    axes: tuple[int, ...]
    dtype: str
    pattern: Literal["AR", "RA", "copy"]
    first: Size
    last: Size
    # The merged axes in the tensor's order, and the same in the block's.
    _groups: tuple[AxisGroup, ...]
    _tile: tuple[AxisGroup, ...]
    _element_bytes: int
    _ub_bytes: int | None

    @property
    def _unit(self) -> int:
        """The innermost group is padded to a multiple of this many elements."""
        return ALIGNMENT_BYTES // self._element_bytes

    @property
    def waste(self) -> float | None:
        """The share of the block that is padding. None if it depends on a symbol."""
        if self.pattern == "copy":
            return 0.0
        row = self._tile[-1].size
        return 1 - row / int(round_up(row, self._unit)) if isinstance(row, int) else None

    @property
    def block_bytes(self) -> Size:
        return self.first * self.last * self._element_bytes

    @property
    def fits_ub(self) -> bool | None:
        """Whether the block fits one core's UB. None without a chip, or with symbolic sizes."""
        return self._fits(self.block_bytes)

    @property
    def is_wasteful(self) -> bool:
        # A single row is short of less than 32 bytes, whatever the share.
        return len(self._tile) > 1 and (self.waste or 0) >= NOTABLE_WASTE

    @property
    def is_reordered(self) -> bool:
        return len(self._groups) > 2

    def advice(self) -> list[str]:
        notes = []
        if self.is_wasteful:
            notes.append(
                f"Make the size of {_axes_text(self._tile[-1].axes)} a multiple of {self._unit}, "
                "or put a long axis last."
            )
        if self.is_reordered:
            notes.append(_reordering_advice([g.axes for g in self._groups if g.is_reduced]))
        if self.pattern == "AR" and self._fits(self.last * self._element_bytes) is False:
            notes.append(
                "The values for one result do not fit the on-chip buffer (UB), so they are "
                "reduced in several rounds."
            )
        return notes

    def _fits(self, size_bytes: Size) -> bool | None:
        if self._ub_bytes is None or not isinstance(size_bytes, int):
            return None
        return size_bytes <= self._ub_bytes

    def __repr__(self) -> str:
        subject = f"{shape_text(self.shape)} {self.dtype} over axes {list(self.axes)}"
        if self.pattern == "copy":
            return f"{subject} is only a copy"
        padding = "padding unknown" if self.waste is None else f"{self.waste:.1%} padding"
        fit = {True: ", fits the UB", False: ", larger than the UB", None: ""}[self.fits_ub]
        return f"{subject}: {self.pattern} {self.first} × {self.last}, {padding}{fit}"


def _axes_text(axes: Sequence[int]) -> str:
    *others, last = map(str, axes)
    return f"axes {', '.join(others)} and {last}" if others else f"axis {last}"


def _reordering_advice(reduced: Sequence[Sequence[int]]) -> str:
    slowly = "so the data is read in another order than it is stored, which is slower"
    if len(reduced) > 1:
        return f"A kept axis lies between reduced ones, {slowly}. Make the reduced axes adjacent."
    them = "it" if len(reduced[0]) == 1 else "them"
    return (
        f"Kept axes lie both before and after the reduced {_axes_text(reduced[0])}, {slowly}. "
        f"Lay the tensor out with {them} first or last."
    )


def padding_text(block: ReduceBlock) -> str:
    """The padding of one row, for a block that is no copy and whose rows have a known size."""
    size = block._tile[-1].size
    if not block.waste:
        return f"Its rows of {size:,} elements need no padding."
    return (
        f"Each row of {size:,} elements is padded to {round_up(size, block._unit):,}, a multiple "
        f"of {ALIGNMENT_BYTES} bytes, so {block.waste:.1%} of the block is padding."
    )


def in_words(block: ReduceBlock) -> str:
    """What the block is and what to change, for a reader who does not know the compiler."""
    tensor = f"{shape_text(block.shape)} {block.dtype}"
    if block.pattern == "copy":
        return f"No reduced axis of {tensor} is longer than 1, so the data is only copied."
    direction = "along its rows" if block.pattern == "AR" else "down its columns"
    padding = "The padding depends on the symbolic sizes."
    is_fine = block.waste is not None and not block.advice()
    sentences = [
        f"Reducing {tensor} over {_axes_text(block.axes)} works on a block of "
        f"{block.first} × {block.last}, {direction}.",
        padding if block.waste is None else padding_text(block),
        *(["Nothing needs to change."] if is_fine else block.advice()),
    ]
    return " ".join(sentences)


def reduce_block(
    shape: Iterable[object],
    axes: int | Iterable[int] | None,
    dtype: object,
    *,
    chip: ChipLike | None = None,
) -> ReduceBlock:
    """The block for reducing a tensor over `axes`, or over all of them if that is None.

    Sizes may be symbols such as `"s0"`. With a `chip`, the block says whether it fits the UB.
    """
    sizes = as_shape(shape)
    if None in sizes or 0 in sizes:
        raise InputError(
            f"Each size must be positive and whole, or a symbol, unlike {shape_text(sizes)}."
        )
    name = given_dtype(dtype)
    element_bytes = dtype_bytes(name)
    if name is None or element_bytes is None:
        raise InputError(f"{dtype!r} is not a dtype of whole bytes, such as 'float16' or 'bf16'.")
    ub_bytes = None if chip is None else as_chip(chip).memory_bytes("UB")
    reduced = _normalised(axes, len(sizes))
    live = [axis for axis, size in enumerate(sizes) if size != 1]
    runs = [(kind, tuple(run)) for kind, run in groupby(live, reduced.__contains__)]
    groups = tuple(AxisGroup(run, math.prod(sizes[i] for i in run), kind) for kind, run in runs)

    pattern: Literal["AR", "RA", "copy"] = "copy"
    tile, block = groups, (1, math.prod(group.size for group in groups))
    if any(group.is_reduced for group in groups):
        pattern = "AR" if groups[-1].is_reduced else "RA"
        tile = tuple(sorted(groups, key=lambda group: group.is_reduced == groups[-1].is_reduced))
        repeats = [group.size for group in tile]
        source = dense_strides(repeats, row_unit=ALIGNMENT_BYTES // element_bytes)
        # Of the destination's strides, only which are zero matters.
        destination = [int(not group.is_reduced) for group in tile]
        block = merged_reduce_shape(repeats, source, destination, element_bytes) or block
    return ReduceBlock(sizes, reduced, name, pattern, *block, groups, tile, element_bytes, ub_bytes)


def _normalised(axes: int | Iterable[int] | None, rank: int) -> tuple[int, ...]:
    listed = range(rank) if axes is None else list(axes) if isinstance(axes, Iterable) else [axes]
    for axis in listed:
        if not isinstance(axis, Integral) or not -rank <= int(axis) < rank:
            raise InputError(f"A shape of rank {rank} has no axis {axis!r}.")
    return tuple(sorted({int(axis) % rank for axis in listed}))


def candidate_axes(shape: Sequence[Size], output: Sequence[Size]) -> list[tuple[int, ...]]:
    """Each set of axes whose reduction gives `output`, with or without kept 1s.

    Axes of size 1 change nothing and are left out.
    """
    rank = len(shape)
    if len(output) == rank:
        axes = tuple(axis for axis in range(rank) if shape[axis] != output[axis])
        return [axes] if all(output[axis] == 1 for axis in axes) else []
    if len(output) > rank or rank > _HIGHEST_RANK:
        return []

    def dropping_to(kept: Sequence[Size]) -> list[tuple[int, ...]]:
        return [
            axes
            for axes in combinations(range(rank), rank - len(kept))
            if [size for axis, size in enumerate(shape) if axis not in axes] == list(kept)
        ]

    # Some kernels write a scalar as [1].
    found = dropping_to(output) or dropping_to([size for size in output if size != 1])
    return list(dict.fromkeys(tuple(axis for axis in axes if shape[axis] != 1) for axes in found))
