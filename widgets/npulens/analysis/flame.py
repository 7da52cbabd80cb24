"""Call trees: slices merged by their path from the root."""

import warnings
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from npulens.analysis.operators import launch_times, task_names
from npulens.analysis.scope import ProfileLike, Scope, as_profile, scope_of
from npulens.analysis.trees import (
    ROOT,
    depth_first_places,
    inverted,
    merge_paths,
    paths,
    with_descendants,
)
from npulens.errors import InputError
from npulens.model.device_tasks import device_tasks, task_index
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, evaluate, is_torch_op

Over: TypeAlias = Literal["ops", "modules", "frames"]

_MODULE = "nn.Module: "
_NO_LAUNCHER = "(no launcher recorded)"
_OUTSIDE = {"modules": "(launched outside modules)", "frames": "(launched outside Python frames)"}
# Bottom up, a stack of n names gives n²/2 paths. This many names take about 160 MB.
_MOST_NAMES = 10_000_000


class CallTree(NamedTuple):
    # node, parent (-1 at the top), name. A parent comes before its children.
    nodes: pl.DataFrame
    # id, node, start_ns, dur_ns, and device_ns without that of the slice's children.
    # A device task that no member launched is a member itself, at its launch and of no length.
    members: pl.DataFrame


def flame_tree(
    profile: ProfileLike,
    *,
    over: Over = "ops",
    bottom_up: bool = False,
    window: tuple[int, int] | None = None,
    step: int | None = None,
) -> pl.DataFrame:
    """One row per path of ops, modules or Python frames: path (names), host_ns, device_ns.

    Times include everything below the path. Modules and frames end in the ops that they called.
    Device work that none of them launched has a root of its own, named in brackets.
    With `bottom_up`, a path runs from where the time was spent out to the callers.
    """
    profile = as_profile(profile)
    tree = call_tree(profile, over)
    own = weigh(tree, scope_of(profile, window, step)).select("node", "host_ns", "device_ns")
    nodes, totals = _bottom_up(tree.nodes, own) if bottom_up else _top_down(tree.nodes, own)
    place = depth_first_places(as_ints(nodes["parent"]))
    totals = totals.sort(pl.lit(pl.Series(place)).gather(pl.col("node")))
    has_tasks = pl.lit(not device_tasks(profile).is_empty())
    return totals.select(
        paths(nodes, as_ints(totals["node"])), "host_ns", pl.when(has_tasks).then("device_ns")
    )


