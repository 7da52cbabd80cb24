"""Split and concat elimination."""

from dataclasses import replace
from functools import cache

import polars as pl

from npulens.graphs.collector import collector_paused
from npulens.graphs.model import Graph, Node, Subgraph
from npulens.graphs.passes import shape_arithmetic
from npulens.graphs.passes.copies import COPY_TYPES, Copy, DiffDim, judge_copy, resolve_diff_dim
from npulens.graphs.passes.kernel_rewrites import (
    NotRemovableError,
    Rewrite,
    remove_concat,
    remove_split,
)
from npulens.graphs.passes.lost_shapes import LostShapes
from npulens.graphs.passes.result import (
    Finding,
    Moves,
    PassResult,
    findings_frame,
    mapping_frame,
    named,
    tally,
)
from npulens.graphs.sizes import shape_text
from npulens.graphs.timing import join_if_profiled
from npulens.model.notes import counted
from npulens.profile_like import ProfileLike

TITLE = "Split/concat elimination"
_ONNX_STEPS_PORT = 4


@collector_paused()
def eliminate_split_concat(graph: Graph, *, profile: ProfileLike | None = None) -> PassResult:
    """Remove the first-dim Split, or else Concat, of each auto-fused kernel.

    A kernel is a subgraph with Load or Store nodes. Anywhere else the compiler has no such pass, so
    Splits, Concats and Slices stay, and each is judged by what it moves.
    """
    join = join_if_profiled(graph, profile)
    findings: list[Finding] = []
    moves: Moves = {}
    subgraphs = []
    judge = cache(judge_copy)
    for part in graph.subgraphs:
        if any(node.op_type in ("Load", "Store") for node in part.nodes):
            verdicts, (nodes, replaced) = _eliminate(part)
            moves |= {(part.name, old): new for old, new in replaced.items()}
            subgraphs.append(Subgraph(part.name, tuple(nodes)))
        else:
            copies = (node for node in part.nodes if node.op_type in COPY_TYPES)
            lost = LostShapes(part, graph.format)
            verdicts = {}
            for node in copies:
                outcome, reason = _settled(node) or judge(
                    node.op_type, node.input_tensors, node.output_tensors
                )
                cause = lost.explain(node) if outcome == "undecided" else ""
                verdicts[node.name] = (outcome, f"{named(node)}: {reason} {cause}".rstrip())
            replaced = {}
            subgraphs.append(part)
        findings += [
            Finding(
                part.name,
                name,
                part.by_name[name].op_type,
                outcome,
                reason,
                list(replaced) if outcome == "removed" else [name],
            )
            for name, (outcome, reason) in verdicts.items()
        ]
    frame = findings_frame(findings, join)
    after = replace(graph, subgraphs=tuple(subgraphs)) if moves else graph
    return PassResult(TITLE, _summary(frame), graph, after, mapping_frame(graph, moves), frame)


def _summary(findings: pl.DataFrame) -> str:
    if findings.is_empty():
        return "The graph has no Split, Concat or Slice."
    return f"{counted(findings.height, 'copy', 'copies')}: {tally(findings)}."


def _settled(node: Node) -> Copy | None:
    """The verdict, if the shapes of the data have no part in it."""
    if shape_arithmetic.is_shape_arithmetic(node):
        return Copy(shape_arithmetic.OUTCOME, shape_arithmetic.REASON)
    return _stepped(node)


def _stepped(node: Node) -> Copy | None:
    """ONNX's Slice takes steps, which the shapes do not show."""
    if node.op_type != "Slice" or len(node.inputs) <= _ONNX_STEPS_PORT:
        return None
    steps = node.input_tensor(_ONNX_STEPS_PORT).values
    if steps and set(steps) == {1}:
        return None
    cause = f"its steps are {shape_text(steps)}" if steps else "its steps are not constant"
    return Copy("undecided", f"Undecided, because {cause}, and only steps of 1 are judged.")


def _eliminate(kernel: Subgraph) -> tuple[dict[str, tuple[str, str]], Rewrite]:
    """The outcome and reason for each Split and Concat, and the rewrite."""
    splits = [node for node in kernel.nodes if node.op_type == "Split"]
    concats = [node for node in kernel.nodes if node.op_type == "Concat"]
    unchanged: Rewrite = (list(kernel.nodes), {})

    def refused(nodes: list[Node], cause: object) -> dict[str, tuple[str, str]]:
        return {
            node.name: ("not removable", f"{named(node)}: Not removable, because {cause}.")
            for node in nodes
        }

    if not splits or not concats:
        cause = (
            "the kernel needs both a Split and a Concat for this pass. The compiler handles a "
            "single one in a later step, so nothing needs to change"
        )
        return refused(splits + concats, cause), unchanged
    if len(concats) > 1:
        cause = (
            f"the kernel has {len(concats)} Concats ({', '.join(node.name for node in concats)}), "
            "and the pass allows one. Join all the parts in a single Concat"
        )
        return refused(splits + concats, cause), unchanged
    if waiting := next((node for node in kernel.nodes if node.control_inputs), None):
        cause = f"{named(waiting)} has a control input, which fixes the order. Remove that input"
        return refused(splits + concats, cause), unchanged

    split, concat = splits[0], concats[0]
    verdicts = refused(
        splits[1:],
        f"the pass looks only at the first Split of a kernel, {named(split)}. "
        "Use a single Split if they cut the same tensor",
    )
    target = split
    try:
        dim, is_first = _diff_dim(split)
        if is_first:
            rewrite = remove_split(kernel, split, dim)
            cause = f"the pass removes one node of each kernel, and here that is {named(split)}"
            verdicts |= refused([concat], cause)
            effect = "each part is now read straight from the kernel's input"
        else:
            verdicts |= refused([split], f"it cuts {_inner_axis(dim)}")
            target = concat
            dim, is_first = _diff_dim(concat)
            if not is_first:
                raise NotRemovableError(f"it joins {_inner_axis(dim)}")
            rewrite = remove_concat(kernel, concat, dim)
            effect = "what follows it is now computed and stored once for each part"
    except NotRemovableError as cause:
        unexamined = refused([concat], f"the pass stopped earlier, at {named(split)}: {cause}")
        return unexamined | verdicts | refused([target], cause), unchanged
    reason = f"Removed. Its parts along axis {dim} are unbroken ranges of memory, so {effect}."
    return {target.name: ("removed", f"{named(target)}: {reason}"), **verdicts}, rewrite


def _inner_axis(dim: int) -> str:
    return (
        f"axis {dim}, and an earlier axis is longer than 1, so its parts are interleaved in "
        f"memory. Lay the tensor out with axis {dim} first"
    )


def _diff_dim(node: Node) -> DiffDim:
    found = resolve_diff_dim(node.input_tensor(0).shape, node.output_tensor(0).shape)
    if isinstance(found, str):
        raise NotRemovableError(f"{found}. Use fixed or named sizes")
    return found
