"""What the details panel and the timeline's arrows ask about some slices."""

from typing import Annotated

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.details.describe import Extent, SliceDetails


@question(computed_in_page=True)
def details(
    session: Session, slices: list[int]
) -> Annotated[dict[str, object], TypeScript("core/source", "Details")]:
    return _details(session.data).describe(slices)


@question(computed_in_page=True)
def extent(session: Session, slices: list[int]) -> Extent:
    """From the first start to the last end."""
    return _details(session.data).extent(slices)


@derived
def _details(data: ProfileData) -> SliceDetails:
    return SliceDetails(data.profile, data.rows)
