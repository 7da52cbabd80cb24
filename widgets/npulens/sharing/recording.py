"""Everything that views would ask of the kernel, asked ahead of time."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import anywidget
import msgspec

from npulens.model.profile import Profile
from npulens.sharing.parts import compress, cost, pack
from npulens.sharing.slices import Shown, save_slices
from npulens.views.core.base import View
from npulens.views.core.embedded import EmbeddedProfile
from npulens.views.core.profile_view import ProfileView

_NOT_STATE = {
    "_esm",
    "_css",
    "_bundle",
    "_bundle_digest",
    "_kind",
    "_summary",
    "_id",
    "_anywidget_id",
}
# What else the manifest says of a view, such as its notes on thinning.
_VIEW_BYTES = 1000


@dataclass
class Recording:
    """One view. `js/sharing/saved-view.ts` reads it."""

    kind: str
    title: str
    # "summary", "traits", and for a profile those of `save_slices`.
    parts: dict[str, bytes]
    # By the JSON of [question, arguments].
    answers: dict[str, bytes]
    notes: list[str] = field(default_factory=list)
    # For each linked trait, the number of the first view of the page that shares it.
    follows: dict[str, int] = field(default_factory=dict)

    def all_parts(self) -> list[bytes]:
        return [*self.parts.values(), *self.answers.values()]


def record(views: Sequence[View], room_bytes: int) -> list[Recording]:
    """A recording for each view. Profiles share equally the room that the rest leaves."""
    # First, because a view may answer for a profile inside it only once it has read that.
    inside = {view: view._embedded() for view in views}
    recordings = {view: _record_answers(view) for view in views}
    room_bytes -= cost(*(part for each in recordings.values() for part in each.all_parts()))
    room_bytes -= _VIEW_BYTES * len(views)
    by_profile: dict[Profile, dict[Shown, Recording]] = defaultdict(dict)
    for view, recording in recordings.items():
        for shown in [view] if isinstance(view, ProfileView) else inside[view]:
            by_profile[shown.profile][shown] = recording
    # The smallest first, so that what it does not need goes to the others.
    profiles = sorted(by_profile, key=lambda profile: profile.slices.height)
    for done, profile in enumerate(profiles):
        saved = save_slices(list(by_profile[profile]), room_bytes // (len(profiles) - done))
        room_bytes -= cost(*saved.parts.values(), views=len(by_profile[profile]))
        for shown, recording in by_profile[profile].items():
            name = shown.name if isinstance(shown, EmbeddedProfile) else None
            for key, part in saved.parts.items():
                recording.parts[f"{name}/{key}" if name else key] = part
            recording.notes += [f"{name.title()}: {note}" if name else note for note in saved.notes]
    return [recordings[view] for view in views]


def _record_answers(view: View) -> Recording:
    answers = view._source.answers()
    plain: list[tuple[str, dict[str, object]]] = [
        (question, {}) for question, answer in answers.items() if _needs_no_arguments(answer)
    ]
    state = set(view.keys) - _NOT_STATE - set(anywidget.AnyWidget.class_trait_names())
    return Recording(
        kind=view._kind,
        title=view._title(),
        parts={"summary": compress(view._summary), "traits": pack(view.get_state(sorted(state)))},
        answers={
            msgspec.json.encode([question, arguments]).decode(): pack(
                answers[question](**arguments)
            )
            for question, arguments in [*plain, *view._foreseen_questions()]
        },
    )


def _needs_no_arguments(answer: Callable[..., object]) -> bool:
    parameters = inspect.signature(answer).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)
