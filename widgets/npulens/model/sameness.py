"""Tells whether two profiles are loads of one capture."""

from dataclasses import fields

import polars as pl

from npulens.model.lookup import recorded_args, recorded_stacks
from npulens.model.profile import Profile


def is_same_profile(first: Profile, second: Profile) -> bool:
    """Whether they hold the same data, so that a slice's id means the same in both."""
    if first is second:
        return True
    return (
        (first.capture, first.origin_ns, first.warnings)
        == (second.capture, second.origin_ns, second.warnings)
        and first.tracks.equals(second.tracks)
        and first.slices.equals(second.slices)
        and recorded_args(first).equals(recorded_args(second))
        and recorded_stacks(first).equals(recorded_stacks(second))
        and all(map(_have_same_rows, _other_tables(first), _other_tables(second)))
    )


def _other_tables(profile: Profile) -> list[pl.DataFrame]:
    values = (getattr(profile, field.name) for field in fields(profile))
    return [value for value in values if isinstance(value, pl.DataFrame)]


def _have_same_rows(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """In any order, since a reader's joins promise none."""
    return first.equals(second) or first.hash_rows().sort().equals(second.hash_rows().sort())
