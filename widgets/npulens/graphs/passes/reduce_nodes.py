"""Reduce axis merging, applied to each reduce of a graph or a kernel table."""

import re
from dataclasses import replace
from functools import cache
from numbers import Integral

import polars as pl

from npulens.chips.chip import Chip
from npulens.chips.lookup import ChipLike, as_chip
from npulens.graphs.collector import collector_paused
from npulens.graphs.dtypes import dtype_bytes, is_packed
from npulens.graphs.model import Graph, Node, Subgraph, Tensor, with_attrs
from npulens.graphs.passes import shape_arithmetic
from npulens.graphs.passes.lost_shapes import EARLIER_DUMP, LostShapes
from npulens.graphs.passes.reduce_block import (
    ReduceBlock,
    candidate_axes,
    in_words,
    padding_text,
    reduce_block,
)
from npulens.graphs.passes.result import (
    Finding,
    PassResult,
    findings_frame,
    mapping_frame,
    named,
    tally,
)
from npulens.graphs.sizes import Shape, is_known, shape_text
from npulens.graphs.timing import join_if_profiled
from npulens.model.notes import counted
from npulens.profile_like import ProfileLike

TITLE = "Reduce axis merging"
# Not ReduceScatter, a collective, nor LpNormUpdate, which only takes the root.
REDUCE_TYPES = r"^(?:Reduce(?:[^S]|S[^c])|Arg(?:Max|Min)|LpNorm(?:$|[^U]))"
# TensorFlow's and the auto-fuser's names. In ONNX the same ones work element by element.
_BARE_TYPES = {"Sum", "Mean", "Max", "Min", "Prod", "All", "Any"}
_AXIS_ATTRS = ("axes", "axis", "dimension", "dim")
_AMBIGUOUS = (
    "The file does not give its axes (DUMP_GE_GRAPH=1 keeps them), and this is one choice that "
    "fits the shapes."
)


@collector_paused()
def merge_reduce_axes(
    graph: Graph, *, chip: ChipLike | None = None, profile: ProfileLike | None = None
) -> PassResult:
    """Estimate each reduce's merged block, and note it in the node's `merged_block` attribute.

    Where a dump has lost the axes they are inferred from shapes, with one finding per candidate.
    """
    join = join_if_profiled(graph, profile)
    resolved = as_chip(chip)
    blocks_of = cache(lambda *reduce: possible_blocks(*reduce, chip=resolved))
    describe = cache(in_words)
    lost = {part.name: LostShapes(part, graph.format) for part in graph.subgraphs}
    findings: list[Finding] = []
    blocks: list[ReduceBlock | None] = []

    def merged(subgraph: str, node: Node) -> Node:
        if not _is_reduce(node, graph.format):
            return node

        def note(outcome: str, reason: str, block: ReduceBlock | None = None) -> None:
            reason = f"{named(node)}: {reason}"
            findings.append(
                Finding(subgraph, node.name, node.op_type, outcome, reason, [node.name])
            )
            blocks.append(block)

        if shape_arithmetic.is_shape_arithmetic(node):
            note(shape_arithmetic.OUTCOME, shape_arithmetic.REASON)
            return node
        tensor, axes = node.input_tensor(0), _axes(node, graph.format)
        found = blocks_of(tensor, node.output_tensor(0).shape, axes)
        if isinstance(found, str):
            details = [_padding_at_any_size(tensor, axes), lost[subgraph].explain(node)]
            note("unknown", " ".join(filter(None, [found, *details])))
            return node
        for block in found:
            if len(found) > 1:
                note("ambiguous", f"{_AMBIGUOUS} {describe(block)}", block)
            else:
                note(_outcome(block), describe(block), block)
        texts = (f"{block.pattern} {block.first} × {block.last}" for block in found)
        return with_attrs(node, merged_block=" or ".join(texts))

    subgraphs = tuple(
        Subgraph(part.name, tuple(merged(part.name, node) for node in part.nodes))
        for part in graph.subgraphs
    )
    figures = {
        "pattern": pl.Series([block and block.pattern for block in blocks], dtype=pl.String),
        "block": pl.Series([b and f"{b.first} × {b.last}" for b in blocks], dtype=pl.String),
        "waste": pl.Series([block and block.waste for block in blocks], dtype=pl.Float64),
        "fits_ub": pl.Series([block and block.fits_ub for block in blocks], dtype=pl.Boolean),
    }
    frame = findings_frame(findings, join, figures)
    after = replace(graph, subgraphs=subgraphs) if findings else graph
    mapping = mapping_frame(graph, {})
    return PassResult(TITLE, _summary(frame), graph, after, mapping, frame)


