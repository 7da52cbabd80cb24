"""The what-if under a timeline, asked from Python."""

from typing import Literal

import polars as pl

from npulens.errors import InputError
from npulens.replay.questions import checked_scale
from npulens.views.core.profile_view import ProfileView
from npulens.views.what_if import questions


class AsksWhatIf(ProfileView):
    def what_if(
        self, scale: float, *, of: Literal["selection", "highlight"] | None = None
    ) -> pl.DataFrame:
        """Each step's `measured_ns`, and its `predicted_ns` if the selection were faster.

        `scale` is as for `nl.what_if`, but a host op takes its kernels along. With nothing
        selected, or with `of="highlight"`, the highlighted slices change. Predictions are modelled.
        """
        subjects = {"selection": self._selected, "highlight": self._query}
        if of is not None and of not in subjects:
            raise InputError(f'of is "selection" or "highlight", not {of!r}.')
        subject = subjects[of] if of else self._selected or self._query
        if subject is None:
            raise InputError(f"This view has no {of or 'selection or highlight'} to change.")
        return questions.what_if(self._source, subject, checked_scale(scale))
