"""`nl.critical_path` and `nl.what_if`."""

import math
import warnings
from numbers import Real

import polars as pl

from npulens.analysis.scope import ProfileLike, as_profile, scope_of
from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.replay.change import Change
from npulens.replay.steps import Replay, replay_of

_LARGEST_SCALE = 10_000
_EXAMPLE = 'such as pl.col("name") == "aten::item"'


def critical_path(subject: ProfileLike, *, step: int | None = None) -> pl.DataFrame:
    """The chain of work that decides each step's length: a row per segment, in order of time.

    `cause` is compute, communication, copy, host, launch or unexplained, and `slice` is null for a
    gap. A step's segments do not overlap, and their `dur_ns` add up to its `measured_ns`.
    `docs/diagnosis.md` describes the model.
    """
    path = _replay(as_profile(subject), step).path
    return path.clone() if step is None else path.filter(step=step)


def what_if(
    subject: ProfileLike, where: pl.Expr, scale: float, *, step: int | None = None
) -> pl.DataFrame:
    """Each step's `measured_ns`, and its `predicted_ns` if some slices took `scale` times as long.

    `where` is a Polars expression over `profile.slices`. A scale of 0 makes them free, and 0.5
    twice as fast. Only work is scaled: waits inside a selected slice are worked out again, and a
    host op's kernels change only if they are selected too. `step` picks one row of the result.
    Predictions are modelled, and have not been checked on an NPU.
    """
    scale = checked_scale(scale)
    profile, factor = as_profile(subject), checked_scale(scale)
    slices, replay = selected(profile, where), _replay(profile, step)
    if len(slices) and not replay.models(slices):
        warnings.warn(
            "The selected slices are only summaries, events or annotations on a device, so nothing "
            "changes. Select host ops, kernels, copies or collectives.",
            stacklevel=2,
        )
    return replay.predict(Change.scale(slices, factor), step)


def checked_scale(scale: float) -> float:
    if isinstance(scale, bool) or not isinstance(scale, Real) or math.isnan(scale):
        raise InputError(f"scale is a number, such as 0.5 for twice as fast, not {scale!r}.")
    if not 0 <= scale <= _LARGEST_SCALE:
        raise InputError(f"scale must be from 0 (free) to {_LARGEST_SCALE:,}, not {scale!r}.")
    return float(scale)


def selected(profile: Profile, where: pl.Expr) -> pl.Series:
    """The ids of the slices for which `where` is true."""
    if not isinstance(where, pl.Expr):
        raise InputError(f"where is a Polars expression, {_EXAMPLE}, not a {type(where).__name__}.")
    slices = profile.slices.lazy()
    try:
        if slices.select(where).collect_schema().dtypes() != [pl.Boolean]:
            raise InputError(f"where must be true or false for each slice, {_EXAMPLE}.")
        return slices.filter(where).select("id").collect().to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"where cannot be applied to the slices: {str(error).splitlines()[0].split(';')[0]}. "
            f"Their columns are {', '.join(profile.slices.columns)}."
        ) from None


def _replay(profile: Profile, step: int | None) -> Replay:
    # For its message about a step that the profile lacks.
    scope_of(profile, None, step)
    replay = replay_of(profile)
    for text in replay.warnings:
        warnings.warn(text, stacklevel=3)
    return replay
