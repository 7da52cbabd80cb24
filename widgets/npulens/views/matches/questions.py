"""What the match list and the timeline's bands ask."""

import polars as pl

from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.session import Session, in_summary, question
from npulens.views.matches.columns import (
    PAGE_ROWS,
    MatchColumns,
    later_pages,
    match_columns,
    match_summary,
)


@question(recorded=lambda session: later_pages(session.data.all_matches))
def matches(session: Session, offset: int) -> MatchColumns:
    return _columns(session.data).slice(offset, PAGE_ROWS)


@derived
def _columns(data: ProfileData) -> pl.DataFrame:
    return match_columns(data.profile, data.all_matches)


@in_summary
def _first_picture(data: ProfileData) -> dict[str, object]:
    first_page = _columns(data).head(PAGE_ROWS)
    return {"matches": first_page, **match_summary(data.profile, data.all_matches)}
