"""What the Advice tab and the header's breakdown ask."""

from typing import Annotated

from npulens.views.advice.findings import (
    advice_list,
    is_quick_to_advise,
    step_breakdown,
    with_findings,
)
from npulens.views.core.prediction import Prediction
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, in_summary, question


@question(recorded=True, in_background=True)
def advice(
    session: Session,
) -> Annotated[dict[str, object], TypeScript("advice/findings", "Advice")]:
    return _advice(session.data)


@question(in_background=True)
def with_ticked(session: Session, findings: list[int]) -> Prediction:
    return with_findings(session.data, findings)


@derived
def _advice(data: ProfileData) -> dict[str, object]:
    return advice_list(data)


@in_summary
def _first_picture(data: ProfileData) -> dict[str, object]:
    return {
        "breakdown": step_breakdown(data.profile),
        # With no match to show, the explorer opens on the advice.
        "advice": _advice(data)
        if data.matches.is_empty() and is_quick_to_advise(data.profile)
        else None,
    }
