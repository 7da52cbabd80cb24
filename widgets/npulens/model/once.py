"""Results that several analyses and panels need, worked out once for each profile."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

import polars as pl

from npulens.model.profile import Profile

Analysis = Callable[[Profile], pl.DataFrame]


def once_per_profile(analysis: Analysis) -> Analysis:
    """Keep the frame for as long as its profile lives."""
    frames: WeakKeyDictionary[Profile, pl.DataFrame] = WeakKeyDictionary()

    @wraps(analysis)
    def remembered(profile: Profile) -> pl.DataFrame:
        if profile not in frames:
            frames[profile] = analysis(profile)
        # The caller may change its frame in place.
        return frames[profile].clone()

    return remembered
