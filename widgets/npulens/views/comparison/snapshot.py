"""A still picture of a comparison's breakdown, above the operators that changed most."""

from typing import Any

import polars as pl

from npulens.model.notes import format_duration
from npulens.views.core.snapshot import (
    MUTED_COLOR,
    SERIES_COLORS,
    WIDTH_PX,
    Picture,
)

_LABEL_PX, _CHANGE_PX, _TIME_PX, _BAR_PX, _PART_PX = 150, 170, 110, 13, 36
_BAR_COLORS = {"before": "#a9b1be", "after": SERIES_COLORS[0]}


def breakdown_picture(breakdown: pl.DataFrame) -> Picture:
    longest_ns = breakdown.select(pl.max_horizontal("before_ns", "after_ns").max()).item()
    px_per_ns = (WIDTH_PX - _LABEL_PX - _CHANGE_PX - _TIME_PX) / max(longest_ns, 1)
    picture = Picture(breakdown.height * _PART_PX)
    for index, part in enumerate(breakdown.iter_rows(named=True)):
        top = index * _PART_PX + 4
        picture.text(4, top + _BAR_PX, part["part"].replace("_", " ").capitalize())
        for row, (side, color) in enumerate(_BAR_COLORS.items()):
            ns, y = part[f"{side}_ns"], top + row * (_BAR_PX + 1)
            width = (ns or 0) * px_per_ns
            picture.box(_LABEL_PX, y, width, _BAR_PX, color)
            label = f"{format_duration(ns)} {side}"
            picture.text(_LABEL_PX + width + 4, y + _BAR_PX / 2, label, color=MUTED_COLOR)
        picture.text(WIDTH_PX - 4, top + _BAR_PX, _change(part), anchor="end")
    return picture


def change_rows(changes: pl.DataFrame) -> list[dict[str, str]]:
    return [
        {
            "Per step": row["group"] or "–",
            "Before": format_duration(row["before_ns"]),
            "After": format_duration(row["after_ns"]),
            "Change": _change(row),
        }
        for row in changes.head(10).iter_rows(named=True)
    ]


def findings_note(findings: pl.DataFrame) -> str:
    def titles(status: str) -> str:
        return "; ".join(findings.filter(status=status)["title"]) or "none"

    return f"Findings gone: {titles('gone')}. New: {titles('new')}."


def saving_notes(saving: pl.DataFrame) -> list[str]:
    def time(ns: int | None, prefix: str = "") -> str:
        if ns is None:
            return "unknown"
        return (prefix if ns >= 0 else "a loss of ") + format_duration(abs(ns))

    return [
        f"Saved per step by fusing: predicted {time(row['predicted_ns'], '~')}, "
        f"measured {time(row['measured_ns'])}"
        + ("." if row["noise_ns"] is None else f" ±{time(row['noise_ns'])}.")
        for row in saving.iter_rows(named=True)
    ]


def _change(row: dict[str, Any]) -> str:
    if row["change_ns"] is None:
        is_recorded = None not in (row["before_ns"], row["after_ns"])
        return (row["verdict"] or "not judged") if is_recorded else "not recorded"
    share = (
        f"{row['change']:+.1%}" if row["change"] is not None else format_duration(row["change_ns"])
    )
    return f"{share} ({row['verdict'] or 'noise unknown'})"
