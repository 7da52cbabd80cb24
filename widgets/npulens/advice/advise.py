"""Every advisor's findings in one table."""

from collections.abc import Sequence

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
    short_gaps,
    slow_links,
    small_collectives,
    sync_batch_norm,
    synchronisation,
)
from npulens.advice.advisors.affinity_sites import affinity_sites
from npulens.advice.advisors.idle_gaps import idle_gaps
from npulens.advice.advisors.kernel_sequences import KERNEL_SEQUENCE, kernel_sequences
from npulens.advice.advisors.roofs import far_under_roof
from npulens.advice.findings import DESCRIPTION, IDENTITY, Advisor
from npulens.advice.in_layers import with_layer_counts
from npulens.advice.layouts import avoidable_copies, padded_reduces
from npulens.advice.matches import matches
from npulens.advice.rules.rulebook import Rule, Rules, kernel_rules
from npulens.advice.savings import savings
from npulens.advice.workload import step_count, typical_step_ns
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
_CAUSES_OF_SLOW_KERNELS = ["core_clock", "too_few_blocks"]
ADVISORS: list[Advisor] = [
    optimizer.fused_optimizers,
    compilation.operator_compilation,
    compilation.dynamic_shapes,
    synchronisation.synchronisations,
    environment.environment_variables,
    short_gaps.short_gaps,
    path_kernels.path_ops,
    aicpu.aicpu_operators,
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
    sites = matches(profile, rules=rules)
    return ranked(profile, all_occurrences(profile, sites, kernel_rules(rules)))


def all_occurrences(
    profile: Profile, sites: pl.DataFrame, on_kernels: Sequence[Rule] | None = None
) -> pl.DataFrame:
    """The `sites` of `matches` that are not hidden, and what every other advisor finds.

    `on_kernels` is from `kernel_rules`. The default is the built-in ones.
    """
    on_kernels = kernel_rules(None) if on_kernels is None else on_kernels
    sites = sites.filter(pl.col("hidden").is_null()).with_row_index("number")
    ops = sites.select("number", "api", "fit", "slices").explode("slices", empty_as_null=False)
    owner, launched = launch_index(profile).launched(as_ints(ops["slices"]))
    kernels = ops[owner].with_columns(slices=launched)
    # A rule that also counts the gradient's kernels predicts the whole saving, so it goes first.
    yields = pl.col("api").is_in([rule.text.api for rule in on_kernels if rule.backward])
    yields &= pl.col("fit") != "does not fit"
    runs = kernel_sequences(profile, on_kernels, kernels.filter(~yields)["slices"])
    in_runs = pl.col("slices").is_in(runs["slices"].explode(empty_as_null=False).implode())
    sites = sites.join(kernels.filter(yields, in_runs), on="number", how="anti").drop("number")
    matched, others = kernels["slices"], _other_occurrences(profile)
    # These name the cause of a slow kernel, which its distance from the roof does not.
    causes = pl.concat([runs, others.filter(pl.col("advisor").is_in(_CAUSES_OF_SLOW_KERNELS))])
    explained = pl.concat([matched, causes["slices"].explode(empty_as_null=False)])
    remedies = pl.concat([affinity_sites(profile, sites), runs, far_under_roof(profile, explained)])
    shortened = remedies["shortened"].explode(empty_as_null=False).drop_nulls()
    return pl.concat([remedies, others, path_kernels.path_kernels(profile, shortened)])


def ranked(profile: Profile, found: pl.DataFrame) -> pl.DataFrame:
    """Occurrences gathered into findings, each with its saving, in the order of `by_saving`."""
    time, saving = pl.col("time_ns"), pl.col("saving_ns")
    # Any long run of kernels has some such pair, and here it changes nothing.
    is_trifle = (
        (pl.col("advisor") == KERNEL_SEQUENCE)
        & saving.eq_missing(0)
        & (time * 100 < typical_step_ns(profile) * step_count(profile))
    )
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
        .filter(~is_trifle)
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
