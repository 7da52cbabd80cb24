"""The widget that compares the ranks of a job."""

import os

import polars as pl
import traitlets

from npulens.advice.rules.rulebook import Rules
from npulens.errors import InputError
from npulens.ranks.job import Ranks, load_ranks
from npulens.sharing.content import ShownProfile
from npulens.views.cluster.snapshot import cluster_snapshot
from npulens.views.cluster.source import ClusterSource, longest_waits
from npulens.views.core.base import View
from npulens.views.core.profile_view import Window
from npulens.views.core.snapshot import Snapshot


class ClusterView(View):
    """A heat map of ranks and steps, the matched collectives, and a timeline of chosen ranks.

    Read, set or observe `stacked` (the ranks in the timeline), `window` (its span),
    `collective` (the chosen one's id) and `align_on` (as for `Ranks.aligned`).
    `selection` holds the selected slices of the stacked ranks, each with its `rank`.
    """

    _source: ClusterSource
    _kind = traitlets.Unicode("cluster").tag(sync=True)

    stacked = traitlets.Any().tag(sync=True)
    window = Window().tag(sync=True)
    collective = traitlets.Int(None, allow_none=True).tag(sync=True)
    align_on = traitlets.Any().tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    _selected = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)

    def __init__(self, ranks: Ranks | str | os.PathLike[str], *, rules: Rules = None) -> None:
        job = ranks if isinstance(ranks, Ranks) else load_ranks(ranks)
        end_ns = job.captures.select((pl.col("shift_ns") + pl.col("dur_ns")).max()).item()
        super().__init__(ClusterSource(job, rules), window=(0, max(end_ns, 1)))
        self.align_on, self.stacked = job.align_on, []
        self.collective = next(iter(longest_waits(job)["collective"]), None)
        self._resolve_selection(None)

    @property
    def ranks(self) -> Ranks:
        """The job, with its clocks aligned as on screen."""
        return self._source.aligned(self.align_on)

    @property
    def arrivals(self) -> pl.DataFrame:
        """The rows of `ranks.arrivals` for the chosen collective."""
        return self.ranks.arrivals.filter(pl.col("collective").eq_missing(self.collective))

    @traitlets.validate("stacked")
    def _check_stacked(self, proposal: traitlets.Bunch) -> list[int]:
        return self.ranks._stackable(proposal["value"])

    @traitlets.validate("align_on")
    def _check_alignment(self, proposal: traitlets.Bunch) -> object:
        return self._source.aligned(proposal["value"]).align_on

    @traitlets.validate("collective")
    def _check_collective(self, proposal: traitlets.Bunch) -> object:
        chosen = proposal["value"]
        if chosen is not None and chosen not in range(self.ranks.collectives.height):
            raise InputError(f"No collective has id {chosen}. See ranks.collectives.")
        return chosen

    @traitlets.observe("stacked", "align_on")
    def _drop_selection(self, _: object) -> None:
        """Its ids and times were those of the last stack."""
        self.set_trait("_selected", None)

    @traitlets.observe("_selected")
    def _resolve_selection(self, _: object) -> None:
        self.set_trait("selection", self._source.select(self._selected))

    def _title(self) -> str:
        return self.ranks.name

    def _sources(self) -> list[str]:
        return [self.ranks.name, *self.ranks.captures["path"], *self.ranks.failures["path"]]

    @traitlets.observe("collective")
    def _tell_source(self, _: object) -> None:
        self._source.collective = self.collective

    def _shown_profiles(self) -> list[ShownProfile]:
        self._source.aligned(self.align_on)
        stack = self._source.read_stack(self.stacked, self.align_on)
        return [stack.shown(self.window)] if stack else []

    def _snapshot(self) -> Snapshot:
        return cluster_snapshot(self.ranks)

    def __repr__(self) -> str:
        return f"ClusterView({'closed' if self.comm is None else repr(self.ranks.name)})"
