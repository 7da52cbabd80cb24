"""What the search box and the timeline's highlight ask."""

from typing import Annotated, Any, TypeAlias

import polars as pl

from npulens.views.core.level_of_detail import SliceBlock
from npulens.views.core.profile_data import derived
from npulens.views.core.questions import TypeScript
from npulens.views.core.session import Session, question
from npulens.views.search.finder import Hit, SliceFinder

Query: TypeAlias = Annotated[dict[str, Any], TypeScript("core/search", "Query")]


@question(computed_in_page=True)
def hit(session: Session, query: Query, position: int | None, from_ns: float) -> Hit:
    """The hit at a position, which wraps around; or without one, the first from a time."""
    return _finder(session).hit(query, position, from_ns)


@question(computed_in_page=True)
def hits(
    session: Session,
    query: Query,
    start_ns: float,
    end_ns: float,
    resolution_ns: float,
    rows: list[int] | None,
) -> SliceBlock:
    is_hit = _finder(session).mask(query)
    return session.data.rows.block(start_ns, end_ns, resolution_ns, rows, only=is_hit)


@question(recorded=True)
def marked(session: Session) -> Annotated[pl.Series, pl.Int32]:
    """The ids last given to `highlight`."""
    return pl.Series(session.marked, dtype=pl.Int32)


@derived
def _finder(session: Session) -> SliceFinder:
    return SliceFinder(session.profile, session.data.groupings, lambda: session.marked)
