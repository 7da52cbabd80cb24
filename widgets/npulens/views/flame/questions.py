"""What the flame graph asks."""

from typing import Annotated

from npulens.views.core.groupings import SentScope
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question


@question(
    recorded=lambda session: session.data.groupings.first_requests(of_flame=True),
    computed_in_page=True,
)
def flame(
    session: Session, grouping: str, scope: SentScope
) -> Annotated[dict[str, object], TypeScript("core/groupings", "Flame")]:
    return session.data.groupings.flame(grouping, scope)
