"""Findings as a terminal table, CSV or JSON."""

import re
from typing import Any

import polars as pl
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from npulens.advice.coverage import coverage_notes
from npulens.errors import printable
from npulens.model.notes import SYNTHETIC, counted, format_duration
from npulens.model.profile import Profile
from npulens.ranks.frames import breakdown
from npulens.ranks.job import Ranks
from npulens.ranks.wording import named_ranks
from npulens.replay.steps import replay_of

_MODELLED = (
    "Savings are for all recorded steps together. They are modelled, have not been checked on an "
    "NPU, and do not add up."
)
_PARTS = {
    "computing_ns": "computing",
    "exposed_communication_ns": "exposed communication",
    "free_ns": "free",
}


def as_csv(findings: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = findings.with_columns(
        pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"),
        pl.col("^(?:slices|ranks)$").cast(pl.List(pl.String)).list.join(" "),
    )
    return printable(table.write_csv())


def as_json(findings: pl.DataFrame) -> str:
    """JSON escapes the first range of control characters. A terminal obeys the second too."""
    text = findings.write_json()
    return re.sub(r"[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text) + "\n"


def as_table(profile: Profile | Ranks, findings: pl.DataFrame) -> Group:
    """The verdict first, since it decides which findings matter."""
    figures = Column("Predicted\nsaving", justify="right", no_wrap=True)
    table = Table(figures, Column("Finding", overflow="fold"), show_lines=True)
    if isinstance(profile, Ranks):
        measured_ns, notes = int(profile.steps["dur_ns"].sum()), []
    else:
        replay = replay_of(profile)
        measured_ns = int(replay.path["dur_ns"].sum())
        notes = [*replay.warnings, *coverage_notes(profile)]
    for finding in findings.iter_rows(named=True):
        table.add_row(_saving(finding["saving_ns"], measured_ns), _description(finding))
    if findings["saving_ns"].count():
        notes.insert(0, _MODELLED)
    return Group(
        *(_text(line) for line in _headlines(profile)),
        table if findings.height else "No advisor found anything.",
        *(_text(note) for note in notes),
    )


def _saving(saving_ns: int | None, measured_ns: int | None) -> str:
    if saving_ns is None:
        return "unknown"
    share = f"\n{saving_ns / measured_ns:.1%}" if measured_ns else ""
    return format_duration(saving_ns) + share


def _description(finding: dict[str, Any]) -> Group:
    assumption = finding["assumption"]
    lines = (
        (finding["title"], "bold"),
        (_involved(finding), "dim"),
        ("ranks" in finding and named_ranks(finding["ranks"]).capitalize(), "magenta"),
        (finding["source"], "cyan"),
        (finding["advice"], ""),
        (finding["code"], "green"),
        (assumption and f"Assumes: {assumption}", "dim"),
    )
    return Group(*(_text(words, style) for words, style in lines if words))


def _headlines(profile: Profile | Ranks) -> list[str]:
    origin = profile if isinstance(profile, Ranks) else profile.capture
    lines = [SYNTHETIC] if origin.is_synthetic else []
    if isinstance(profile, Ranks):
        lines += [profile.verdict, profile.alignment]
    else:
        lines.append(replay_of(profile).verdict.sentence)
    total = breakdown(profile).sum().row(0, named=True)
    if total["dur_ns"]:
        shares = (f"{total[key] / total['dur_ns']:.0%} {name}" for key, name in _PARTS.items())
        lines.append(f"Device time: {', '.join(shares)}.")
    return lines


def _involved(finding: dict[str, Any]) -> str:
    facts = [finding["area"], counted(finding["count"], "occurrence")]
    if finding["time_ns"] is not None:
        kind = "estimated" if finding["is_estimate"] else finding["time_kind"]
        facts.append(f"{format_duration(finding['time_ns'])} of {kind} time involved")
    return ", ".join(facts)


def _text(words: str, style: str = "") -> Text:
    """Names come from the profile, so they may neither hold markup nor steer the terminal."""
    return Text(printable(words), style)
