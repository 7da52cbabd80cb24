"""The advice as a widget of its own, and what any view that shows it can read back."""

import polars as pl
import traitlets

from npulens.advice.coverage import coverage_notes
from npulens.views.advice.findings import with_findings
from npulens.views.advice.snapshot import awaits_advice, finding_notes, finding_rows
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes

# The option of js/advice/model.ts that holds the row numbers of the ticked findings.
_TICKED = "advice.ticked"


class ShowsAdvice(ProfileView):
    @property
    def findings(self) -> pl.DataFrame:
        """The rows of the Advice tab, as `advise` gives them, with `is_ticked`."""
        is_ticked = pl.int_range(pl.len()).is_in(self._options.get(_TICKED, []))
        return self._source.data.findings.with_columns(is_ticked=is_ticked)

    @property
    def prediction(self) -> pl.DataFrame:
        """Each step's `measured_ns`, and its modelled `predicted_ns` with the ticked findings."""
        return with_findings(self._source.data, self._options.get(_TICKED, []))


class AdvicePanel(ShowsAdvice):
    """Every advisor's findings, ranked as `advise` ranks them."""

    _kind = traitlets.Unicode("advice").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        data = self._source.data
        rows, notes = finding_rows(data), profile_notes(self.profile)
        if not rows:
            nothing = ["No advisor found anything.", *coverage_notes(self.profile)]
            notes += finding_notes(data) or nothing
        return Snapshot(rows=rows, notes=notes, is_partial=awaits_advice(data))
