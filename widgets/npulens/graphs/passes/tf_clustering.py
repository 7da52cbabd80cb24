"""AICPU TF clustering: runs of TensorFlow kernels become single launches."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from npulens.errors import InputError
from npulens.graphs.collector import collector_paused
from npulens.graphs.model import Graph
from npulens.graphs.passes.result import PassResult, findings_frame, mapping_frame
from npulens.graphs.passes.tf_kernels import TfKernels, TfOps, find_tf_kernels
from npulens.graphs.passes.tf_scan import Settings
from npulens.graphs.passes.tf_subgraph import SubgraphClustering
from npulens.graphs.timing import join_if_profiled
from npulens.model.notes import counted
from npulens.profile_like import ProfileLike

TITLE = "AICPU TF clustering"
_SMALLEST_CLUSTER = 2
_NO_EVIDENCE = (
    "Nothing in this graph says which ops are TF kernels, so clusters are unknown. Pass tf_ops= "
    "(op types, or the path of CANN's tf_kernel.json) or the profile= of its own run, or load the "
    "Build ge_proto dump."
)


@collector_paused()
def cluster_tf_ops(
    graph: Graph,
    *,
    tf_ops: TfOps | None = None,
    profile: ProfileLike | None = None,
    min_size: int = _SMALLEST_CLUSTER,
    debug: bool = True,
    fusion: bool = True,
    auto_threads: bool | Collection[str] = False,
) -> PassResult:
    """Fuse runs of TF kernels into FunctionOp nodes, and say why each other one stays alone.

    `min_size`, `debug` and `fusion` are CANN's OpFusionMinNum, TfDebugMode and tf_op_fussion.
    `auto_threads` names the nodes whose FFTS thread mode is automatic, or is True for all.
    """
    if not isinstance(min_size, int):
        raise InputError(f"min_size is a whole number of nodes, not {min_size!r}.")
    join = join_if_profiled(graph, profile)
    kernels = find_tf_kernels(graph, tf_ops, join)
    kernels = kernels and replace(kernels, debug=debug)
    automatic = {graph.node(name).name for name in _names(auto_threads)}
    settings = Settings(
        max(min_size, _SMALLEST_CLUSTER),
        fusion,
        lambda node: auto_threads is True or node.name in automatic,
    )
    parts = (
        [SubgraphClustering(part, kernels, settings) for part in graph.subgraphs] if kernels else []
    )
    saved = pl.Series([count for part in parts for count in part.launches_saved], dtype=pl.Int64)
    findings = findings_frame(
        [finding for part in parts for finding in part.findings], join, {"launches_saved": saved}
    )
    moves = {(part.result.name, old): [new] for part in parts for old, new in part.renamed.items()}
    is_changed = any(
        new.result is not old for new, old in zip(parts, graph.subgraphs, strict=False)
    )
    return PassResult(
        TITLE,
        _summary(findings, kernels) if kernels else _NO_EVIDENCE,
        graph,
        replace(graph, subgraphs=tuple(part.result for part in parts)) if is_changed else graph,
        mapping_frame(graph, moves),
        findings,
    )


def _names(auto_threads: bool | Collection[str]) -> Collection[str]:
    if not isinstance(auto_threads, bool | Collection):
        raise InputError(f"auto_threads is True, False or names of nodes, not {auto_threads!r}.")
    if isinstance(auto_threads, bool):
        return ()
    return [auto_threads] if isinstance(auto_threads, str) else auto_threads


def _summary(findings: pl.DataFrame, kernels: TfKernels) -> str:
    evidence = f"TF kernels are taken from {kernels.evidence}."
    if findings.is_empty():
        return f"No node runs as a TF kernel on the AICPU. {evidence}"
    counts = dict(findings["outcome"].value_counts().iter_rows())
    clusters = counted(counts.get("cluster", 0), "cluster")
    launches = counted(int(findings["launches_saved"].sum()), "launch", "launches")
    fused = f", {counts['already fused']:,} already fused" if "already fused" in counts else ""
    return (
        f"{clusters}, {launches} saved, {counts.get('isolated', 0):,} isolated{fused}. {evidence}"
    )
