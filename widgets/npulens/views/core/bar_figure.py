"""Rows of bars as a plotly figure."""

import html
from zlib import crc32

import plotly.graph_objects as go
import polars as pl
from plotly.colors import qualitative

MAX_BARS = 3_000
_ROW_PX = 18


def plain_labels(texts: pl.Series) -> list[str]:
    """Plotly reads a subset of HTML in every label."""
    return [html.escape(text, quote=False) for text in texts]


def bar_figure(spans: pl.DataFrame) -> go.Figure:
    names, palette = plain_labels(spans["name"]), qualitative.Set3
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
