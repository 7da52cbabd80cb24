"""Results that several analyses and panels need, worked out once for each profile."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import polars as pl

from npulens.model.profile import Profile

Result = TypeVar("Result")


def once_per_profile(analysis: Callable[[Profile], Result]) -> Callable[[Profile], Result]:
    """Keep the result for as long as its profile lives. It must not refer to the profile."""
    results: WeakKeyDictionary[Profile, Result] = WeakKeyDictionary()

    @wraps(analysis)
    def remembered(profile: Profile) -> Result:
        if profile not in results:
            results[profile] = analysis(profile)
        result = results[profile]
        # The caller may change its frame in place.
        return cast(Result, result.clone()) if isinstance(result, pl.DataFrame) else result

    return remembered
