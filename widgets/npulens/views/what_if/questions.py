"""What the line under the timeline asks."""

from typing import Annotated, Any

from npulens.replay.steps import replay_of
from npulens.views.core.prediction import Prediction
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.what_if.changes import change_of


@question(in_background=True)
def what_if(
    session: Session,
    subject: Annotated[dict[str, Any], TypeScript("what_if/subjects", "Picked")],
    scale: float,
) -> Prediction:
    return replay_of(session.profile).predict(change_of(session, subject, scale))
