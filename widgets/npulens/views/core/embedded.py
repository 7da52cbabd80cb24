"""A profile that is shown inside a view of something else, such as a comparison."""

from collections.abc import Collection

import polars as pl

from npulens.advice.rules.rulebook import Rules
from npulens.model.profile import Profile
from npulens.sharing.content import ShownProfile
from npulens.views.core.profile_data import data_of
from npulens.views.core.questions import Answers, Requests
from npulens.views.core.selection import selected_rows
from npulens.views.core.session import PROFILE_QUESTIONS, Session


class EmbeddedProfile:
    """Answers a profile's questions as `name/question`. `js/core/embedded.ts` asks them."""

    def __init__(self, name: str, profile: Profile, rules: Rules) -> None:
        self.name = name
        self.profile = profile
        self.session = Session(data_of(profile, rules))
        self.matches = self.session.data.matches
        self.selection = profile.slices.clear()

    def select(self, selected: object) -> pl.DataFrame:
        self.selection = selected_rows(self.session.data, selected)
        return self.selection

    def shown(self, window: tuple[int, int]) -> ShownProfile:
        return self.session.shown(self.name, window, self.selection)

    def answers(self) -> Answers:
        return {f"{self.name}/{name}": answer for name, answer in self.session.answers().items()}

    def recorded(self, only: Collection[str] | None = None) -> Requests:
        questions = PROFILE_QUESTIONS if only is None else PROFILE_QUESTIONS.only(only)
        requests = questions.recorded(self.session)
        return [(f"{self.name}/{name}", arguments) for name, arguments in requests]
