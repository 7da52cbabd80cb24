"""Gives each capture its rank: from its metadata, else its name, else its place in the list."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from npulens.model.notes import Warn
from npulens.ranks.summary import RankSummary
from npulens.ranks.wording import listed

_STATED = (r"(?i)rank(?:_?id)?[-_= ]?(\d{1,6})(?!\d)", r"(?i)worker[-_ ]?(\d{1,6})(?!\d)")
# These may count steps instead, so they never overrule the metadata.
_HINTED = (
    r"(?:^|/)(\d{1,6})(?=/|$|\.json|_ascend)",
    r"(?i)(?:profiler|trace)[-_ ]?(\d{1,6})(?!\d)",
)


def number_ranks(
    summaries: Sequence[RankSummary], root: Path, warn: Warn
) -> dict[int, RankSummary]:
    """By rank, in order. Of several captures of one rank, the latest is kept."""
    names = [each.path.relative_to(root).as_posix() for each in summaries]
    stated = [_number_in(name, _STATED) for name in names]
    known = [
        name if each.capture.rank is None else each.capture.rank
        for each, name in zip(summaries, _ranks_in(names), strict=True)
    ]
    if not _are_distinct(known) and _are_distinct(stated):
        warn("Several captures record the same rank, so ranks are taken from their names.")
        known = stated

    by_rank: dict[int, RankSummary] = {}
    free = (number for number in count() if number not in known)
    guessed, earlier = [], []
    for rank, summary in zip(known, summaries, strict=True):
        if rank is None:
            rank = next(free)
            guessed.append(f"{summary.path.relative_to(root)} as {rank}")
        if rank in by_rank:
            older, summary = sorted((by_rank[rank], summary), key=lambda each: each.origin_ns)
            earlier.append(older.path.relative_to(root))
        by_rank[rank] = summary
    if guessed:
        warn(f"Captures that state no rank are numbered in order: {listed(guessed)}.")
    if earlier:
        warn(
            f"Only the latest capture of each rank is used, which leaves out {listed(earlier)}. "
            "To choose others, give load_ranks a list of paths."
        )
    return dict(sorted(by_rank.items()))


def _ranks_in(names: list[str]) -> list[int | None]:
    """In `100/trace_3.json` either number may be the rank. It is the one that differs more."""
    readings = (
        [_number_in(name, (*_STATED, *hints)) for name in names]
        for hints in (_HINTED, _HINTED[::-1])
    )
    return max(readings, key=lambda ranks: len(set(ranks)))


def _number_in(name: str, patterns: Iterable[str]) -> int | None:
    """The last number that the first fitting pattern finds."""
    return next((int(found[-1]) for each in patterns if (found := re.findall(each, name))), None)


def _are_distinct(ranks: list[int | None]) -> bool:
    return None not in ranks and len(set(ranks)) == len(ranks)
