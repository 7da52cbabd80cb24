"""A profile that is shown inside a view of something else, such as a comparison."""

from functools import cached_property

import polars as pl

from npulens.advice.matches import matches
from npulens.advice.rulebook import Rules
from npulens.model.profile import Profile
from npulens.views.core.base import Answers
from npulens.views.core.selection import selected_rows
from npulens.views.core.source import ProfileSource
from npulens.views.matches.columns import later_pages

_TIMELINE_QUESTIONS = (
    *("block", "details", "extent", "matches"),
    *("counters", "counter_overview", "hit", "hits", "code"),
)


class EmbeddedProfile:
    """Answers a timeline's questions as `name/question`. `js/core/embedded.ts` asks them.

    It has the members of a `ProfileView` that saving a page reads.
    """

    def __init__(self, name: str, profile: Profile, rules: Rules) -> None:
        self.name = name
        self.profile = profile
        self._with_hidden = matches(profile, rules=rules, include_hidden=True)
        self.matches = self._with_hidden.filter(pl.col("hidden").is_null())
        self.window = (0, max(profile.duration_ns, 1))
        self.selection = profile.slices.clear()

    @cached_property
    def _source(self) -> ProfileSource:
        return ProfileSource(self.profile, self._with_hidden)

    def select(self, selected: object) -> pl.DataFrame:
        self.selection = selected_rows(self.profile, self._with_hidden, selected)
        return self.selection

    def answers(self) -> Answers:
        own = self._source.answers()
        chosen = {question: own[question] for question in _TIMELINE_QUESTIONS}
        chosen["summary"] = self._source.summary
        return {f"{self.name}/{question}": answer for question, answer in chosen.items()}

    def foreseen_questions(self) -> list[tuple[str, dict[str, object]]]:
        return [(f"{self.name}/matches", page) for page in later_pages(self._with_hidden)]
