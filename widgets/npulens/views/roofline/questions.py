"""What the roofline asks."""

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.session import Session, question
from npulens.views.roofline.points import Roofline, roofline_points


@question(recorded=True)
def roofline(
    session: Session,
) -> Roofline:
    return _points(session.data)


@derived
def _points(data: ProfileData) -> Roofline:
    return roofline_points(data.profile)