def possible_blocks(
    tensor: Tensor, output: Shape | None, axes: tuple[int, ...] | None, *, chip: Chip | None = None
) -> list[ReduceBlock] | str:
    """The block for each reading of a reduce, or why there is none."""
    shape = tensor.shape
    if shape is None or not is_known(shape):
        written = "" if shape is None else f" {shape_text(shape)}"
        return f"Not estimated, because its input's shape{written} is not fully known."
    if 0 in shape:
        return "Its input is empty, so there is nothing to reduce."
    if dtype_bytes(tensor.dtype) is None:
        return (
            "Not estimated, because the size of an element is unknown: "
            f"its input's dtype is {tensor.dtype or 'not recorded'}."
        )
    if is_packed(tensor.layout):
        return (
            f"Not estimated, because its input is stored in tiles (format {tensor.layout}), "
            f"which hides the model's axes. {EARLIER_DUMP}"
        )
    if axes is not None and all(-len(shape) <= axis < len(shape) for axis in axes):
        candidates = [axes]
    elif output is None:
        return "Not estimated, because neither its axes nor its output's shape is known."
    else:
        candidates = candidate_axes(shape, output)
    blocks = [reduce_block(shape, candidate, tensor.dtype, chip=chip) for candidate in candidates]
    return blocks or (
        f"Not estimated, because its axes are not recorded, and no choice of axes turns "
        f"{shape_text(shape)} into {shape_text(output or ())}."
    )


def _padding_at_any_size(tensor: Tensor, axes: tuple[int, ...] | None) -> str:
    """An unknown batch size does not change the padding, as long as it is not part of a row."""
    if tensor.shape is None or axes is None or is_known(tensor.shape):
        return ""
    texts = set()
    for size in (2, 3):
        shape = tuple(size if each is None else each for each in tensor.shape)
        found = possible_blocks(tensor._replace(shape=shape), None, axes)
        if isinstance(found, str) or found[0].pattern == "copy" or found[0].waste is None:
            return ""
        texts.add(padding_text(found[0]))
    return (
        f"The padding does not depend on the missing sizes. {texts.pop()}"
        if len(texts) == 1
        else ""
    )


def _is_reduce(node: Node, file_format: str) -> bool:
    if node.op_type in _BARE_TYPES:
        return file_format != "onnx"
    return re.match(REDUCE_TYPES, node.op_type) is not None and node.op_type != "LpNormalization"


def _axes(node: Node, file_format: str) -> tuple[int, ...] | None:
    for name in _AXIS_ATTRS:
        if isinstance(value := node.attrs.get(name), int):
            return (value,)
        if (
            isinstance(value, list | tuple)
            and value
            and all(isinstance(a, Integral) for a in value)
        ):
            return tuple(value)
    if (
        file_format == "onnx"
        and len(node.inputs) == 1
        and not node.attrs.get("noop_with_empty_axes")
    ):
        rank = len(node.input_tensor(0).shape or ())
        return (0,) if node.op_type.startswith("Arg") else tuple(range(rank))
    axes = node.input_tensor(1).values
    # In ONNX an empty list may mean all axes or none, which the shapes decide.
    is_usable = axes is not None and all(isinstance(axis, int) for axis in axes)
    return axes if is_usable and (axes or file_format.startswith("tf")) else None


def _outcome(block: ReduceBlock) -> str:
    if block.pattern == "copy":
        return "copy"
    return "padded" if block.is_wasteful else "reordered" if block.is_reordered else "merged"


def _summary(findings: pl.DataFrame) -> str:
    nodes = findings.unique(["subgraph", "node"])
    if nodes.is_empty():
        return "The graph has no reduce."
    return f"{counted(nodes.height, 'reduce')}: {tally(nodes)}. The blocks are estimates."
