"""In how many of the model's layers each finding occurs."""

import polars as pl

from npulens.advice.findings import IDENTITY
from npulens.model.layers.finder import layers_of
from npulens.model.profile import Profile

_START = pl.col("start_ns")
# An occurrence much longer than a layer lies around layers, and not in one.
_LONGEST_IN_LAYERS = 2


def with_layer_counts(
    profile: Profile, findings: pl.DataFrame, found: pl.DataFrame
) -> pl.DataFrame:
    """`findings`, whose advice says so where the occurrences `found` lie in several layers."""
    if found.is_empty() or (runs := layers_of(profile).runs).is_empty():
        return findings
    total = runs["layer"].n_unique()
    placed = (
        found.select(*IDENTITY, "track", "dur_ns", time_ns=_START + pl.col("dur_ns") // 2)
        .drop_nulls(["track", "time_ns"])
        .sort("time_ns")
        .join_asof(
            _spans(profile),
            left_on="time_ns",
            right_on="start_ns",
            by="track",
            check_sortedness=False,
        )
        .filter(pl.col("time_ns") < pl.col("end_ns"))
        .filter(pl.col("dur_ns") <= _LONGEST_IN_LAYERS * (pl.col("end_ns") - _START))
    )
    counts = placed.join(runs, on="run").group_by(IDENTITY).agg(layers=pl.n_unique("layer"))
    layers = pl.col("layers")
    sentence = (
        pl.when(layers == total, layers > 1)
        .then(pl.lit(f"It occurs in each of {total} layers."))
        .when(layers > 1)
        .then(pl.format(f"It occurs in {{}} of {total} layers.", layers))
    )
    return (
        findings.join(counts, on=IDENTITY, how="left", nulls_equal=True, maintain_order="left")
        .with_columns(advice=pl.concat_str("advice", sentence, separator=" ", ignore_nulls=True))
        .drop("layers")
    )


def _spans(profile: Profile) -> pl.DataFrame:
    """Each run's time on each track: that of its kernels, and of the ops that launched them."""
    members = layers_of(profile).members.select("run", "slice")
    launchers = members.join(profile.kernels, on="slice").select("run", slice="launcher")
    own = pl.concat([members, launchers.drop_nulls()])
    return (
        profile.slices.select("track", "start_ns", "dur_ns")[own["slice"]]
        .group_by("track", own["run"])
        .agg(_START.min(), end_ns=(_START + pl.col("dur_ns")).max())
        .sort("start_ns")
    )
