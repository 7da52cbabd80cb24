"""The findings as rows of a still picture."""

from typing import Any

from npulens.model.notes import format_duration
from npulens.views.advice.findings import is_quick_to_advise
from npulens.views.core.profile_data import ProfileData
from npulens.views.core.snapshot import (
    MOST_ROWS,
    without_directories,
)


def finding_rows(data: ProfileData) -> list[dict[str, str]]:
    """Empty for a large profile, whose first picture would wait for them."""
    if not is_quick_to_advise(data.profile):
        return []

    def time_of(row: dict[str, Any]) -> str:
        if row["time_ns"] is None:
            return "–"
        about = "an estimated " if row["is_estimate"] else ""
        return f"{about}{format_duration(row['time_ns'])} ({row['time_kind']})"

    return [
        {
            "Finding": row["title"],
            "Predicted saving": format_duration(row["saving_ns"]),
            "Count": f"{row['count']:,}",
            "Time involved": time_of(row),
            "Source": without_directories(row["source"] or "–"),
        }
        for row in data.findings.head(MOST_ROWS).iter_rows(named=True)
    ]


def finding_notes(data: ProfileData) -> list[str]:
    if is_quick_to_advise(data.profile):
        return []
    return ["The still picture of a profile this large leaves out the findings: see nl.advise."]
