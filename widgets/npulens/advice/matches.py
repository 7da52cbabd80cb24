"""Places in a profile where an affinity API could replace a run of ops."""

import numpy as np
import polars as pl

from npulens.advice.matching.block_checks import NO_MATCH
from npulens.advice.matching.ops.costs import costs, step_lengths
from npulens.advice.matching.ops.data_flow import DataFlow
from npulens.advice.matching.ops.op_sequence import MODULE_PREFIX, OpSequence, SearchedSequence
from npulens.advice.matching.ops.site_advice import site_advice
from npulens.advice.matching.ops.sites import find_sites, replaced_ops
from npulens.advice.matching.ops.top_level import top_level_ops
from npulens.advice.rules.insight import insight_hits
from npulens.advice.rules.rulebook import Rule, Rules, check_spelling, is_insight, rulebook
from npulens.model.lookup import source_lines, tensor_uses
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, as_lists, expand_ranges, slice_ids

_COLUMNS = (
    *("api", "rule", "track", "start_ns", "dur_ns", "slices", "step"),
    *("host_ns", "device_ns", "kernels", "step_share", "backward_host_ns", "backward_device_ns"),
    *("source", "module", "fit", "fit_reason", "note", "code", "numerics", "hidden"),
    "evidence",
)


def matches(profile: Profile, *, rules: Rules = None, include_hidden: bool = False) -> pl.DataFrame:
    """One row per place where an affinity API applies, in order of time.

    `rules` adds your own: a TOML file's path, a dict, or a list of those. `rules="insight"` instead
    gives one row for every hit of MindStudio Insight's rules, overlaps included.
    `include_hidden` also lists deprecated and no-gain suggestions.

    Times are the time involved, not a predicted saving. `docs/matches.md` describes the columns.
    """
    if is_insight(rules):
        sequence = OpSequence(profile, top_level_ops(profile))
        runs = _literal_hits(sequence)
    else:
        book = rulebook(rules)
        check_spelling(book, profile)
        sequence = SearchedSequence(profile, book)
        runs = _sites(sequence, book, include_hidden)
    # A site may open inside a helper module, such as an activation, that its author did not write.
    own = np.maximum(sequence.owning_op(runs["ops"]), as_ints(runs["ops"].list.first()))
    module = profile.slices["name"].gather(slice_ids(sequence.module[own]))
    step_ns = pl.when(pl.col("step_ns") > 0).then("step_ns")
    return (
        runs.with_columns(
            *costs(sequence, runs["slices"]),
            source=source_lines(profile, sequence.ids[own]),
            module=module.str.strip_prefix(MODULE_PREFIX),
        )
        .join(step_lengths(profile), on="step", how="left", nulls_equal=True)
        .with_columns(step_share=pl.coalesce("device_ns", "host_ns") / step_ns)
        .select(_COLUMNS)
        .sort("start_ns", "track", "dur_ns", "api", "rule")
    )


def _literal_hits(sequence: OpSequence) -> pl.DataFrame:
    hits = insight_hits(sequence.ops)
    hit, op = expand_ranges(as_ints(hits["first"]), as_ints(hits["stop"]))
    return hits.with_columns(
        *(pl.lit(None, pl.String).alias(name) for name in ("code", "numerics", "hidden")),
        ops=as_lists(hit, op),
        evidence=pl.lit("order"),
        slices=as_lists(hit, sequence.ids[op]),
        fit=pl.lit("unknown"),
        fit_reason=pl.lit("These rules compare names only."),
    )


def _sites(sequence: SearchedSequence, rules: list[Rule], include_hidden: bool) -> pl.DataFrame:
    flow = None if tensor_uses(sequence.profile).is_empty() else DataFlow(sequence)
    sites = find_sites(sequence, rules, flow)
    is_shown = np.array([include_hidden or rule.text.hidden is None for rule in rules])
    sites = sites.filter(is_shown[as_ints(sites["rule"])])
    site, op = replaced_ops(sequence, rules, sites)
    return sites.with_columns(
        *site_advice(sequence, rules, sites, flow), slices=as_lists(site, sequence.ids[op])
    ).filter(pl.col("fit") != NO_MATCH)
