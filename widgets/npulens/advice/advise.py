"""Every advisor's findings in one table."""

import polars as pl

from npulens.advice.advisors import (
    aicpu,
    compilation,
    copies,
    core_use,
    dispatch,
    environment,
    exposed_communication,
    host_pauses,
    optimizer,
    path_kernels,
    slow_links,
    small_collectives,
    sync_batch_norm,
    synchronisation,
)
from npulens.advice.advisors.affinity_sites import affinity_sites
from npulens.advice.advisors.idle_gaps import idle_gaps
from npulens.advice.advisors.kernel_sequences import KERNEL_SEQUENCE, kernel_sequences
from npulens.advice.findings import DESCRIPTION, IDENTITY, Advisor
from npulens.advice.in_layers import with_layer_counts
from npulens.advice.layouts import avoidable_copies, padded_reduces
from npulens.advice.matches import matches
from npulens.advice.rulebook import Rules
from npulens.advice.savings import savings
from npulens.model.lookup import launch_index
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import as_ints


def _layouts(profile: Profile) -> pl.DataFrame:
    found = pl.concat([avoidable_copies(profile), padded_reduces(profile)])
    return found.with_columns(area=pl.lit("compute"))


# Each of these explains an idle gap better than the gap's own finding does.
_CAUSES_OF_GAPS: list[Advisor] = [
    dispatch.slow_dispatch,
    copies.path_copies,
    host_pauses.slow_data_loading,
    host_pauses.garbage_collection,
    host_pauses.allocator_churn,
]
ADVISORS: list[Advisor] = [
    optimizer.fused_optimizers,
    compilation.operator_compilation,
    compilation.dynamic_shapes,
    synchronisation.synchronisations,
    environment.environment_variables,
    path_kernels.path_kernels,
    path_kernels.path_ops,
    aicpu.aicpu_operators,
    kernel_sequences,
    core_use.lowered_clock,
    core_use.too_few_blocks,
    _layouts,
    exposed_communication.exposed_communication,
    exposed_communication.host_collectives,
    small_collectives.small_collectives,
    sync_batch_norm.sync_batch_norms,
    slow_links.unaligned_collectives,
    slow_links.bandwidth_contention,
    slow_links.retransmissions,
]


def advise(profile: Profile, *, rules: Rules = None) -> pl.DataFrame:
    """`npulens.advise`, for one profile."""
    return ranked(profile, all_occurrences(profile, matches(profile, rules=rules)))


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
    found = pl.concat([affinity_sites(profile, sites), _other_occurrences(profile)])
    return found.filter(~repeats_a_site)


def ranked(profile: Profile, found: pl.DataFrame) -> pl.DataFrame:
    """Occurrences gathered into findings, each with its saving, in the order of `by_saving`."""
    time, saving = pl.col("time_ns"), pl.col("saving_ns")
    findings = (
        found.select(*DESCRIPTION)
        .sort(-time, "start_ns", nulls_last=True)
        .group_by(IDENTITY)
        .agg(
            pl.exclude("time_ns").first(),
            time_ns=pl.when(time.count() > 0).then(time.sum()),
            count=pl.len().cast(pl.Int64),
        )
        .join(savings(profile, found), on=IDENTITY, how="left", nulls_equal=True)
        .select(
            "advisor",
            "title",
            "count",
            *list(DESCRIPTION)[2:-2],
            saving,
            "area",
            assumption=pl.when(saving.is_not_null()).then("assumption"),
        )
    )
    findings = with_layer_counts(profile, findings, found)
    return by_saving(
        findings.sort("start_ns", "advisor", "title", "source", "fit", nulls_last=True)
    )


def by_saving(findings: pl.DataFrame) -> pl.DataFrame:
    """The largest saving first. Then unknown ones by time involved, then what does not fit."""
    is_ruled_out = pl.col("fit").eq_missing("does not fit")
    keys = (is_ruled_out, -pl.col("saving_ns"), -pl.col("time_ns"))
    return findings.sort(keys, nulls_last=True, maintain_order=True)


@once_per_profile
def _other_occurrences(profile: Profile) -> pl.DataFrame:
    causes = pl.concat(find(profile) for find in _CAUSES_OF_GAPS)
    return pl.concat([causes, idle_gaps(profile, causes), *(find(profile) for find in ADVISORS)])
