"""Every advisor's findings in one table."""

import polars as pl

from npulens.advice.findings import IDENTITY, OCCURRENCES, Advisor, occurrences
from npulens.advice.layouts import avoidable_copies, padded_reduces
from npulens.advice.matches import matches
from npulens.model.profile import Profile

ADVISORS: list[Advisor] = [avoidable_copies, padded_reduces]


def advise(profile: Profile) -> pl.DataFrame:
    """One row per thing to change, the most time first.

    `time_ns` is the time involved in all `count` occurrences, not a predicted saving.
    `track`, `start_ns`, `dur_ns` and `slices` place the costliest occurrence.
    """
    return ranked(pl.concat([_affinity_sites(matches(profile)), other_occurrences(profile)]))


def other_occurrences(profile: Profile) -> pl.DataFrame:
    """What the advisors find besides affinity sites."""
    return pl.concat([pl.DataFrame(schema=OCCURRENCES), *(find(profile) for find in ADVISORS)])


def ranked(found: pl.DataFrame) -> pl.DataFrame:
    """Occurrences gathered into findings."""
    time = pl.col("time_ns")
    return (
        found.sort(-time, "start_ns", nulls_last=True)
        .group_by(IDENTITY)
        .agg(
            pl.exclude("time_ns").first(),
            time_ns=pl.when(time.count() > 0).then(time.sum()),
            count=pl.len().cast(pl.Int64),
        )
        .select("advisor", "title", "count", *list(OCCURRENCES)[2:])
        .sort(-time, "start_ns", "advisor", "title", nulls_last=True)
    )


def _affinity_sites(sites: pl.DataFrame) -> pl.DataFrame:
    on_device = pl.col("device_ns").is_not_null()
    rows = sites.with_columns(
        title="api",
        advice="note",
        time_ns=pl.coalesce("device_ns", "host_ns"),
        time_kind=pl.when(on_device).then(pl.lit("device")).otherwise(pl.lit("host")),
    )
    return occurrences(rows, advisor="affinity_api")
