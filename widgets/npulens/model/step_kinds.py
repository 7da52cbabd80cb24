"""Prefill and decode are different workloads, so nothing is averaged over both."""

from typing import Literal, TypeAlias

import polars as pl

from npulens.errors import InputError
from npulens.model.profile import Profile

StepKind: TypeAlias = Literal["prefill", "decode", "mixed"]


def step_kinds(profile: Profile) -> list[StepKind]:
    """The kinds that the profile has, that with the most steps first."""
    counts = profile.steps.drop_nulls("kind").group_by("kind").len()
    return counts.sort("len", "kind", descending=[True, False])["kind"].to_list()


def steps_of_kind(profile: Profile, kind: StepKind) -> pl.DataFrame:
    if kind not in (kinds := step_kinds(profile)):
        has = f"only {' and '.join(kinds)} steps" if kinds else "no steps of a serving engine"
        raise InputError(f"There are no {kind!r} steps: {profile.capture.name} has {has}.")
    return profile.steps.filter(kind=kind)


def kind_of_steps(profile: Profile, steps: pl.Series) -> pl.Series:
    """The `kind` of each of these step numbers."""
    known = profile.steps.unique("step", keep="first")
    kinds = steps.replace_strict(known["step"], known["kind"], default=None, return_dtype=pl.String)
    return kinds.cast(pl.String).alias("kind")
