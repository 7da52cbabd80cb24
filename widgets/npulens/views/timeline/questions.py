"""What the timeline asks."""

from typing import Annotated, TypeAlias

from npulens.views.core.level_of_detail import Block, SliceBlock
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, in_summary, question
from npulens.views.timeline.counters import CounterIndex
from npulens.views.timeline.instants import instant_marks
from npulens.views.timeline.overview import activity

CounterBlock: TypeAlias = Annotated[Block, TypeScript("core/source", "CounterBlock")]

# The first picture is drawn before the width of the page is known.
_ASSUMED_BUCKETS = 1000
_FIRST_PICTURE_MARKS = 30_000


@question(computed_in_page=True)
def block(
    session: Session, start_ns: float, end_ns: float, resolution_ns: float, rows: list[int] | None
) -> SliceBlock:
    return session.data.rows.block(start_ns, end_ns, resolution_ns, rows)


@question(computed_in_page=True)
def counters(
    session: Session, start_ns: float, end_ns: float, resolution_ns: float, rows: list[int] | None
) -> CounterBlock:
    return _counters(session.data).block(start_ns, end_ns, resolution_ns, rows)


@question(recorded=True)
def counter_overview(session: Session) -> CounterBlock:
    return _counters(session.data).overview()


@derived
def _counters(data: ProfileData) -> CounterIndex:
    return CounterIndex(data.profile)


@in_summary
def _first_picture(data: ProfileData) -> dict[str, object]:
    end_ns = max(data.profile.duration_ns, 1)
    return {
        "counters": _counters(data).series.to_dicts(),
        "instants": instant_marks(data.profile),
        "activity": activity(data.profile),
        "block": data.rows.block(0, end_ns, end_ns / _ASSUMED_BUCKETS, None, _FIRST_PICTURE_MARKS),
    }
