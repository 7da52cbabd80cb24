"""Everything that views would ask of the kernel, asked ahead of time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from npulens.model.profile import Profile
from npulens.sharing.content import Saveable, ShownProfile, ViewContent
from npulens.sharing.parts import compress, cost, pack
from npulens.sharing.slices import save_slices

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
    # By trait. Linked views have the same id.
    state_ids: dict[str, str] = field(default_factory=dict)
    # As in `ViewContent`. Neither goes into the page.
    sources: list[str] = field(default_factory=list)
    op_names: list[str] = field(default_factory=list)

    def all_parts(self) -> list[bytes]:
        return [*self.parts.values(), *self.answers.values()]


def record(views: Sequence[Saveable], room_bytes: int) -> list[Recording]:
    """A recording for each view. Profiles share equally the room that the rest leaves."""
    contents = [view._content() for view in views]
    recordings = list(map(_record_answers, contents))
    room_bytes -= cost(*(part for each in recordings for part in each.all_parts()))
    questions = [list(each.answers) for each in recordings]
    room_bytes -= _VIEW_BYTES * len(views) + len(msgspec.json.encode(questions))
    by_profile: dict[Profile, dict[ShownProfile, Recording]] = defaultdict(dict)
    for content, recording in zip(contents, recordings, strict=True):
        for shown in content.profiles:
            by_profile[shown.profile][shown] = recording
    # The smallest first, so that what it does not need goes to the others.
    profiles = sorted(by_profile, key=lambda profile: profile.slices.height)
    for done, profile in enumerate(profiles):
        saved = save_slices(list(by_profile[profile]), room_bytes // (len(profiles) - done))
        room_bytes -= cost(*saved.parts.values(), views=len(by_profile[profile]))
        for shown, recording in by_profile[profile].items():
            name = shown.name
            for key, part in saved.parts.items():
                recording.parts[f"{name}/{key}" if name else key] = part
            recording.notes += [f"{name.title()}: {note}" if name else note for note in saved.notes]
    return recordings


def _record_answers(content: ViewContent) -> Recording:
    profiles = [shown.profile for shown in content.profiles]
    kernel_names = (name for each in profiles for name in each.kernels["name"].unique())
    return Recording(
        kind=content.kind,
        title=content.title,
        parts={"summary": compress(content.summary), "traits": pack(content.traits)},
        answers={
            msgspec.json.encode([question, arguments]).decode(): pack(answer)
            for question, arguments, answer in content.answers
        },
        state_ids=content.state_ids,
        sources=[*content.sources, *(each.capture.name for each in profiles)],
        op_names=[name for name in (*content.op_names, *kernel_names) if "/" in (name or "")],
    )
