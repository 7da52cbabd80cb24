"""What the operator table asks."""

from npulens.views.core.groupings import Histogram, SentScope, Table
from npulens.views.core.session import Session, question


@question(
    recorded=lambda session: session.data.groupings.first_requests(of_flame=False),
    computed_in_page=True,
)
def table(session: Session, grouping: str, scope: SentScope) -> Table:
    return session.data.groupings.table(grouping, scope)


@question(computed_in_page=True)
def histogram(session: Session, grouping: str, scope: SentScope, code: int) -> Histogram:
    return session.data.groupings.histogram(grouping, scope, code)


@question(computed_in_page=True)
def code(session: Session, grouping: str, id: int) -> int | None:
    """The group that a slice is in."""
    return session.data.groupings.code(grouping, id)
