"""The findings as rows of a still picture."""

from typing import Any

from npulens.advice.advise import ranked
from npulens.model.notes import format_duration
from npulens.views.core.profile_data import ProfileData
from npulens.views.core.snapshot import (
    MOST_ROWS,
    without_directories,
)


def finding_rows(data: ProfileData) -> list[dict[str, str]]:
    findings = ranked(data.occurrences)

    def time_of(row: dict[str, Any]) -> str:
        if row["time_ns"] is None:
            return "–"
        about = "an estimated " if row["is_estimate"] else ""
        return f"{about}{format_duration(row['time_ns'])} ({row['time_kind']})"

    return [
        {
            "Finding": row["title"],
            "Count": f"{row['count']:,}",
            "Time involved": time_of(row),
            "Source": without_directories(row["source"] or "–"),
        }
        for row in findings.head(MOST_ROWS).iter_rows(named=True)
    ]
