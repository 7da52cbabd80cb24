"""The findings as rows of a still picture."""

from typing import Any

from npulens.model.notes import format_duration
from npulens.views.advice.findings import is_quick_to_advise, step_count
from npulens.views.core.profile_data import ProfileData
from npulens.views.core.snapshot import (
    MOST_ROWS,
    without_directories,
)


def awaits_advice(data: ProfileData) -> bool:
    """Whether a still picture must do without the verdict and the findings for now."""
    return not (is_quick_to_advise(data.profile) or data.has_findings)


def finding_rows(data: ProfileData) -> list[dict[str, str]]:
    """Empty while they are awaited."""
    if awaits_advice(data):
        return []

    def time_of(row: dict[str, Any]) -> str:
        if row["time_ns"] is None:
            return "–"
        about = "an estimated " if row["is_estimate"] else ""
        return f"{about}{format_duration(row['time_ns'])} ({row['time_kind']})"

    steps = step_count(data)
    heading = f"Modelled saving{' per step' * (steps > 1)}"
    return [
        {
            "Finding": row["title"],
            "Area": row["area"],
            heading: format_duration(row["saving_ns"] and row["saving_ns"] / steps),
            "Count": f"{row['count']:,}",
            "Time involved": time_of(row),
            "Source": without_directories(row["source"] or "–"),
        }
        for row in data.findings.head(MOST_ROWS).iter_rows(named=True)
    ]


def finding_notes(data: ProfileData) -> list[str]:
    note = "The verdict and findings of a profile this large come after its picture: see nl.advise."
    return [note] * awaits_advice(data)
