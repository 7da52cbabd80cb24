"""Every advisor's findings in one table."""

import polars as pl

from npulens.advice.findings import IDENTITY, OCCURRENCES, Advisor, occurrences
from npulens.advice.host_advisors import fused_optimizers, operator_compilation, synchronisations
from npulens.advice.idle_gaps import idle_gaps
from npulens.advice.kernel_advisors import KERNEL_SEQUENCE, aicpu_operators, kernel_sequences
from npulens.advice.layouts import avoidable_copies, padded_reduces
from npulens.advice.matches import matches
from npulens.advice.rulebook import Rules
from npulens.model.lookup import launch_index
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

ADVISORS: list[Advisor] = [
    fused_optimizers,
    operator_compilation,
    synchronisations,
    aicpu_operators,
    kernel_sequences,
    idle_gaps,
    avoidable_copies,
    padded_reduces,
]


def advise(profile: Profile, *, rules: Rules = None) -> pl.DataFrame:
    """One row per thing to change, the most time first.

    `time_ns` is the time involved in all `count` occurrences, not a predicted saving.
    `track`, `start_ns`, `dur_ns` and `slices` place the costliest occurrence.
    `rules` is as for `matches`.
    """
    return ranked(all_occurrences(profile, matches(profile, rules=rules)))


def all_occurrences(profile: Profile, sites: pl.DataFrame) -> pl.DataFrame:
    """The `sites` of `matches` that are not hidden, and what every other advisor finds."""
    sites = sites.filter(pl.col("hidden").is_null())
    _, launched = launch_index(profile).launched(
        as_ints(sites["slices"].explode(empty_as_null=False))
    )
    # The same block, seen from the device.
    repeats_a_site = (pl.col("advisor") == KERNEL_SEQUENCE) & pl.col("slices").list.first().is_in(
        pl.Series(launched).implode()
    )
    found = pl.concat([_affinity_sites(sites), _other_occurrences(profile)])
    return found.filter(~repeats_a_site)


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


@once_per_profile
def _other_occurrences(profile: Profile) -> pl.DataFrame:
    return pl.concat(find(profile) for find in ADVISORS)


def _affinity_sites(sites: pl.DataFrame) -> pl.DataFrame:
    on_device = pl.col("device_ns").is_not_null()
    obstacle = pl.when(pl.col("fit") == "does not fit").then("fit_reason")
    rows = sites.with_columns(
        title="api",
        advice=pl.concat_str("note", "numerics", obstacle, separator=" ", ignore_nulls=True),
        time_ns=pl.coalesce("device_ns", "host_ns"),
        time_kind=pl.when(on_device).then(pl.lit("device")).otherwise(pl.lit("host")),
    )
    return occurrences(rows, advisor="affinity_api")
