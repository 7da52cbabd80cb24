"""The Layers panel as a widget of its own."""

import polars as pl
import traitlets

from npulens.analysis.layer_summary import LayerSummary
from npulens.analysis.utilisation import utilisation
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.layers.snapshot import layers_snapshot


class LayersPanel(ProfileView):
    """Where a step's time goes, by layer. `layers` gives every run of a layer as a frame.

    `parts`, `typical`, `differing` and `outside` are the frames on show. They cover the picked
    step, or else all steps of the picked kind.
    """

    _kind = traitlets.Unicode("layers").tag(sync=True)

    @property
    def parts(self) -> pl.DataFrame:
        """Columns: part, and its dur_ns in a mean step."""
        return self._layer_summary().parts

    @property
    def typical(self) -> pl.DataFrame:
        """What each phase's typical layer ran: phase, layer, name, part, dur_ns and slice."""
        return self._layer_summary().typical

    @property
    def differing(self) -> pl.DataFrame:
        """Layers unlike the typical one: phase, layers, change_ns, change, reason and name."""
        return self._layer_summary().differing

    @property
    def outside(self) -> pl.DataFrame:
        """Work in no layer, in a mean step: name, count, dur_ns, is_collective and slice."""
        return self._layer_summary().outside

    def _layer_summary(self) -> LayerSummary:
        step = None
        if self._scope and self._scope["isStep"]:
            step = next(
                iter(self.profile.steps.filter(start_ns=self._scope["startNs"])["step"]), None
            )
        return LayerSummary(self._source.profile, step, self._options.get("layers.kind"))

    def _snapshot(self) -> Snapshot:
        summary = self._layer_summary()
        rows = utilisation(summary.profile, chip=self.chip, ceilings=self.ceilings)
        return layers_snapshot(summary, summary.of_steps(rows))
