"""The roofline as a plotly figure, to restyle or to put in a paper."""

import html
from collections.abc import Iterator, Mapping
from itertools import cycle

import plotly.graph_objects as go
import polars as pl

from npulens.analysis.flops import KINDS
from npulens.analysis.roofline import chosen_ceilings, kernel_groups
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.chips.lookup import ChipLike
from npulens.errors import InputError
from npulens.views.core.snapshot import SERIES_COLORS
from npulens.views.roofline.points import shapes_text, why_empty

_SYMBOLS = ("circle", "diamond", "square", "hexagon")
_DASHES = ("solid", "dot", "dash", "dashdot", "longdash", "longdashdot")
_LEAST_MARKER_PX, _MOST_MARKER_PX = 6, 34
_SLOPES = {"gm_gb_per_s": "GM", "l2_gb_per_s": "L2"}


def roofline_figure(
    profile: ProfileLike,
    *,
    chip: ChipLike | None = None,
    ceilings: Mapping[str, float] | None = None,
) -> go.Figure:
    """The rows of `roofline` as points, whose area is their time, under the ceilings in use."""
    profile = as_profile(profile)
    chosen, limits = chosen_ceilings(profile, chip, ceilings)
    groups = kernel_groups(profile)
    if groups.is_empty():
        raise InputError(f"{profile.capture.name} has no roofline. {why_empty(profile)}")
    subject = "an unknown chip" if chosen is None else chosen.name + ("" if chip else "?")
    basis = "modelled, not measured" if profile.capture.is_synthetic else "measured"
    note = (
        f"{groups['time_share'].sum():.0%} of kernel time. Times are {basis}; "
        "FLOPs, bytes and ceilings are estimates."
    )
    title = html.escape(f"{profile.capture.name} on {subject}", quote=False)
    axis = {"type": "log", "dtick": 1, "exponentformat": "none", "showgrid": True}
    layout = {
        "template": "simple_white",
        "title": {"text": title, "subtitle": {"text": note}},
        "xaxis": axis | {"title": "FLOPs per byte"},
        "yaxis": axis | {"title": "TFLOPS"},
        "height": 520,
    }
    return go.Figure([*_points(groups), *_roofs(groups, limits)], layout)


def _points(groups: pl.DataFrame) -> Iterator[go.Scatter]:
    scale = (pl.col("dur_ns") / pl.col("dur_ns").max()).sqrt()
    points = groups.with_columns(
        size_px=(_MOST_MARKER_PX * scale).clip(lower_bound=_LEAST_MARKER_PX),
        # Only operators that `count_flops` knows get here, so their names hold no markup.
        text=pl.format(
            "<b>{}</b> {}<br>{}", "op_type", pl.col("dtype").fill_null(""), shapes_text()
        ),
    )
    for kind, symbol, color in zip(KINDS, _SYMBOLS, SERIES_COLORS, strict=False):
        own = points.filter(kind=kind)
        if own.height:
            yield go.Scatter(
                name=kind,
                mode="markers",
                x=own["intensity"].to_numpy(),
                y=own["tflops"].to_numpy(),
                text=own["text"].to_list(),
                customdata=own["time_share"].to_numpy(),
                marker={"size": own["size_px"].to_numpy(), "symbol": symbol, "color": color},
                hovertemplate="%{text}<br>%{y:.3~r} TFLOPS, %{customdata:.1%} of kernel time",
            )


def _roofs(groups: pl.DataFrame, limits: dict[str, float]) -> Iterator[go.Scatter]:
    """The legend names them, the highest first, because labels on close roofs would overprint."""
    used = set(groups["ceiling"]) & set(limits)
    flats = sorted(((limits[name], name) for name in used), reverse=True)
    slopes = {label: limits[name] / 1000 for name, label in _SLOPES.items() if name in limits}
    top = flats[0][0] if flats else max(groups["tflops"])
    across = [*groups["intensity"], *(top / slope for slope in slopes.values())]
    left, right = min(across) / 2, max(across) * 2

    def line(name: str, x: list[float], y: list[float], color: str, dash: str) -> go.Scatter:
        style = {"color": color, "dash": dash, "width": 1.5}
        return go.Scatter(name=name, mode="lines", x=x, y=y, line=style, hoverinfo="skip")

    for (tflops, name), dash in zip(flats, cycle(_DASHES)):
        unit, dtype, _ = name.split("_")
        start = tflops / max(slopes.values()) if slopes else left
        label = f"{unit.title()} {dtype}, {tflops:,.1f} TFLOPS"
        yield line(label, [start, right], [tflops, tflops], "#333333", dash)
    for (memory, slope), dash in zip(slopes.items(), _DASHES, strict=False):
        label = f"{memory}, {slope * 1000:,.0f} GB/s"
        yield line(label, [left, top / slope], [left * slope, top], SERIES_COLORS[-1], dash)
