"""The time that a group of host ops involves: its own, its kernels' and its backward pass's."""

import numpy as np
import polars as pl

from npulens.advice.matching.ops.op_sequence import OpSequence
from npulens.analysis.breakdown import breakdown
from npulens.model.device_tasks import task_index
from npulens.model.lookup import launch_index, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints
from npulens.model.work_steps import step_at


def costs(sequence: OpSequence, slices: pl.Series) -> pl.DataFrame:
    """Place and times for each list of top-level ops. What the profile does not link is null."""
    profile, index = sequence.profile, slice_index(sequence.profile)
    ids = as_ints(slices.explode(empty_as_null=False))
    stop = np.cumsum(as_ints(slices.list.len()))
    first = stop - as_ints(slices.list.len())

    def summed(per_op: Ints) -> pl.Series:
        running = np.append(0, np.cumsum(per_op))
        return pl.Series(running[stop] - running[first], dtype=pl.Int64)

    kernels, device_ns = launch_index(profile).totals(ids)[0], task_index(profile).totals(ids)[1]
    nodes, node_host_ns, node_device_ns = _backward(sequence)[:, sequence.ids.searchsorted(ids)]
    has_device, has_backward = pl.lit(not launch_index(profile).is_empty), summed(nodes) > 0
    start_ns = index.start[ids[first]]
    return pl.DataFrame(
        {
            "track": index.track[ids[first]],
            "start_ns": start_ns,
            "dur_ns": index.end[ids[stop - 1]] - start_ns,
            "slices": slices,
            "step": step_at(profile, start_ns),
            "host_ns": summed(index.end[ids] - index.start[ids]),
        }
    ).with_columns(
        device_ns=pl.when(has_device).then(summed(device_ns)),
        kernels=pl.when(has_device).then(summed(kernels)),
        backward_host_ns=pl.when(has_backward).then(summed(node_host_ns)),
        backward_device_ns=pl.when(has_device & has_backward).then(summed(node_device_ns)),
    )


def step_lengths(profile: Profile) -> pl.DataFrame:
    """What a share is a share of: each `step`'s `step_ns` on the devices, or else on the host."""
    if not launch_index(profile).is_empty:
        return breakdown(profile).group_by("step").agg(step_ns=pl.col("dur_ns").sum())
    if profile.steps.is_empty():
        return pl.select(step=pl.lit(None, pl.Int64), step_ns=pl.lit(profile.duration_ns, pl.Int64))
    return profile.steps.group_by("step").agg(step_ns=pl.col("dur_ns").sum())


def _backward(sequence: OpSequence) -> Ints:
    """For each op: the count, host time and device time of the autograd nodes that it made."""
    profile, index = sequence.profile, slice_index(sequence.profile)
    links = profile.flows.filter(pl.col("category") == "fwdbwd").unique("target")
    forward, node = as_ints(links["source"]), as_ints(links["target"])
    # The engine's slice around a node also holds the sums that undo broadcasting.
    parent = index.parent[node]
    is_engine = profile.slices["name"].gather(parent).str.starts_with("autograd::engine::")
    node = np.where(is_engine.to_numpy() & (parent != NO_SLICE), parent, node)

    totals = np.zeros((3, len(sequence.ids)), np.int64)
    if len(sequence.ids):
        # A link may start on a child of the top-level op, as on the `addmm` in a `linear`.
        op = np.maximum(sequence.ids.searchsorted(forward, "right") - 1, 0)
        top = sequence.ids[op]
        is_inside = (top <= forward) & (index.track[top] == index.track[forward])
        is_inside &= index.end[forward] <= index.end[top]
        op, node = op[is_inside], node[is_inside]
        host_ns, (_, device_ns) = (
            index.end[node] - index.start[node],
            task_index(profile).totals(node),
        )
        np.add.at(totals.T, op, np.column_stack([np.ones_like(op), host_ns, device_ns]))
    return totals
