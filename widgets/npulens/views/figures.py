"""The explorer's charts as plotly figures, to restyle or to put in a paper."""

import html
from zlib import crc32

import plotly.graph_objects as go
import polars as pl
from plotly.colors import qualitative

from npulens.analysis.flame import Over, flame_tree
from npulens.analysis.memory import chosen_device, usage
from npulens.analysis.operators import GroupBy, Subject, in_scope, members
from npulens.analysis.scope import ProfileLike, as_profile, scope_of
from npulens.errors import InputError
from npulens.views.level_of_detail import RowIndex

_MAX_BARS = 3_000
_ROW_PX = 18


def timeline_figure(profile: ProfileLike, *, window: tuple[int, int] | None = None) -> go.Figure:
    """Every lane over a window. Slices too many to draw are merged, the longest giving its name."""
    profile = as_profile(profile)
    scope, rows = scope_of(profile, window, None), RowIndex(profile)
    resolution_ns = (scope.end_ns - scope.start_ns) / _MAX_BARS
    marks = rows.block(scope.start_ns, scope.end_ns, resolution_ns, None, _MAX_BARS).marks
    start = pl.col("start_ns").clip(lower_bound=round(scope.start_ns))
    end = pl.col("end_ns").clip(upper_bound=round(scope.end_ns))
    figure = _bars(marks.select("row", "name", start_ns=start, dur_ns=end - start))
    lanes = profile.tracks.select(pl.format("{} › {} ({})", "process", "thread", "kind"))
    return figure.update_yaxes(
        visible=True, tickvals=rows.first_rows, ticktext=_literal(lanes.to_series())
    )


def flame_figure(
    profile: ProfileLike,
    *,
    over: Over = "ops",
    bottom_up: bool = False,
    device_time: bool = False,
    window: tuple[int, int] | None = None,
    step: int | None = None,
) -> go.Figure:
    """The widest paths of `flame_tree`, weighted by host time or else by device time."""
    profile = as_profile(profile)
    tree = flame_tree(profile, over=over, bottom_up=bottom_up, window=window, step=step)
    bars = flame_bars(tree, "device_ns" if device_time else "host_ns")
    if bars.is_empty():
        lacking = f"{over} that launched kernels" if device_time else over
        raise InputError(f"There is nothing to draw: {profile.capture.name} has no {lacking} here.")
    return _bars(bars)


def flame_bars(tree: pl.DataFrame, weight: str) -> pl.DataFrame:
    """The widest paths, laid out: name, row, start_ns and dur_ns."""
    paths = (
        tree.select("path", dur_ns=weight, row=pl.col("path").list.len() - 1)
        .filter(pl.col("dur_ns") > 0)
        .sort(-pl.col("dur_ns"), "row", maintain_order=True)
        .head(_MAX_BARS)
    )
    # Where the next child of each path begins. Parents are never narrower, so they come first.
    free_from: dict[tuple[str, ...], int] = {(): 0}
    starts = []
    for path, dur_ns, _ in paths.iter_rows():
        starts.append(free_from[tuple(path[:-1])])
        free_from[tuple(path)] = starts[-1]
        free_from[tuple(path[:-1])] += dur_ns
    start_ns = pl.Series(starts, dtype=pl.Int64)
    return paths.with_columns(name=pl.col("path").list.last(), start_ns=start_ns)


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
    rows = in_scope(members(profile, of, by), scope).filter(group=str(group))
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


def memory_figure(profile: ProfileLike, *, device: str | None = None) -> go.Figure:
    """Allocated and reserved memory over time."""
    profile = as_profile(profile)
    device = chosen_device(profile, device)
    figure = go.Figure(layout={"xaxis_title": "time (ms)", "yaxis_title": f"{device} memory (MiB)"})
    for series in ("allocated", "reserved"):
        time_ns, size = (column.to_numpy() for column in usage(profile, device, series))
        figure.add_scatter(x=time_ns / 1e6, y=size / 2**20, name=series, line_shape="hv")
    return figure


def _literal(texts: pl.Series) -> list[str]:
    """Plotly reads a subset of HTML in every label."""
    return [html.escape(text, quote=False) for text in texts]


def _bars(spans: pl.DataFrame) -> go.Figure:
    names, palette = _literal(spans["name"]), qualitative.Set3
    bars = go.Bar(
        orientation="h",
        y=spans["row"].to_numpy(),
        base=spans["start_ns"].to_numpy() / 1e6,
        x=spans["dur_ns"].to_numpy() / 1e6,
        customdata=spans["dur_ns"].to_numpy() / 1e6,
        text=names,
        textposition="inside",
        insidetextanchor="start",
        textangle=0,
        marker={"color": [palette[crc32(name.encode()) % len(palette)] for name in names]},
        hovertemplate="%{text}<br>%{customdata:.4~r} ms<extra></extra>",
    )
    rows = spans["row"].to_numpy().max(initial=0) + 1
    layout = {
        "template": "simple_white",
        "barmode": "overlay",
        "bargap": 0.05,
        "height": 120 + int(rows) * _ROW_PX,
        "margin": {"t": 30, "b": 50},
        "uniformtext": {"minsize": 10, "mode": "hide"},
        "xaxis_title": "time (ms)",
        "yaxis": {"autorange": "reversed", "visible": False},
    }
    return go.Figure(bars, layout)
