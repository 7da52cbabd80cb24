"""What an advisor returns: one row for each occurrence of something to change."""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from npulens.model.lookup import source_lines
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, conform

Advisor: TypeAlias = Callable[[Profile], pl.DataFrame]

# Occurrences that agree in these columns are one finding.
IDENTITY = ("advisor", "title", "source", "fit", "time_kind", "is_estimate")

_INTS = pl.List(pl.Int64)

DESCRIPTION = pl.Schema(
    {
        "advisor": pl.String(),
        "title": pl.String(),
        "advice": pl.String(),
        "code": pl.String(),
        "source": pl.String(),
        "fit": pl.String(),
        "time_ns": pl.Int64(),
        # Whose time `time_ns` is: "device", "host" or "idle".
        "time_kind": pl.String(),
        "is_estimate": pl.Boolean(),
        "track": pl.Int64(),
        "start_ns": pl.Int64(),
        "dur_ns": pl.Int64(),
        "slices": _INTS,
        # "compute", "communication", "host" or "pipeline".
        "area": pl.String(),
        # What the edits below stand for, as a sentence.
        "assumption": pl.String(),
    }
)

# What following the advice would do to the step. Without any, the saving is unknown.
EDITS = pl.Schema(
    {
        # The work of these slices, and what they queue for launch, is multiplied by `factor`.
        "scaled": _INTS,
        "factor": pl.Float64(),
        # These kernels or collectives take `shortened_to_ns`, item for item.
        "shortened": _INTS,
        "shortened_to_ns": _INTS,
        # These host slices no longer wait for the device.
        "unblocked": _INTS,
        # The host does no work in these spans.
        "skipped_from_ns": _INTS,
        "skipped_to_ns": _INTS,
    }
)

OCCURRENCES = pl.Schema(DESCRIPTION | EDITS)


def occurrences(rows: pl.DataFrame, /, **constants: str | bool | float | None) -> pl.DataFrame:
    """`rows` in the schema above, with `constants` as further columns and null for the rest."""
    if rows.is_empty():
        return no_occurrences()
    filled = rows.with_columns(**{name: pl.lit(value) for name, value in constants.items()})
    return (
        conform(filled, OCCURRENCES)
        .select(*OCCURRENCES)
        .with_columns(pl.col("is_estimate").fill_null(False))
    )


def no_occurrences() -> pl.DataFrame:
    return OCCURRENCES.to_frame()


def host_occurrences(
    profile: Profile, rows: pl.DataFrame, /, **constants: str | float | None
) -> pl.DataFrame:
    """For rows of `slices`. Their source line is their `op`'s, if they have one."""
    if rows.is_empty():
        return no_occurrences()
    called = rows.select(pl.coalesce(pl.col("^op$"), "id")).to_series()
    rows = rows.with_columns(
        source=source_lines(profile, as_ints(called)), time_ns="dur_ns", slices=pl.concat_list("id")
    )
    return occurrences(rows, **{"time_kind": "host", "area": "host"} | constants)


def device_occurrences(
    profile: Profile, rows: pl.DataFrame, /, **constants: str | float | None
) -> pl.DataFrame:
    """For rows of `kernels` or `collectives`. One with a `new_ns` would take that long instead."""
    rows = conform(rows, pl.Schema({"new_ns": pl.Int64, "time_ns": pl.Int64}))
    is_modelled = pl.col("new_ns").is_not_null()
    rows = rows.with_columns(
        track=profile.slices["track"].gather(rows["slice"]),
        time_ns=pl.coalesce("time_ns", "dur_ns"),
        slices=pl.concat_list("slice"),
        shortened=pl.when(is_modelled).then(pl.concat_list("slice")),
        shortened_to_ns=pl.when(is_modelled).then(
            pl.concat_list(pl.col("new_ns").clip(0, pl.col("dur_ns")))
        ),
    )
    return occurrences(rows, time_kind="device", **constants)


def skipping() -> dict[str, pl.Expr]:
    """The edit that frees the host for each row's own span."""
    start = pl.col("start_ns")
    return {
        "skipped_from_ns": pl.concat_list(start),
        "skipped_to_ns": pl.concat_list(start + pl.col("dur_ns")),
    }
