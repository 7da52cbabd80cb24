"""What the flame graph asks."""

from npulens.views.core.groupings import Flame, SentScope
from npulens.views.core.session import Session, question


@question(
    recorded=lambda session: session.data.groupings.first_requests(of_flame=True),
    computed_in_page=True,
)
def flame(session: Session, grouping: str, scope: SentScope) -> Flame:
    return session.data.groupings.flame(grouping, scope)
