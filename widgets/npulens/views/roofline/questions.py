"""What the roofline asks."""

from typing import Annotated

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.roofline.points import roofline_points


@question(recorded=True)
def roofline(
    session: Session,
) -> Annotated[dict[str, object], TypeScript("roofline/points", "Roofline")]:
    return _points(session.data)


@derived
def _points(data: ProfileData) -> dict[str, object]:
    return roofline_points(data.profile)
