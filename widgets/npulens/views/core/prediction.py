"""A replay's prediction as the browser gets it. `js/core/prediction.ts` shows it."""

from typing import Annotated, TypeAlias

import polars as pl

from npulens.views.core.questions import Columns

Prediction: TypeAlias = Annotated[
    pl.DataFrame, Columns(step=pl.Int64, measured_ns=pl.Int64, predicted_ns=pl.Int64)
]
