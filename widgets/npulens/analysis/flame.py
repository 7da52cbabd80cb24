"""Call trees: slices merged by their path from the root."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from npulens.analysis.scope import ProfileLike, Scope, as_profile, scope_of
from npulens.errors import InputError
from npulens.model.lookup import launch_index, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, evaluate, expand_ranges, is_torch_op

Over: TypeAlias = Literal["ops", "modules", "frames"]

_MODULE = "nn.Module: "
_ROOT = -1


class CallTree(NamedTuple):
    # node, parent (-1 at the top), name. A parent comes before its children.
    nodes: pl.DataFrame
    # id, node, start_ns, dur_ns, and device_ns without that of the slice's children.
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
    With `bottom_up`, a path runs from where the time was spent out to the callers.
    """
    profile = as_profile(profile)
    tree = call_tree(profile, over)
    nodes = weigh(tree, scope_of(profile, window, step))
    paths: dict[int, list[str]] = {_ROOT: []}
    for node, parent, name in nodes.select("node", "parent", "name").iter_rows():
        paths[node] = [*paths[parent], name]
    path = pl.col("path")
    device_ns = pl.when(pl.lit(not launch_index(profile).is_empty)).then(pl.col("device_ns").sum())
    return (
        nodes.with_columns(path=pl.Series(list(paths.values())[1:], dtype=pl.List(pl.String)))
        .with_columns(path.list.reverse() if bottom_up else path)
        .with_columns(length=pl.int_ranges(1, path.list.len() + 1))
        .explode("length", empty_as_null=False)
        .group_by(path.list.head(pl.col("length")))
        .agg(pl.col("host_ns").sum(), device_ns=device_ns)
        .sort(path)
    )


def weigh(tree: CallTree, scope: Scope) -> pl.DataFrame:
    """The nodes active in the scope, with their count and their own host_ns and device_ns."""
    start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("dur_ns")
    first, last = round(scope.start_ns), round(scope.end_ns)
    totals = (
        tree.members.filter(start < last, end >= first)
        .group_by("node")
        .agg(
            count=pl.len(),
            total_ns=(end.clip(upper_bound=last) - start.clip(lower_bound=first)).sum(),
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
    members = profile.slices[ids].select("id", "name", "start_ns", "dur_ns")
    node, nodes = merge_paths(_without_serials(members["name"]), caller)
    launched_ns = launch_index(profile).totals(ids)[1]
    device_ns = launched_ns.copy()
    np.subtract.at(device_ns, caller[caller != _ROOT], launched_ns[caller != _ROOT])
    return CallTree(
        nodes, members.drop("name").with_columns(node=node, device_ns=device_ns.clip(min=0))
    )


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
    # Ops that no frame called, such as the backward pass, are no part of this tree.
    kept = (callers != NO_SLICE) | (np.arange(len(ids)) < len(frames))
    return ids[kept], _positions(callers[kept], frames)


def _positions(ids: Ints, among: Ints) -> Ints:
    return np.where(ids == NO_SLICE, _ROOT, among.searchsorted(ids))


def _without_serials(names: pl.Series) -> pl.Series:
    """So that every step, every instance of a module and every tensor's method merge."""
    distinct = names.unique()
    plain = (
        distinct.str.replace(r"^(ProfilerStep)#\d+$", "$1")
        .str.replace(rf"^{_MODULE}(.*?)(?:_\d+)?$", "$1")
        .str.replace(r" at 0x[0-9a-f]+>$", ">")
    )
    return names.replace_strict(distinct, plain, return_dtype=pl.String)


def merge_paths(names: pl.Series, caller: Ints) -> tuple[Ints, pl.DataFrame]:
    """Give slices with the same name under the same node one node, a level at a time."""
    distinct = names.unique().sort()
    code = as_ints(names.cast(pl.Enum(distinct)).to_physical())
    by_caller = np.argsort(caller, kind="stable")
    callers = caller[by_caller]
    # The last place is the root's, so that a caller of -1 finds it.
    node = np.full(len(caller) + 1, _ROOT)
    keys, count = [np.empty(0, np.int64)], 0
    level = np.flatnonzero(caller == _ROOT)
    while len(level):
        key, place = np.unique(
            node[caller[level]] * len(distinct) + code[level], return_inverse=True
        )
        node[level] = count + place
        keys.append(key)
        count += len(key)
        below = expand_ranges(callers.searchsorted(level), callers.searchsorted(level, "right"))
        level = by_caller[below[1]]
    parent, name = np.divmod(np.concatenate(keys), max(len(distinct), 1))
    nodes = pl.DataFrame(
        {"node": np.arange(count), "parent": parent, "name": distinct.gather(name)}
    )
    return node[:-1], nodes
