"""The flame graph as a plotly figure, to restyle or to put in a paper."""

import plotly.graph_objects as go
import polars as pl

from npulens.analysis.flame import Over, flame_tree
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.errors import InputError
from npulens.views.core.bar_figure import MAX_BARS, bar_figure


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
    return bar_figure(bars)


def flame_bars(tree: pl.DataFrame, weight: str) -> pl.DataFrame:
    """The widest paths, laid out: name, row, start_ns and dur_ns."""
    paths = (
        tree.select("path", dur_ns=weight, row=pl.col("path").list.len() - 1)
        .filter(pl.col("dur_ns") > 0)
        .sort(-pl.col("dur_ns"), "row", maintain_order=True)
        .head(MAX_BARS)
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
