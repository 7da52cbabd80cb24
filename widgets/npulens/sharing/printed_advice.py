"""Findings as a terminal table, CSV or JSON."""

import re
from typing import Any

import polars as pl
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from npulens.advice.coverage import coverage_notes
from npulens.advice.findings import IDENTITY
from npulens.errors import printable
from npulens.model.notes import SYNTHETIC
from npulens.model.profile import Profile
from npulens.ranks.frames import breakdown
from npulens.ranks.job import Ranks
from npulens.ranks.lateness import verdict

_PARTS = {
    "computing_ns": "computing",
    "exposed_communication_ns": "exposed communication",
    "free_ns": "free",
}


def as_csv(findings: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = findings.with_columns(
        pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"),
        pl.col("slices").cast(pl.List(pl.String)).list.join(" "),
    )
    return printable(table.write_csv())


def as_json(findings: pl.DataFrame) -> str:
    """JSON escapes the first range of control characters. A terminal obeys the second too."""
    text = findings.write_json()
    return re.sub(r"[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text) + "\n"


def as_table(profile: Profile | Ranks, findings: pl.DataFrame) -> Group:
    """The step's breakdown first, since it decides which findings matter."""
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("Time involved", "Count"))
    table = Table(*numbers, Column("Finding", overflow="fold"), show_lines=True)
    if isinstance(profile, Ranks):
        findings = _once_each(findings)
    for finding in findings.iter_rows(named=True):
        lines = (
            _text(finding[key], style)
            for key, style in (
                ("title", "bold"),
                ("ranks", "magenta"),
                ("source", "cyan"),
                ("advice", ""),
                ("code", "dim"),
            )
            if finding.get(key)
        )
        table.add_row(_time(finding), f"{finding['count']:,}", Group(*lines))
    return Group(
        *map(_text, _headlines(profile)),
        table if findings.height else "No advisor found anything.",
        *map(_text, [] if isinstance(profile, Ranks) else coverage_notes(profile)),
    )


def _once_each(findings: pl.DataFrame) -> pl.DataFrame:
    """A job's findings, each on the rank where it takes longest."""
    ranks = pl.format("Longest on rank {}; ranks affected: {}", "rank", pl.len().over(IDENTITY))
    return findings.with_columns(ranks=ranks).unique(IDENTITY, keep="first", maintain_order=True)


def _headlines(profile: Profile | Ranks) -> list[str]:
    origin = profile if isinstance(profile, Ranks) else profile.capture
    lines = [SYNTHETIC] if origin.is_synthetic else []
    if isinstance(profile, Ranks):
        lines += [verdict(profile.lateness), profile.alignment]
    total = breakdown(profile).sum().row(0, named=True)
    if total["dur_ns"]:
        shares = (f"{total[key] / total['dur_ns']:.0%} {name}" for key, name in _PARTS.items())
        lines.append(f"Device time: {', '.join(shares)}.")
    return lines


def _time(finding: dict[str, Any]) -> str:
    if finding["time_ns"] is None:
        return "unknown"
    kind = "estimated" if finding["is_estimate"] else finding["time_kind"] or ""
    return f"{finding['time_ns'] / 1e6:,.3f} ms\n{kind}"


def _text(words: str, style: str = "") -> Text:
    """Names come from the profile, so they may neither hold markup nor steer the terminal."""
    return Text(printable(words), style)