def _top_down(nodes: pl.DataFrame, own: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    every = nodes.join(own, on="node", how="left", maintain_order="left")
    totals = every.with_columns(
        pl.Series(
            name, with_descendants(as_ints(every[name].fill_null(0)), as_ints(every["parent"]))
        )
        for name in ("host_ns", "device_ns")
    )
    return nodes, totals.join(own, on="node", how="semi")


def _bottom_up(nodes: pl.DataFrame, own: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    totals, is_whole = inverted(nodes, own, _MOST_NAMES)
    if not is_whole:
        warnings.warn(
            f"The longest bottom-up paths are left out, as the table passed {_MOST_NAMES:,} names. "
            "The times of the others are complete. Give a window or a step to see more callers.",
            stacklevel=3,
        )
    return totals, totals


def weigh(tree: CallTree, scope: Scope) -> pl.DataFrame:
    """The nodes active in the scope, with their count and their own host_ns and device_ns."""
    start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("dur_ns")
    first, last = round(scope.start_ns), round(scope.end_ns)
    totals = (
        tree.members.filter(start < last, end >= first)
        .group_by("node")
        .agg(
            count=pl.len(),
            total_ns=scope.overlap_ns().sum(),
            device_ns=pl.col("device_ns").filter(start >= first).sum(),
        )
    )
    nodes = tree.nodes.join(totals, on="node")
    below = nodes.group_by(node="parent").agg(below_ns=pl.col("total_ns").sum())
    own_ns = pl.col("total_ns") - pl.col("below_ns").fill_null(0)
    return (
        nodes.join(below, on="node", how="left")
        .select("node", "parent", "name", "count", "device_ns", host_ns=own_ns.clip(lower_bound=0))
        .sort("node")
    )


def call_tree(profile: Profile, over: Over) -> CallTree:
    if over not in get_args(Over):
        raise InputError(f"A flame graph is over one of {get_args(Over)}, not {over!r}.")
    ids, caller = _ops(profile) if over == "ops" else _frames_and_ops(profile, over)
    launched_ns = task_index(profile).totals(ids)[1]
    device_ns = launched_ns.copy()
    np.subtract.at(device_ns, caller[caller != ROOT], launched_ns[caller != ROOT])
    members = (
        profile.slices[ids]
        .select("id", "name", "start_ns", "dur_ns")
        .with_columns(device_ns=device_ns.clip(min=0), caller=caller)
    )
    members = members.with_columns(_without_serials(members["name"]))
    # Without any frames the tree stays empty, so that the views can say what to record.
    if over == "ops" or len(ids):
        members = pl.concat([members, *_uncalled_tasks(profile, over, members)])
    node, nodes = merge_paths(members["name"], as_ints(members["caller"]))
    return CallTree(nodes, members.drop("name", "caller").with_columns(node=node))


def _uncalled_tasks(profile: Profile, over: Over, members: pl.DataFrame) -> list[pl.DataFrame]:
    """Two members for each device task that `members` did not launch: its root, and itself."""
    _, launched = task_index(profile).launched(as_ints(members.filter(caller=ROOT)["id"]))
    tasks = device_tasks(profile).with_columns(name=task_names(), start_ns=launch_times(profile))
    tasks = tasks.filter(~pl.col("slice").is_in(pl.Series(launched).implode()))
    outside = pl.lit(_OUTSIDE.get(over, _NO_LAUNCHER))
    root = pl.when(pl.col("launcher").is_null()).then(pl.lit(_NO_LAUNCHER)).otherwise(outside)
    both = tasks.with_columns(id="slice", dur_ns=0, device_ns="dur_ns")
    parts = (
        both.with_columns(name=root, device_ns=0, caller=ROOT),
        both.with_columns(caller=pl.int_range(pl.len()) + members.height),
    )
    return [part.select(members.columns).cast(members.schema) for part in parts]


def _is_on(profile: Profile, kind: str) -> pl.Series:
    return (profile.tracks["kind"] == kind).gather(profile.slices["track"])


def _ops(profile: Profile) -> tuple[Ints, Ints]:
    """Slice ids, and for each the position of its caller among them."""
    ids = np.flatnonzero(_is_on(profile, "host_ops"))
    return ids, _positions(slice_index(profile).parent[ids], ids)


def _frames_and_ops(profile: Profile, over: Over) -> tuple[Ints, Ints]:
    index, name = slice_index(profile), profile.slices["name"]
    is_frame = _is_on(profile, "python_frames")
    if over == "modules":
        is_frame &= name.str.starts_with(_MODULE)
    frames = np.flatnonzero(is_frame)
    is_op = evaluate(profile.slices, is_torch_op())
    ops = np.flatnonzero(is_op & _is_on(profile, "host_ops"))
    ops = ops[index.nearest(index.parent[ops], is_op.gather) == NO_SLICE]
    around = index.enclosing(index.beside(ops, "python_frames"), index.start[ops], index.end[ops])
    ids = np.concatenate([frames, ops])
    callers = index.nearest(np.concatenate([index.parent[frames], around]), is_frame.gather)
    # Of ops that no frame called, such as the backward pass, only the device work is shown.
    kept = (callers != NO_SLICE) | (np.arange(len(ids)) < len(frames))
    return ids[kept], _positions(callers[kept], frames)


def _positions(ids: Ints, among: Ints) -> Ints:
    return np.where(ids == NO_SLICE, ROOT, among.searchsorted(ids))


def _without_serials(names: pl.Series) -> pl.Series:
    """So that every step, every instance of a module and every tensor's method merge."""
    distinct = names.unique()
    plain = (
        distinct.str.replace(r"^(ProfilerStep)#\d+$", "$1")
        .str.replace(rf"^{_MODULE}(.*?)(?:_\d+)?$", "$1")
        .str.replace(r" at 0x[0-9a-f]+>$", ">")
    )
    return names.replace_strict(distinct, plain, return_dtype=pl.String)
