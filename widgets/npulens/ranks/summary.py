"""The task that runs once for each rank. It returns small frames, and never slices."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from npulens.advice.advise import all_occurrences, ranked
from npulens.advice.findings import IDENTITY
from npulens.advice.matches import matches
from npulens.advice.rules.rulebook import Rules, kernel_rules
from npulens.advice.savings import change_of
from npulens.advice.workload import Workload, workload_of
from npulens.analysis.breakdown import breakdown
from npulens.model.profile import Capture, Profile
from npulens.ranks.calls import calls_and_groups, group_key
from npulens.ranks.passes import passes_of
from npulens.replay.change import Change
from npulens.replay.reduction import ReducedGraph
from npulens.replay.steps import replay_of
from npulens.replay.verdict import Verdict


@dataclass(frozen=True)
class RankSummary:
    path: Path
    capture: Capture
    origin_ns: int
    duration_ns: int
    slice_count: int
    slice_schema: pl.Schema
    warnings: list[str]
    workload: Workload
    verdict: Verdict
    breakdown: pl.DataFrame
    # step, start_ns, dur_ns, computing_ns, and `work_ns`: all of it but the waits for calls.
    steps: pl.DataFrame
    calls: pl.DataFrame
    groups: pl.DataFrame
    traffic: pl.DataFrame
    passes: pl.DataFrame
    # Hidden ones included. Text is categorical here and below, as it repeats on every rank.
    matches: pl.DataFrame
    findings: pl.DataFrame
    # Its changes are those of the findings, row for row.
    graph: ReducedGraph


Summaries: TypeAlias = Mapping[int, RankSummary]


def summarise(profile: Profile, path: Path, rules: Rules = None) -> RankSummary:
    sites = matches(profile, rules=rules, include_hidden=True)
    found = all_occurrences(profile, sites, kernel_rules(rules))
    findings = ranked(profile, found)
    calls, groups = calls_and_groups(profile)
    replay = replay_of(profile)
    categorical = pl.col(pl.String).cast(pl.Categorical)
    return RankSummary(
        path=path,
        capture=replace(profile.capture, group_ranks={}),
        origin_ns=profile.origin_ns,
        duration_ns=profile.duration_ns,
        slice_count=profile.slices.height,
        slice_schema=profile.slices.schema,
        warnings=profile.warnings,
        workload=workload_of(profile),
        verdict=replay.verdict,
        breakdown=breakdown(profile),
        steps=_steps(profile),
        calls=calls.with_columns(categorical),
        groups=groups,
        traffic=_traffic(profile),
        passes=passes_of(profile, calls),
        matches=sites.with_columns(categorical),
        findings=findings.with_columns(categorical),
        graph=replay.reduced(_changes(found, findings)),
    )


def gathered(summaries: Summaries, name: str) -> pl.DataFrame:
    """One frame of every summary, with its `rank`."""
    frames: list[pl.DataFrame] = [getattr(summary, name) for summary in summaries.values()]
    return with_ranks(dict(zip(summaries, frames, strict=True)))


def with_ranks(frames: Mapping[int, pl.DataFrame]) -> pl.DataFrame:
    heights = pl.Series([frame.height for frame in frames.values()])
    ranks = pl.lit(pl.Series("rank", list(frames), pl.Int64)).repeat_by(heights)
    rows = pl.concat(frames.values(), rechunk=True)
    rank = pl.select(ranks.explode(empty_as_null=False))
    return rank.hstack(rows).with_columns(pl.col(pl.Categorical).cast(pl.String))


def _changes(found: pl.DataFrame, findings: pl.DataFrame) -> list[Change]:
    occurrences = found.partition_by(IDENTITY, as_dict=True)
    return [
        Change() if saving_ns is None else change_of(occurrences[tuple(identity)])
        for saving_ns, *identity in findings.select("saving_ns", *IDENTITY).iter_rows()
    ]


def _steps(profile: Profile) -> pl.DataFrame:
    dur = pl.col("dur_ns")
    totals = (
        breakdown(profile)
        .group_by("step")
        .agg(
            pl.col("computing_ns").max(), listed_ns=(dur - pl.col("exposed_communication_ns")).max()
        )
    )
    steps = (
        replay_of(profile)
        .path.group_by("step", maintain_order=True)
        .agg(
            pl.min("start_ns"),
            dur.sum(),
            work_ns=dur.filter(pl.col("cause") != "communication").sum(),
        )
        .join(totals, on="step", how="left", nulls_equal=True, maintain_order="left")
    )
    if profile.capture.has_only_collectives:
        steps = steps.with_columns(work_ns=pl.coalesce("listed_ns", "work_ns"))
    return steps.drop("listed_ns")


def _traffic(profile: Profile) -> pl.DataFrame:
    """Summed over the steps. Ranks count within their group unless `is_global`."""
    is_global = pl.col("group").is_in(list(profile.capture.group_ranks)).fill_null(False)
    return profile.traffic.group_by(
        group_key(profile), "source_rank", "target_rank", "transport", is_global=is_global
    ).agg(pl.sum("bytes", "transit_ns"))
