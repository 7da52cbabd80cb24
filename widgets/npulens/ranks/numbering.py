"""Gives each capture its rank: from its metadata, else its name, else its place in the list."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from npulens.ranks.summary import RankSummary
from npulens.readers.notes import Warn

_RANK_IN_NAME = re.compile(
    r"(?:rank|worker|profiler|trace)[-_ ]?(\d{1,6})(?!\d)|(?:^|/)(\d{1,6})(?=/|$|\.json|_ascend)",
    re.IGNORECASE,
)
_MOST_LISTED = 6


def number_ranks(
    summaries: Sequence[RankSummary], root: Path, warn: Warn
) -> dict[int, RankSummary]:
    """By rank, in order. Of several captures of one rank, the latest is kept."""
    named = [rank_in_name(each.path, root) for each in summaries]
    known = [
        name if each.capture.rank is None else each.capture.rank
        for each, name in zip(summaries, named, strict=True)
    ]
    if not _are_distinct(known) and _are_distinct(named):
        warn("Several captures record the same rank, so ranks are taken from their names.")
        known = named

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
    if missing := sorted(set(range(min(by_rank), max(by_rank))) - set(by_rank)):
        warn(f"Missing ranks: {listed(missing)}. If one of them was late, it cannot be named.")
    return dict(sorted(by_rank.items()))


def rank_in_name(path: Path, root: Path) -> int | None:
    found = _RANK_IN_NAME.findall(path.relative_to(root).as_posix())
    return int("".join(found[-1])) if found else None


def listed(items: Iterable[object]) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def _are_distinct(ranks: list[int | None]) -> bool:
    return None not in ranks and len(set(ranks)) == len(ranks)
