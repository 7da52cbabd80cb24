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

NOTHING_MODELLED = (
    "The selected slices are only summaries, events or annotations on a device, so nothing "
    "changes. Select host ops, kernels, copies or collectives."
)
_LARGEST_SCALE = 10_000
_EXAMPLE = 'such as pl.col("name") == "aten::item"'


def critical_path(subject: ProfileLike, *, step: int | None = None) -> pl.DataFrame:
    """`npulens.critical_path`, for one profile."""
    path = _replay(as_profile(subject), step).path
    return path.clone() if step is None else path.filter(step=step)


def what_if(
    subject: ProfileLike, where: pl.Expr, scale: float, *, step: int | None = None
) -> pl.DataFrame:
    """`npulens.what_if`, for one profile."""
    profile, factor = as_profile(subject), checked_scale(scale)
    slices, replay = selected(profile.slices, where), _replay(profile, step)
    if len(slices) and not replay.models(slices):
        warnings.warn(NOTHING_MODELLED, stacklevel=3)
    return replay.predict(Change.scale(slices, factor), step)


def checked_scale(scale: float) -> float:
    if isinstance(scale, bool) or not isinstance(scale, Real) or math.isnan(scale):
        raise InputError(f"scale is a number, such as 0.5 for twice as fast, not {scale!r}.")
    if not 0 <= scale <= _LARGEST_SCALE:
        raise InputError(f"scale must be from 0 (free) to {_LARGEST_SCALE:,}, not {scale!r}.")
    return float(scale)


def selected(slices: pl.DataFrame, where: pl.Expr) -> pl.Series:
    """The ids of the slices for which `where` is true."""
    if not isinstance(where, pl.Expr):
        raise InputError(f"where is a Polars expression, {_EXAMPLE}, not a {type(where).__name__}.")
    try:
        if slices.lazy().select(where).collect_schema().dtypes() != [pl.Boolean]:
            raise InputError(f"where must be true or false for each slice, {_EXAMPLE}.")
        return slices.lazy().filter(where).select("id").collect().to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"where cannot be applied to the slices: {str(error).splitlines()[0].split(';')[0]}. "
            f"Their columns are {', '.join(slices.columns)}."
        ) from None


def _replay(profile: Profile, step: int | None) -> Replay:
    # For its message about a step that the profile lacks.
    scope_of(profile, None, step)
    replay = replay_of(profile)
    for text in replay.warnings:
        warnings.warn(text, stacklevel=4)
    return replay
