"""The task that runs once for each rank. It returns small frames, and never slices."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from npulens.advice.advise import all_occurrences, ranked
from npulens.advice.matches import matches
from npulens.advice.rulebook import Rules
from npulens.analysis.breakdown import breakdown
from npulens.model.profile import Capture
from npulens.ranks.lead_up import collectives_with_lead_up
from npulens.readers.communication_table import Communication
from npulens.readers.load import load


@dataclass(frozen=True)
class RankSummary:
    path: Path
    capture: Capture
    origin_ns: int
    duration_ns: int
    slice_count: int
    warnings: list[str]
    breakdown: pl.DataFrame
    collectives: pl.DataFrame
    # Hidden ones included. Text is categorical here and below, as it repeats on every rank.
    matches: pl.DataFrame
    findings: pl.DataFrame


def summarise(
    path: Path, *, cache: bool | Path, communication: Communication = None, rules: Rules = None
) -> RankSummary:
    profile = load(path, cache=cache, communication=communication, progress=False)
    sites = matches(profile, rules=rules, include_hidden=True)
    categorical = pl.col(pl.String).cast(pl.Categorical)
    return RankSummary(
        path=path,
        capture=profile.capture,
        origin_ns=profile.origin_ns,
        duration_ns=profile.duration_ns,
        slice_count=profile.slices.height,
        warnings=profile.warnings,
        breakdown=breakdown(profile),
        collectives=collectives_with_lead_up(profile),
        matches=sites.with_columns(categorical),
        findings=ranked(profile, all_occurrences(profile, sites)).with_columns(categorical),
    )
