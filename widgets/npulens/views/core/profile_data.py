"""What is derived from one profile under one set of rules: once, and when it is first needed."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakSet

import polars as pl

from npulens.advice.advise import all_occurrences, ranked
from npulens.advice.matches import matches
from npulens.advice.rules.rulebook import Rules, is_insight, kernel_rules, rulebook
from npulens.chips.identify import Identification, identify
from npulens.model.profile import Profile
from npulens.model.sameness import is_same_profile
from npulens.views.core.groupings import Groupings
from npulens.views.core.level_of_detail import RowIndex


class ProfileData:
    """Get one with `data_of`. A feature adds its own part with `derived`."""

    def __init__(self, profile: Profile, rules: Rules, rule_set: object) -> None:
        self.profile = profile
        self.rule_set = rule_set
        self.has_default_rules = self.rule_set == _rule_set(None)
        # Not left for later, when a rule file may have changed. The browser numbers these rows.
        self.all_matches = matches(profile, rules=rules, include_hidden=True)
        self.matches = self.all_matches.filter(pl.col("hidden").is_null())
        self.kernel_rules = kernel_rules(rules)
        self.derived: dict[object, object] = {}

    @cached_property
    def rows(self) -> RowIndex:
        return RowIndex(self.profile)

    @cached_property
    def groupings(self) -> Groupings:
        return Groupings(self.profile, self.matches)

    @cached_property
    def identification(self) -> Identification:
        return identify(self.profile)

    @cached_property
    def occurrences(self) -> pl.DataFrame:
        """What all advisors found."""
        return all_occurrences(self.profile, self.matches, self.kernel_rules)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """As `advise` gives them."""
        return ranked(self.profile, self.occurrences)

    @property
    def has_findings(self) -> bool:
        """Whether `findings` is worked out already."""
        return "findings" in vars(self)


# Views hold these, so one goes when its last view does.
_in_use: WeakSet[ProfileData] = WeakSet()


def data_of(profile: Profile, rules: Rules) -> ProfileData:
    """That of an open view with the same capture and rules, if there is one."""
    rule_set = _rule_set(rules)
    for data in _in_use:
        if is_same_profile(data.profile, profile):
            if data.rule_set == rule_set:
                return data
            profile = data.profile
    data = ProfileData(profile, rules, rule_set)
    _in_use.add(data)
    return data


def _rule_set(rules: Rules) -> object:
    """Equal for equal rules, however they were given."""
    return "insight" if is_insight(rules) else rulebook(rules) + kernel_rules(rules)


class _Owner(Protocol):
    derived: dict[object, object]


_Derive = TypeVar("_Derive", bound=Callable[[Any], object])


def derived(compute: _Derive) -> _Derive:
    """Run a function of a `ProfileData` or a `Session` once for each, and keep its result."""

    @wraps(compute)
    def remembered(owner: _Owner) -> object:
        if compute not in owner.derived:
            owner.derived[compute] = compute(owner)
        return owner.derived[compute]

    return cast(_Derive, remembered)
