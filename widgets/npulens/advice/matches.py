"""Places in a profile where an affinity API could replace a run of ops."""

from typing import Literal

import numpy as np
import polars as pl

from npulens.advice.insight import insight_hits
from npulens.advice.top_level import top_level_ops
from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.model.stacks import call_stacks, source_line
from npulens.model.tables import Ints, as_ints, expand_ranges


def matches(profile: Profile, *, rules: Literal["insight"] | None = None) -> pl.DataFrame:
    """One row per place where an affinity API applies, in order of time.

    With `rules="insight"`, one row for every hit of MindStudio Insight's rules, overlaps included.
    Columns: api, rule, track, start_ns, dur_ns, slices, host_ns, device_ns, kernels, source, fit,
    note. `device_ns` and `kernels` are null when the profile links no kernel to any op.
    """
    if rules not in (None, "insight"):
        raise InputError(f'Unknown rules {rules!r}. Leave `rules` out or pass "insight".')
    ops = top_level_ops(profile)
    hits = insight_hits(ops)
    return _measure(profile, ops, hits if rules else _longest_first(hits, ops.height))


def _longest_first(hits: pl.DataFrame, op_count: int) -> pl.DataFrame:
    """Keep hits that share no op, preferring the longest and then the earliest."""
    hits = hits.sort(pl.col("first") - pl.col("stop"), "first", maintain_order=True)
    taken = bytearray(op_count)
    kept = []
    for first, stop in hits.select("first", "stop").iter_rows():
        kept.append(is_free := not any(taken[first:stop]))
        if is_free:
            taken[first:stop] = b"\1" * (stop - first)
    return hits.filter(pl.Series(kept, dtype=pl.Boolean))


def _measure(profile: Profile, ops: pl.DataFrame, hits: pl.DataFrame) -> pl.DataFrame:
    index, launches = profile._layout.index, profile._launches
    ids, first, stop = as_ints(ops["id"]), as_ints(hits["first"]), as_ints(hits["stop"])

    def summed(per_op: Ints) -> pl.Series:
        running = np.concatenate([[0], np.cumsum(per_op)])
        return pl.Series(running[stop] - running[first], dtype=pl.Int64)

    owner, member = expand_ranges(first, stop)
    members = pl.DataFrame({"owner": owner, "slices": ids[member]})
    kernels, device_ns = launches.totals(ids)
    has_device = pl.lit(not launches.is_empty)
    return (
        hits.with_columns(
            call_stacks(profile._layout, ids[first]),
            members.group_by("owner", maintain_order=True).agg("slices")["slices"],
        )
        .select(
            "api",
            "rule",
            track=pl.Series(index.track[ids[first]]),
            start_ns=pl.Series(index.start[ids[first]]),
            dur_ns=pl.Series(index.end[ids[stop - 1]] - index.start[ids[first]]),
            slices="slices",
            host_ns=summed(as_ints(ops["dur_ns"])),
            device_ns=pl.when(has_device).then(summed(device_ns)),
            kernels=pl.when(has_device).then(summed(kernels)),
            source=source_line(pl.col("stack")),
            fit=pl.lit("unknown"),
            note="note",
        )
        .sort("start_ns", "track", "dur_ns", "api", "rule")
    )
