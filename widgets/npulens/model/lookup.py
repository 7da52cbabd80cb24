"""What the rest of the package may ask of a profile, beyond its public frames.

How slices and their arguments are stored is known to `model` alone.
"""

import polars as pl

from npulens.model import stacks
from npulens.model.launches import LaunchIndex
from npulens.model.layout import Layout
from npulens.model.profile import Profile
from npulens.model.slice_index import SliceIndex
from npulens.model.tables import Ints


def slice_index(profile: Profile) -> SliceIndex:
    return profile._layout.index


def launch_index(profile: Profile) -> LaunchIndex:
    return profile._launches


def slices_on(profile: Profile, track_filter: pl.Expr) -> pl.DataFrame:
    """The slices of some tracks, with their `args` and their track's `device`."""
    return profile._layout.slices_of(track_filter)


def recorded_args(profile: Profile) -> pl.Series:
    """Every slice's arguments as JSON text, in order of id."""
    return profile._layout.recorded["args"]


def recorded_stacks(profile: Profile) -> pl.Series:
    """The call stack text that was recorded on each slice itself, in order of id."""
    return profile._layout.recorded["call_stack"]


def tensor_uses(profile: Profile) -> pl.DataFrame:
    """What the outermost ops took and made. Empty without an execution trace."""
    return profile._tensor_uses


def call_stacks(profile: Profile, ids: Ints) -> pl.Series:
    """Each slice's Python frames, innermost first, or null."""
    return stacks.call_stacks(profile._layout, ids)


def source_lines(profile: Profile, ids: Ints) -> pl.Series:
    """`file:line` of the user's code around each slice, or null."""
    return stacks.source_lines(profile._layout, ids)


def step_marks(profile: Profile) -> pl.DataFrame:
    """The steps that each process marked, with its `pid`."""
    return profile._marks


def layout_of(profile: Profile) -> Layout:
    """For code that builds or stores a profile. Analyses use the functions above."""
    return profile._layout
