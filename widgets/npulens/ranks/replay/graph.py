"""One graph for a job, on its time axis.

A collective is a node that follows every member's arrival, and that every member's end follows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from npulens.model.tables import as_ints
from npulens.ranks.call_kinds import IS_ROOTED
from npulens.ranks.summary import with_ranks
from npulens.replay.graph import Floats
from npulens.replay.reduction import NO_CALL, ORIGIN, ReducedGraph
from npulens.replay.waves import Waves

_EDGES = pl.Schema(
    {"source": pl.Int32(), "target": pl.Int32(), "weight_ns": pl.Float64()}
    # The rank whose graph has it, the same unless it comes before that rank's work, the rank whose
    # arrival it passes on, and the call that it ends.
    | dict.fromkeys(("owner", "worker", "arriver", "call"), pl.Int32())
)
_START, _END, _SHIFT = pl.col("start_ns"), pl.col("end_ns"), pl.col("shift_ns")
_ADDED = pl.col("added_ns")


@dataclass(frozen=True)
class JobChange:
    """A `call` is a row of `JobGraph.calls`."""

    # rank, edge, added_ns: edges of the ranks' own graphs.
    edges: pl.DataFrame | None = None
    # call, added_ns: on the way to a call, and inside it once all members have arrived.
    arrivals: pl.DataFrame | None = None
    transfers: pl.DataFrame | None = None
    # As `arrivals`, but time that is taken off is also taken off whatever runs past the call.
    lead_ups: pl.DataFrame | None = None
    # rank, factor: all of a rank's time outside its calls.
    work: pl.DataFrame | None = None
    # Neither the step's end nor a collective with a peer of their stage waits for these ranks.
    left_out: Sequence[int] = ()


class JobGraph:
    """`calls` has each rank's calls in turn, with nodes and times that are the job's.

    Of a call's time, `waiting_ns` is for a rank that was read. Of the `rest_ns`, `moving_ns` may
    be transfer, and what is left is known not to be. `after` and `awaited` are rows of `calls`,
    and `turn` is the call's row in its rank's own graph.
    """

    def __init__(
        self, graphs: Mapping[int, ReducedGraph], timed: pl.DataFrame, shifts: pl.DataFrame
    ) -> None:
        sizes = pl.DataFrame(
            [(rank, g.nodes, g.edges.height, g.calls.height) for rank, g in graphs.items()],
            ["rank", "node", "edge", "call"],
            orient="row",
        )
        counts = pl.col("node", "edge", "call")
        self._firsts = sizes.select("rank", (counts.cum_sum() - counts).name.prefix("first_")).join(
            shifts.select("rank", "shift_ns"), on="rank", maintain_order="left"
        )
        self.bounds = self._placed(graphs, "bounds", ["node"], ["time_ns"])
        own = self._placed(graphs, "calls", ["start_node", "end_node"], ["start_ns", "end_ns"])
        self.calls = _with_waits(own, timed)

        first_hub = int(sizes["node"].sum()) + 1
        crossing, hubs = _crossing_edges(self.calls, first_hub)
        parts = [self._own_edges(graphs), self._origin_edges(), _call_edges(self.calls), *crossing]
        self._edges = pl.concat(_as_edges(part) for part in parts).rechunk()
        self._weights: Floats = self._edges["weight_ns"].to_numpy()
        self._waves = Waves(
            first_hub + hubs,
            as_ints(self._edges["source"]),
            as_ints(self._edges["target"]),
            as_ints(self.calls.sort("end_ns")["end_node"]),
        )
        self.cycles, self.size = self._waves.cycles, self._edges.height

    def times(self, changes: Sequence[JobChange]) -> Floats:
        """When each row of `bounds` happens, with a column for each change."""
        weights = np.column_stack([self._changed(change) for change in changes])
        return self._waves.times(weights)[as_ints(self.bounds["node"])]

    def _changed(self, change: JobChange) -> Floats:
        edges, weights = self._edges, self._weights.copy()

        def by(column: str, keys: pl.Series, values: pl.Series, default: float) -> Floats:
            found = edges[column].replace_strict(
                keys.cast(pl.Int32), values, default=default, return_dtype=pl.Float64
            )
            return found.to_numpy()

        if change.work is not None:
            weights *= by("worker", change.work["rank"], change.work["factor"], 1)
        if change.edges is not None:
            rows = change.edges.join(self._firsts, on="rank")
            weights[as_ints(rows["first_edge"] + rows["edge"])] += rows["added_ns"].to_numpy()
        arrivals = [] if change.arrivals is None else [change.arrivals]
        if change.lead_ups is not None:
            arrivals.append(change.lead_ups.filter(_ADDED > 0))
            weights += self._added_in_passing(change.lead_ups.filter(_ADDED < 0))
        for rows in arrivals:
            weights += by(
                "target", self.calls["start_node"].gather(rows["call"]), rows["added_ns"], 0
            )
        if change.transfers is not None:
            weights += by("call", change.transfers["call"], change.transfers["added_ns"], 0)
        if change.left_out:
            weights[edges["arriver"].is_in(change.left_out).fill_null(False).to_numpy()] = -np.inf
        return weights

    def _added_in_passing(self, lead_ups: pl.DataFrame) -> Floats:
        """For each edge of a rank, the sum for the calls that begin while it lasts."""
        times = self._waves.times(self._weights[:, None])[:, 0]
        calls = self.calls[lead_ups["call"]]
        added = (
            lead_ups.select(
                _ADDED, owner=calls["rank"], time_ns=times[as_ints(calls["start_node"])]
            )
            .sort("time_ns")
            .with_columns(_ADDED.cum_sum().over("owner"))
            .cast({"owner": pl.Int32})
        )

        def until(end: str) -> Floats:
            points = self._edges.select("owner", time_ns=times[as_ints(self._edges[end])])
            return (
                points.with_row_index()
                .sort("time_ns")
                .join_asof(added, on="time_ns", by="owner", check_sortedness=False)
                .sort("index")["added_ns"]
                .fill_null(0)
                .to_numpy()
            )

        return until("target") - until("source")

    def _placed(
        self, graphs: Mapping[int, ReducedGraph], frame: str, nodes: list[str], times: list[str]
    ) -> pl.DataFrame:
        rows = with_ranks({rank: getattr(graph, frame) for rank, graph in graphs.items()})
        after = pl.col("after")
        return (
            rows.join(self._firsts, on="rank", maintain_order="left")
            .with_columns(
                pl.col(nodes) + pl.col("first_node") + 1,
                pl.col(times) + _SHIFT,
                after=pl.when(after != NO_CALL).then(after + pl.col("first_call")),
            )
            .drop("^first_.*$")
        )

    def _own_edges(self, graphs: Mapping[int, ReducedGraph]) -> pl.DataFrame:
        rows = with_ranks({rank: graph.edges for rank, graph in graphs.items()})
        return rows.join(self._firsts, on="rank", maintain_order="left").select(
            pl.col("source", "target") + pl.col("first_node") + 1,
            "weight_ns",
            owner="rank",
            worker=pl.when(pl.col("source") != ORIGIN).then("rank"),
        )

    def _origin_edges(self) -> pl.DataFrame:
        return self._firsts.select(source=ORIGIN, target=pl.col("first_node") + 1, weight_ns=_SHIFT)


def _with_waits(own: pl.DataFrame, timed: pl.DataFrame) -> pl.DataFrame:
    known = timed.select(
        *("rank", "slice", "collective", "awaits", "waiting_ns", "transfer_ns", "is_buffered"),
        is_rooted=IS_ROOTED,
        has_peer=pl.len().over("collective", "stage") > 1,
        # A rank's graph is on its host's clock, and the ranks are aligned on their devices'.
        aligned_ns=_START,
    )
    dur, rest = _END - _START, pl.col("rest_ns")
    calls = (
        own.with_columns(call=pl.int_range(pl.len()), turn=pl.int_range(pl.len()).over("rank"))
        .join(known, on=["rank", "slice"], how="left", maintain_order="left")
        .with_columns(
            pl.col("is_buffered", "is_rooted").fill_null(False),
            pl.col("waiting_ns").fill_null(0).clip(0, dur),
        )
        .with_columns(rest_ns=dur - pl.col("waiting_ns"))
        .with_columns(moving_ns=pl.coalesce("transfer_ns", rest).clip(0, rest))
    )
    awaited = calls.select("collective", awaits="rank", awaited="call").drop_nulls()
    return calls.join(awaited, on=["collective", "awaits"], how="left", maintain_order="left")


def _call_edges(calls: pl.DataFrame) -> pl.DataFrame:
    return calls.select("call", source="start_node", target="end_node", weight_ns="rest_ns")


def _crossing_edges(calls: pl.DataFrame, first_hub: int) -> tuple[list[pl.DataFrame], int]:
    """The edges between ranks, and the number of collectives' nodes that they pass through."""
    is_buffered, is_rooted = pl.col("is_buffered"), pl.col("is_rooted")
    members = calls.with_columns(
        ready_node=pl.when(is_buffered).then("end_node").otherwise("start_node"),
        ready_ns=pl.when(is_buffered).then(_END).otherwise(_START),
        offset_ns=pl.col("aligned_ns") - _START,
    )
    # A member of a broadcast may leave before others have come, so it follows one rank alone.
    rooted = members.filter(is_rooted, pl.col("awaited") != pl.col("call"))
    roots = members[rooted["awaited"]]
    direct = rooted.select(
        "call",
        source=roots["ready_node"],
        target="end_node",
        weight_ns=_END - roots["ready_ns"],
        arriver=pl.when(roots["has_peer"]).then("awaits"),
    )
    members = members.drop_nulls("collective").filter(~is_rooted)
    members = members.with_columns(
        hub=pl.col("collective").rank("dense").cast(pl.Int64) - 1 + first_hub,
        hub_ns=(pl.col("ready_ns") + pl.col("offset_ns")).max().over("collective"),
    )
    arriving = members.select(
        source="ready_node",
        target="hub",
        weight_ns="offset_ns",
        arriver=pl.when("has_peer").then("rank"),
    )
    leaving = members.filter(~is_buffered).select(
        "call", source="hub", target="end_node", weight_ns=_END - pl.col("hub_ns")
    )
    return [direct, arriving, leaving], members["hub"].n_unique()


def _as_edges(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in _EDGES.items()
    )
