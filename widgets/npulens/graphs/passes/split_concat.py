"""Split and concat elimination."""

from dataclasses import replace
from functools import cache

import polars as pl

from npulens.graphs.collector import collector_paused
from npulens.graphs.model import Graph, Node, Subgraph
from npulens.graphs.passes.copies import COPY_TYPES, Copy, DiffDim, judge_copy, resolve_diff_dim
from npulens.graphs.passes.kernel_rewrites import (
    NotRemovableError,
    Rewrite,
    remove_concat,
    remove_split,
)
from npulens.graphs.passes.result import (
    Finding,
    Moves,
    PassResult,
    findings_frame,
    mapping_frame,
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
            verdicts = {
                node.name: _stepped(node)
                or judge(node.op_type, node.input_tensors, node.output_tensors)
                for node in copies
            }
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


def _stepped(node: Node) -> Copy | None:
    """ONNX's Slice takes steps, which the shapes do not show."""
    if node.op_type != "Slice" or len(node.inputs) <= _ONNX_STEPS_PORT:
        return None
    steps = node.input_tensor(_ONNX_STEPS_PORT).values
    if steps and set(steps) == {1}:
        return None
    return Copy("undecided", f"Undecided, because its steps are {shape_text(steps or [None])}.")


def _eliminate(kernel: Subgraph) -> tuple[dict[str, tuple[str, str]], Rewrite]:
    """The outcome and reason for each Split and Concat, and the rewrite."""
    splits = [node for node in kernel.nodes if node.op_type == "Split"]
    concats = [node for node in kernel.nodes if node.op_type == "Concat"]
    unchanged: Rewrite = (list(kernel.nodes), {})

    def refused(nodes: list[Node], cause: object) -> dict[str, tuple[str, str]]:
        return {node.name: ("not removable", f"Not removable, because {cause}.") for node in nodes}

    if not splits or not concats:
        cause = "the kernel needs both a Split and a Concat. A lone one is left to the scheduler"
        return refused(splits + concats, cause), unchanged
    if len(concats) > 1:
        cause = f"the kernel has {len(concats)} Concats, and the pass allows one"
        return refused(splits + concats, cause), unchanged
    if any(node.control_inputs for node in kernel.nodes):
        return refused(splits + concats, "the kernel has control edges"), unchanged

    split, concat = splits[0], concats[0]
    verdicts = refused(splits[1:], "only the first Split of a kernel is examined")
    target = split
    try:
        dim, is_first = _diff_dim(split)
        if is_first:
            verdicts |= refused([concat], "the pass stops at a first-dim Split")
            rewrite = remove_split(kernel, split, dim)
            effect = "each part is now a Load of its own"
        else:
            verdicts |= refused([split], f"it cuts axis {dim}, which is not the first dim")
            target = concat
            dim, is_first = _diff_dim(concat)
            if not is_first:
                raise NotRemovableError(f"it joins axis {dim}, which is not the first dim")
            rewrite = remove_concat(kernel, concat, dim)
            effect = "what follows it is now computed and stored once for each part"
    except NotRemovableError as cause:
        unexamined = refused([concat], "the pass fails on the Split")
        return unexamined | verdicts | refused([target], cause), unchanged
    return {
        target.name: ("removed", f"Axis {dim} is the first dim, so {effect}."),
        **verdicts,
    }, rewrite


def _diff_dim(node: Node) -> DiffDim:
    found = resolve_diff_dim(node.input_tensor(0).shape, node.output_tensor(0).shape)
    if isinstance(found, str):
        raise NotRemovableError(found)
    return found
