"""Sentences about many ranks, kept short."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

_MOST_LISTED = 6


def listed(items: Iterable[object]) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def named_ranks(ranks: list[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {listed(ranks)}"


def warnings_by_rank(warnings: Mapping[int, list[str]]) -> list[str]:
    """Each once, since the ranks of a job tend to share them."""
    ranks_of = defaultdict(list)
    for rank, texts in warnings.items():
        for text in texts:
            ranks_of[text].append(rank)
    return [f"{named_ranks(ranks).capitalize()}: {text}" for text, ranks in ranks_of.items()]
