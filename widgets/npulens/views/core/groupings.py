"""Statistics for the operator and flame panels.

A grouping, such as `kernels/type` or `flame/modules`, gives some slices an integer code each.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, TypedDict, cast, get_args

import numpy as np
import polars as pl

from npulens.analysis.flame import CallTree, Over, call_tree, weigh
from npulens.analysis.operators import (
    GROUPINGS,
    GroupBy,
    Subject,
    apart_by_kind,
    in_scope,
    members,
    summarise,
)
from npulens.analysis.scope import Scope
from npulens.analysis.trees import ROOT, with_descendants
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints
from npulens.views.core.questions import Arguments, Columns, TypeScript

SentScope: TypeAlias = Annotated[dict[str, Any], TypeScript("core/groupings", "Scope")]

MAX_TABLE_ROWS = 3_000
MAX_FLAME_NODES = 6_000
HISTOGRAM_BINS = 30
_SLOWEST = 3
_TIMES = ("total_ns", "self_ns", "device_ns", "mean_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns")
_MAX_LABEL_LENGTH = 240

NAMES = [
    *(f"{of}/{by}" for of, keys in GROUPINGS.items() for by in keys),
    *(f"flame/{over}" for over in get_args(Over)),
]


class Grouping(NamedTuple):
    # By code: label; and for a flame graph, parent and api.
    groups: pl.DataFrame
    # By slice: id, code, and the times that its statistics need.
    members: pl.DataFrame


class Table(TypedDict):
    # The groups with the most self time first.
    rows: Annotated[
        pl.DataFrame,
        Columns(
            code=pl.Int64,
            label=pl.String,
            count=pl.Int64,
            share=pl.Float64,
            **dict.fromkeys(_TIMES, pl.Int64),
        ),
    ]
    group_count: int


class Histogram(TypedDict):
    # Only those that hold anything. `longest` is a slice id.
    bins: Annotated[
        pl.DataFrame, Columns(from_ns=pl.Int64, to_ns=pl.Int64, count=pl.Int64, longest=pl.Int64)
    ]
    # The few longest slices, the longest first.
    slowest: Annotated[pl.DataFrame, Columns(id=pl.Int64, dur_ns=pl.Int64)]


class Flame(TypedDict):
    # The active nodes, parents first. Times leave out the children's. A top node's parent is -1.
    nodes: Annotated[
        pl.DataFrame,
        Columns(
            code=pl.Int64,
            parent=pl.Int64,
            label=pl.String,
            api=pl.String,
            count=pl.Int64,
            host_ns=pl.Int64,
            device_ns=pl.Int64,
        ),
    ]
    # More than `nodes` has if the lightest were folded into their callers.
    path_count: int


class Groupings:
    def __init__(self, profile: Profile, matches: pl.DataFrame) -> None:
        self._profile = profile
        self._matches = matches
        self._built: dict[str, Grouping] = {}

    def __getitem__(self, name: str) -> Grouping:
        if name not in self._built:
            of, by = name.split("/")
            self._built[name] = (
                self._flame_grouping(cast(Over, by))
                if of == "flame"
                else self._table_grouping(cast(Subject, of), cast(GroupBy, by))
            )
        return self._built[name]

    def table(self, grouping: str, scope: dict[str, Any]) -> Table:
        groups, rows = self[grouping]
        stats = summarise(in_scope(self._profile, rows, _scope(scope)), "code")
        shown = stats.head(MAX_TABLE_ROWS)
        labelled = shown.with_columns(groups["label"].gather(shown["code"]))
        return {"rows": labelled, "group_count": stats.height}

    def histogram(self, grouping: str, scope: dict[str, Any], code: int) -> Histogram:
        duration = pl.col("dur_ns")
        in_group = self[grouping].members.filter(code=code)
        rows = in_scope(self._profile, in_group, _scope(scope)).sort(-duration, "id")
        width_ns = (duration.max() - duration.min()) // HISTOGRAM_BINS + 1
        bins = (
            rows.with_columns(from_ns=duration - (duration - duration.min()) % width_ns)
            .with_columns(to_ns=pl.col("from_ns") + width_ns)
            .group_by("from_ns", "to_ns")
            .agg(count=pl.len(), longest=pl.col("id").first())
            .sort("from_ns")
        )
        return {"bins": bins, "slowest": rows.select("id", duration).head(_SLOWEST)}

    def flame(self, grouping: str, scope: dict[str, Any]) -> Flame:
        groups, rows = self[grouping]
        tree = CallTree(groups.rename({"label": "name"}), rows.rename({"code": "node"}))
        active = weigh(tree, _scope(scope))
        nodes = _pruned(active, as_ints(groups["parent"]))
        described = nodes.join(groups.select("node", "api"), on="node", how="left").sort("node")
        return {
            "nodes": described.rename({"node": "code", "name": "label"}),
            "path_count": active.height,
        }

    def code(self, grouping: str, id: int) -> int | None:
        codes = self[grouping].members.filter(id=id)["code"]
        # A task in a flame graph is also a member of its root, which has the lower code.
        return cast(int | None, codes.max())

    def ids(self, grouping: str, codes: Sequence[int], scope: dict[str, Any]) -> pl.Series:
        rows = self[grouping].members.filter(pl.col("code").is_in(codes))
        within = _scope(scope)
        if "launched_ns" in rows.columns:
            return in_scope(self._profile, rows, within)["id"]
        start = pl.col("start_ns")
        active = rows.filter(start < within.end_ns, start + pl.col("dur_ns") >= within.start_ns)
        return active["id"].unique(maintain_order=True)

    def packed(self, grouping: str) -> dict[str, object]:
        """What `js/sharing/groupings.ts` needs, beside the slices, to answer for any scope."""
        groups, rows = self[grouping]
        is_table = "launched_ns" in rows.columns
        id_step = pl.col("id").diff().fill_null(pl.col("id"))
        own = self._profile.slices.select("start_ns", "dur_ns")
        own_start, own_dur = (pl.lit(column).gather(pl.col("id")) for column in own)
        members = rows.sort("id", "code").select(
            pl.col("code").cast(pl.Int32),
            id_step=id_step.cast(pl.Int32),
            own_ns="device_ns",
            lag_ns=own_start - pl.col("launched_ns" if is_table else "start_ns"),
            has_length=(pl.col("total_ns" if is_table else "dur_ns") == own_dur).cast(pl.Int32),
        )
        return {"groups": groups, "members": members}

    def first_requests(self, *, of_flame: bool) -> list[Arguments]:
        """What the panels ask at first, which even a thinned page should be able to answer."""
        scope = {"startNs": 0, "endNs": max(self._profile.duration_ns, 1) + 1, "isStep": False}
        names = (name for name in NAMES if name.startswith("flame/") == of_flame)
        return [{"grouping": name, "scope": scope} for name in names]

    def _table_grouping(self, of: Subject, by: GroupBy) -> Grouping:
        rows = apart_by_kind(self._profile, members(self._profile, of, by))
        labels = rows.select(pl.col("group").unique().sort()).with_row_index("code")
        return Grouping(
            labels.select(label=_label(pl.col("group"))),
            rows.join(labels, on="group", nulls_equal=True, maintain_order="left").drop("group"),
        )

    def _flame_grouping(self, over: Over) -> Grouping:
        nodes, rows = call_tree(self._profile, over)
        matched = self._matches.select("api", id="slices").explode("id", empty_as_null=False)
        # A node takes the colour of an API only if most of its calls are in that API's matches.
        apis = (
            rows.with_columns(calls=pl.len().over("node"))
            .join(matched.unique("id", keep="first"), on="id")
            .group_by("node", "api")
            .agg(is_most=pl.len() * 2 > pl.col("calls").first())
            .filter("is_most")
        )
        return Grouping(
            nodes.join(apis, on="node", how="left", maintain_order="left").select(
                "node", "parent", "api", label=pl.col("name").str.head(_MAX_LABEL_LENGTH)
            ),
            rows.rename({"node": "code"}),
        )


def _label(group: pl.Expr) -> pl.Expr:
    """Cut in the middle, since the shapes that tell groups apart come last."""
    third = _MAX_LABEL_LENGTH // 3
    cut = group.str.head(2 * third) + "…" + group.str.tail(third)
    return pl.when(group.str.len_chars() > _MAX_LABEL_LENGTH).then(cut).otherwise(group)


def _scope(sent: dict[str, Any]) -> Scope:
    return Scope(sent["startNs"], sent["endNs"], sent["isStep"])


def _pruned(nodes: pl.DataFrame, parent: Ints) -> pl.DataFrame:
    """Folds the lightest branches into their parents, or at the top into a new last node."""
    if nodes.height <= MAX_FLAME_NODES:
        return nodes
    times, node = ("host_ns", "device_ns"), as_ints(nodes["node"])

    def total(name: str) -> pl.Series:
        own = np.zeros_like(parent)
        own[node] = as_ints(nodes[name])
        return pl.Series(name, with_descendants(own, parent)[node])

    # No node outweighs its parent, so the heaviest form a tree.
    weight = sum(total(name) / (int(nodes[name].sum()) + 1) for name in times)
    ranked = nodes.with_columns(*map(total, times), weight=weight).sort(-pl.col("weight"), "node")
    needs_others = ROOT in ranked["parent"][MAX_FLAME_NODES:]
    light = ranked[MAX_FLAME_NODES - needs_others :]
    branches = light.join(light.select(parent="node"), on="parent", how="anti")
    folded = branches.select(*times, node=pl.col("parent").replace(ROOT, len(parent)))
    return (
        pl.concat([nodes.join(light, on="node", how="anti"), folded], how="diagonal")
        .group_by("node")
        .agg(
            pl.col("parent").first().fill_null(ROOT),
            pl.col("name").first().fill_null("Others"),
            pl.col("count", *times).sum(),
        )
    )
