"""Sentences about many ranks, kept short."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

_MOST_LISTED, _MOST_RANGES = 6, 16


def listed(items: Iterable[object]) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def in_ranges(ranks: Iterable[int]) -> str:
    """`1, 3, 8 to 15`, for ranks in order."""
    runs = groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])
    parts = []
    for _, pairs in runs:
        run = [str(rank) for _, rank in pairs]
        parts += run if len(run) < 4 else [f"{run[0]} to {run[-1]}"]
    more = ", …" if parts[_MOST_RANGES:] else ""
    return ", ".join(parts[:_MOST_RANGES]) + more


def named_ranks(ranks: list[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {in_ranges(ranks)}"


def warnings_by_rank(warnings: Mapping[int, list[str]]) -> list[str]:
    """Each once, since the ranks of a job tend to share them."""
    ranks_of = defaultdict(list)
    for rank, texts in warnings.items():
        for text in texts:
            ranks_of[text].append(rank)
    return [f"{named_ranks(ranks).capitalize()}: {text}" for text, ranks in ranks_of.items()]
