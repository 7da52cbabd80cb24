"""The public analyses that take either one profile or the ranks of a job."""

import polars as pl

from npulens.advice.advise import advise as advise_one
from npulens.advice.advise import by_saving
from npulens.advice.matches import matches as matches_of_one
from npulens.advice.rules.rulebook import Rules
from npulens.analysis.breakdown import breakdown as breakdown_of_one
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.ranks.job import Ranks


def breakdown(profile: ProfileLike | Ranks) -> pl.DataFrame:
    """Computing, communication and free time: a row per step and device, and for a job per `rank`.

    `computing_ns + exposed_communication_ns + free_ns` is the step's `dur_ns` on the device.
    `communication_ns` also counts what computing hides.
    """
    if isinstance(profile, Ranks):
        return profile._gathered("breakdown")
    return breakdown_of_one(as_profile(profile))


def matches(
    profile: ProfileLike | Ranks, *, rules: Rules = None, include_hidden: bool = False
) -> pl.DataFrame:
    """One row per place where an affinity API applies, in order of time, and for a job by `rank`.

    `rules` adds your own: a TOML file's path, a dict, or a list of those. `rules="insight"` instead
    gives one row for every hit of MindStudio Insight's rules, overlaps included.
    `include_hidden` also lists deprecated and no-gain suggestions.

    Times are the time involved, not a predicted saving. `docs/matches.md` describes the columns.
    """
    if isinstance(profile, Ranks):
        return profile._gathered("matches", rules).filter(
            pl.col("hidden").is_null() | include_hidden
        )
    return matches_of_one(as_profile(profile), rules=rules, include_hidden=include_hidden)


def advise(profile: ProfileLike | Ranks, *, rules: Rules = None) -> pl.DataFrame:
    """One row per thing to change, and for a job per `rank`, the largest saving first.

    `saving_ns` is what a replay of all steps saves under the finding's `assumption`: modelled, and
    null where it cannot be. Savings do not add up. `area` is `compute`, `communication`, `host` or
    `pipeline`. `time_ns` is the time involved in all `count` occurrences, and
    `track`, `start_ns`, `dur_ns` and `slices` place the costliest occurrence.
    `rules` is as for `matches`.
    """
    if isinstance(profile, Ranks):
        return by_saving(profile._gathered("findings", rules))
    return advise_one(as_profile(profile), rules=rules)
