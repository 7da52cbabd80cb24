"""The graph view."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl
import traitlets

from npulens.analysis.scope import ProfileLike, as_profile
from npulens.chips.lookup import ChipLike, as_chip
from npulens.errors import InputError
from npulens.graphs.model import Graph
from npulens.graphs.passes import reduce_nodes, split_concat, tf_clustering
from npulens.graphs.passes.result import PassResult
from npulens.graphs.passes.tf_kernels import TfOps
from npulens.graphs.readers.load import load_graph
from npulens.graphs.timing import join_kernels
from npulens.model.notes import format_duration
from npulens.views.core.base import View
from npulens.views.core.profile_view import Window
from npulens.views.core.snapshot import SERIES_COLORS, Picture, Snapshot
from npulens.views.graph.details import other_names
from npulens.views.graph.source import GraphSource

_SNAPSHOT_ROWS, _ROW_PX, _LABEL_PX, _BAR_PX = 8, 20, 200, 560


class GraphView(View):
    """A graph in a layered layout, before and after each pass.

    With a `profile`, nodes carry measured time, and after `link` a click zooms a timeline to them.
    `chip` and `tf_ops` go to the three passes, unless `passes` gives results to show instead.
    `selection` holds the selected rows of the shown graph's `nodes`: read it or observe it.
    """

    _kind = traitlets.Unicode("graph").tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    # These two are what `link` shares with a profile's views.
    window = Window().tag(sync=True)
    _selected = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)
    # A `Choice` of js/graph/state.ts.
    _choice: Any = traitlets.Dict({"step": None, "side": "before", "nodes": []}).tag(sync=True)

    def __init__(
        self,
        graph: Graph | str | os.PathLike[str],
        *,
        profile: ProfileLike | None = None,
        passes: PassResult | Iterable[PassResult] | None = None,
        chip: ChipLike | None = None,
        tf_ops: TfOps | None = None,
    ) -> None:
        if not isinstance(graph, Graph | str | os.PathLike):
            raise InputError(
                f"GraphView takes a graph or the path of one, not a {type(graph).__name__}."
            )
        self.graph = graph if isinstance(graph, Graph) else load_graph(graph)
        self.profile = None if profile is None else as_profile(profile)
        if passes is None:
            steps = self._default_passes(chip, tf_ops)
        else:
            steps = list(map(_given, passes if isinstance(passes, Iterable) else [passes]))
        self._graphs = GraphSource(self.graph, self.profile, steps)
        whole = (0, max(self.profile.duration_ns if self.profile else 0, 1))
        super().__init__(self._graphs, window=whole)
        self._resolve_selection(None)

    def close(self) -> None:
        super().close()
        for name in ("graph", "_graphs"):
            self.__dict__.pop(name, None)

    def _default_passes(
        self, chip: ChipLike | None, tf_ops: TfOps | None
    ) -> list[tuple[str, Callable[[], PassResult]]]:
        runs: dict[str, Callable[..., PassResult]] = {
            tf_clustering.TITLE: partial(tf_clustering.cluster_tf_ops, tf_ops=tf_ops),
            reduce_nodes.TITLE: partial(reduce_nodes.merge_reduce_axes, chip=as_chip(chip)),
            split_concat.TITLE: split_concat.eliminate_split_concat,
        }
        return [
            (title, partial(run, self.graph, profile=self.profile)) for title, run in runs.items()
        ]

    @traitlets.observe("_choice")
    def _resolve_selection(self, _: object) -> None:
        nodes = self._graphs.graph_at(self._choice["step"], self._choice["side"]).nodes
        self.set_trait("selection", nodes.filter(pl.col("id").is_in(self._choice["nodes"])))

    def _title(self) -> str:
        return f"Graph {self.graph.name}".strip()

    def _op_names(self) -> Iterator[str]:
        for _, node in self.graph.walk():
            yield from (node.name, *node.input_names, *other_names(node))

    def _snapshot(self) -> Snapshot:
        """The layout needs a browser, so this shows the op types by time or by number."""
        nodes = join_kernels(self.graph, self.profile).nodes if self.profile else self.graph.nodes
        is_timed = bool(self.profile and nodes["device_ns"].count())
        totals = nodes.group_by("op_type").agg(
            total=pl.col("device_ns").sum() if is_timed else pl.len()
        )
        rows = totals.sort(-pl.col("total").cast(pl.Int64), "op_type").head(_SNAPSHOT_ROWS).rows()
        picture = Picture(_ROW_PX * len(rows))
        for index, (op_type, total) in enumerate(rows):
            y, width = (index + 0.5) * _ROW_PX, _BAR_PX * total / max(rows[0][1], 1)
            picture.text(_LABEL_PX - 8, y, op_type, room_px=_LABEL_PX, anchor="end")
            picture.box(_LABEL_PX, y - 6, width, 12, SERIES_COLORS[0])
            picture.text(
                _LABEL_PX + width + 6,
                y,
                format_duration(total or None) if is_timed else f"{total:,}",
            )
        is_synthetic = self.profile and self.profile.capture.is_synthetic
        measure = ("modelled time" if is_synthetic else "kernel time") if is_timed else "number"
        return Snapshot(picture, notes=[f"{self.graph}. Op types by {measure}:"])

    def __repr__(self) -> str:
        return f"GraphView({self.graph.name!r})" if self.comm else "GraphView(closed)"


def _given(result: PassResult) -> tuple[str, Callable[[], PassResult]]:
    if not isinstance(result, PassResult):
        raise InputError(f"passes takes results such as nl.cluster_tf_ops(graph), not {result!r}.")
    return result.title, lambda: result
