"""The reduce explainer."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Annotated

import traitlets

from npulens.chips.chip import Chip
from npulens.chips.lookup import ChipLike, as_chip
from npulens.errors import InputError
from npulens.graphs.passes.reduce_block import AxisGroup, ReduceBlock, reduce_block
from npulens.graphs.sizes import round_up
from npulens.views.core.base import View
from npulens.views.core.questions import Answers, Arguments, Questions, Requests, TypeScript
from npulens.views.core.snapshot import Snapshot
from npulens.views.reduce.snapshot import reduce_snapshot

# One of each width. Nothing else about a dtype matters here.
_DTYPES = ("FLOAT", "FLOAT16", "INT8", "INT64")
# CANN's own limit. A saved page holds an answer for every set of axes.
_HIGHEST_RANK = 8
_COMMA = re.compile(r"[,;\uff0c]")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_BEFORE_ZERO = re.compile(r"(?<=\d),(?=0\d\d(?!\d))")
_OTHER_GAP = re.compile(r"[\s×;]|\d[xX]\d")
# Spaces around an operator, as in `s0 + 4`, lie within one size.
_GAP = re.compile(r"\s*×\s*|(?<=\d)[xX]|\s+[xX](?=[\s\d])|(?<=\w)\s+(?=-?\w)")


REDUCE_QUESTIONS = Questions()


class ReduceSource:
    def __init__(self, block: ReduceBlock, chip: Chip | None) -> None:
        self.shown, self._chip = block, chip
        self.dtypes = list(dict.fromkeys([block.dtype, *_DTYPES]))

    def summary(self) -> dict[str, object]:
        chip = self._chip and self._chip.name
        return {"dtypes": self.dtypes, "chip": chip, "explanation": _explanation(self.shown)}

    def answers(self) -> Answers:
        return REDUCE_QUESTIONS.answers(self)

    def recorded(self) -> Requests:
        return REDUCE_QUESTIONS.recorded(self)

    def _every_variant(self) -> Iterator[Arguments]:
        rank = len(self.shown.shape)
        for count, dtype in product(range(rank + 1), self.dtypes):
            for axes in combinations(range(rank), count):
                yield _arguments(self.shown) | {"axes": list(axes), "dtype": dtype}

    def block(self, shape: str, axes: list[int], dtype: str) -> ReduceBlock:
        """`shape` is as people type it: `4096, 3`, `[4096, 3]`, `4096 3` or `4,096x3`."""
        bare = re.sub(r"^\s*[\[(](.*)[\])]\s*$", r"\1", shape).strip()
        # Where only commas part the sizes, only a leading zero shows one to be inside a number.
        bare = (_THOUSANDS if _OTHER_GAP.search(bare) else _BEFORE_ZERO).sub("", bare)
        sizes = list(filter(str.strip, (_COMMA if _COMMA.search(bare) else _GAP).split(bare)))
        if not 0 < len(sizes) <= _HIGHEST_RANK or re.search(r"\d\.\d", bare):
            raise InputError(f"Give 1 to {_HIGHEST_RANK} whole sizes or symbols, such as 4096, 3.")
        return reduce_block(
            sizes, [axis for axis in axes if axis < len(sizes)], dtype, chip=self._chip
        )

    @REDUCE_QUESTIONS.declare(recorded=_every_variant)
    def explanation(
        self, shape: str, axes: list[int], dtype: str
    ) -> Annotated[dict[str, object], TypeScript("reduce/data", "ExplanationOrError")]:
        try:
            return _explanation(self.block(shape, axes, dtype))
        except InputError as error:
            return {"error": str(error)}


class ReduceExplainer(View):
    """Draws how a reduce's axes merge into one 2-D block, and how much of that is padding.

    The arguments are those of `reduce_block`. `block` follows what is on screen.
    """

    _kind = traitlets.Unicode("reduce").tag(sync=True)
    block = traitlets.Instance(ReduceBlock, read_only=True)
    # A `Reduce` of js/reduce/data.ts.
    _reduce = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        shape: Iterable[object],
        axes: int | Iterable[int] | None,
        dtype: object,
        *,
        chip: ChipLike | None = None,
    ) -> None:
        chip = as_chip(chip)
        block = reduce_block(shape, axes, dtype, chip=chip)
        if not 0 < len(block.shape) <= _HIGHEST_RANK:
            raise InputError(f"The explainer draws 1 to {_HIGHEST_RANK} axes. Use nl.reduce_block.")
        self._blocks = ReduceSource(block, chip)
        super().__init__(self._blocks, _reduce=_arguments(block))

    @traitlets.observe("_reduce")
    def _resolve_block(self, _: object) -> None:
        self._blocks.shown = self._blocks.block(**self._reduce)
        self.set_trait("block", self._blocks.shown)

    def _title(self) -> str:
        return "Reduce explainer"

    def _snapshot(self) -> Snapshot:
        return reduce_snapshot(self.block)

    def __repr__(self) -> str:
        return f"ReduceExplainer({self.block})"


def _arguments(block: ReduceBlock) -> dict[str, object]:
    return {
        "shape": ", ".join(map(str, block.shape)),
        "axes": list(block.axes),
        "dtype": block.dtype,
    }


def _explanation(block: ReduceBlock) -> dict[str, object]:
    def plain(size: object) -> int | str:
        return size if isinstance(size, int) and size < 2**53 else str(size)

    def drawn(group: AxisGroup) -> dict[str, object]:
        return {"axes": group.axes, "size": plain(group.size), "is_reduced": group.is_reduced}

    padded_row = round_up(block._tile[-1].size, block._unit) if block._tile else block._unit
    return {
        "reduce": _arguments(block),
        "sizes": list(map(plain, block.shape)),
        "groups": list(map(drawn, block._groups)),
        "tile": list(map(drawn, block._tile)),
        "pattern": block.pattern,
        "first": plain(block.first),
        "last": plain(block.last),
        "unit": block._unit,
        "padded_row": plain(padded_row),
        "waste": block.waste,
        "block_bytes": plain(block.block_bytes),
        "ub_bytes": block._ub_bytes,
        "fits_ub": block.fits_ub,
        "advice": block.advice(),
    }
