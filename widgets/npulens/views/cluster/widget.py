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
    """A job's verdict and findings, its stages, ranks and links, and a timeline of chosen ranks.

    Read, set or observe `stacked` (the ranks in the timeline), `window` (its span),
    `collective` (the chosen one's id) and `align_on` (as for `Ranks.aligned`).
    `group` (a name) and `group_id` (one group of that name) filter `collectives` and `links`.
    `selection` holds the selected slices of the stacked ranks, each with its `rank`.
    """

    _source: ClusterSource
    _kind = traitlets.Unicode("cluster").tag(sync=True)

    stacked = traitlets.Any().tag(sync=True)
    window = Window().tag(sync=True)
    collective = traitlets.Int(None, allow_none=True).tag(sync=True)
    align_on = traitlets.Any().tag(sync=True)
    group = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    group_id = traitlets.Int(None, allow_none=True).tag(sync=True)
    selection = traitlets.Instance(pl.DataFrame, read_only=True)
    _selected = traitlets.Dict(default_value=None, allow_none=True).tag(sync=True)

    def __init__(self, ranks: Ranks | str | os.PathLike[str], *, rules: Rules = None) -> None:
        job = ranks if isinstance(ranks, Ranks) else load_ranks(ranks)
        end_ns = job.captures.select((pl.col("shift_ns") + pl.col("dur_ns")).max()).item()
        super().__init__(ClusterSource(job, rules), window=(0, max(end_ns, 1)))
        self.align_on, self.stacked = job.align_on, []
        self.collective = next(iter(longest_waits(self.ranks)["collective"]), None)
        self._resolve_selection(None)

    @property
    def ranks(self) -> Ranks:
        """The job, with its clocks aligned as on screen."""
        return self._source.aligned(self.align_on)

    @property
    def arrivals(self) -> pl.DataFrame:
        """The rows of `ranks.arrivals` for the chosen collective."""
        return self.ranks.arrivals.filter(pl.col("collective").eq_missing(self.collective))

    @property
    def collectives(self) -> pl.DataFrame:
        """The rows of `ranks.collectives` for the chosen groups."""
        return self.ranks.collectives.filter(self._is_in_chosen_groups())

    @property
    def links(self) -> pl.DataFrame:
        """The rows of `ranks.links` for the chosen groups."""
        return self.ranks.links.filter(self._is_in_chosen_groups())

    def _is_in_chosen_groups(self) -> pl.Expr:
        if self.group_id is not None:
            return pl.col("group_id") == self.group_id
        return pl.lit(True) if self.group is None else pl.col("group") == self.group

    @traitlets.validate("group", "group_id")
    def _check_group(self, proposal: traitlets.Bunch) -> object:
        chosen, column = proposal["value"], proposal["trait"].name
        column = "name" if column == "group" else column
        if chosen is not None and chosen not in self.ranks.groups[column]:
            raise InputError(f"No group has the {column} {chosen!r}. See ranks.groups.")
        return chosen

    @traitlets.observe("group")
    def _drop_other_group(self, _: object) -> None:
        names = self.ranks.groups.filter(pl.col("group_id").eq_missing(self.group_id))["name"]
        if self.group not in names.to_list():
            self.group_id = None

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
