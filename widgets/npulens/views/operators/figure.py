"""An operator's durations as a plotly figure, to restyle or to put in a paper."""

import html

import plotly.graph_objects as go

from npulens.analysis.operators import GroupBy, Subject, in_scope, members
from npulens.analysis.scope import ProfileLike, as_profile, scope_of
from npulens.errors import InputError


def duration_figure(
    profile: ProfileLike,
    group: str,
    *,
    of: Subject = "ops",
    by: GroupBy = "name",
    window: tuple[int, int] | None = None,
    step: int | None = None,
) -> go.Figure:
    """A histogram of the durations in one `group` of `operator_stats`."""
    profile = as_profile(profile)
    scope = scope_of(profile, window, step)
    rows = in_scope(profile, members(profile, of, by), scope).filter(group=str(group))
    if rows.is_empty():
        raise InputError(f"There are no {of} in a group {group!r} here. See nl.operator_stats.")
    return go.Figure(
        go.Histogram(x=rows["dur_ns"].to_numpy() / 1e3),
        {
            "title": html.escape(group, False),
            "xaxis_title": "duration (µs)",
            "yaxis_title": "count",
        },
    )
