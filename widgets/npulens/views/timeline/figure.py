"""The timeline as a plotly figure, to restyle or to put in a paper."""

import plotly.graph_objects as go
import polars as pl

from npulens.analysis.scope import ProfileLike, as_profile, scope_of
from npulens.views.core.bar_figure import MAX_BARS, bar_figure, plain_labels
from npulens.views.core.level_of_detail import RowIndex


def timeline_figure(profile: ProfileLike, *, window: tuple[int, int] | None = None) -> go.Figure:
    """Every lane over a window. Slices too many to draw are merged, the longest giving its name."""
    profile = as_profile(profile)
    scope, rows = scope_of(profile, window, None), RowIndex(profile)
    resolution_ns = (scope.end_ns - scope.start_ns) / MAX_BARS
    marks = rows.block(scope.start_ns, scope.end_ns, resolution_ns, None, MAX_BARS).marks
    start = pl.col("start_ns").clip(lower_bound=round(scope.start_ns))
    end = pl.col("end_ns").clip(upper_bound=round(scope.end_ns))
    figure = bar_figure(marks.select("row", "name", start_ns=start, dur_ns=end - start))
    lanes = profile.tracks.select(pl.format("{} › {} ({})", "process", "thread", "kind"))
    return figure.update_yaxes(
        visible=True, tickvals=rows.first_rows, ticktext=plain_labels(lanes.to_series())
    )
