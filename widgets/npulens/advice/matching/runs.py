"""Runs of ops or of kernels: rows whose `ops` lists their positions in a sequence."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from npulens.advice.matching.scan import OpText
from npulens.advice.rules.patterns import Pattern
from npulens.advice.rules.rulebook import Rule
from npulens.errors import InputError
from npulens.model.tables import Ints, as_lists, distinct_rows, list_items


def scan(text: OpText, rule: Rule, pattern: Pattern) -> tuple[Ints, Ints]:
    """The first position, and the one past the last, of each match of one of a rule's patterns."""
    try:
        return text.find(pattern, rule.through)
    except pl.exceptions.ComputeError:
        # The automaton has a limit on its size, and the error holds the whole expression.
        raise InputError(f"Rule {rule.text.name!r} has too many optional ops. Split it.") from None


def distinct_series(call_of_op: Ints, ops: pl.Series) -> tuple[Sequence[list[int]], Ints]:
    """The distinct series of calls among runs, and which of them each run is."""
    run, op = list_items(ops)
    distinct, series_of_run = distinct_rows(as_lists(run, call_of_op[op]).to_frame("calls"))
    return distinct["calls"].to_list(), series_of_run


def longest_first(
    runs: pl.DataFrame,
    op_count: int,
    claims: Callable[[pl.DataFrame], tuple[Ints, Ints]] = lambda runs: list_items(runs["ops"]),
) -> pl.DataFrame:
    """Keep those that claim no op of a longer one, or of one of an earlier `rule` or `pattern`.

    `claims` gives each run's number with each op that it needs for itself.
    """
    keys = (-pl.col("ops").list.len().cast(pl.Int64), "rule", "pattern")
    ranked = runs.sort(keys, maintain_order=True)
    run, op = claims(ranked)
    starts = np.flatnonzero(np.diff(ranked.select(keys).to_numpy(), axis=0, prepend=0).any(axis=1))
    is_taken, is_kept = np.zeros(op_count, bool), np.ones(ranked.height, bool)
    claimant = np.empty(op_count, np.int64)
    for start, stop in pairwise(run.searchsorted([*starts, ranked.height])):
        peers, ops = run[start:stop], op[start:stop]
        claimant[ops[::-1]] = peers[::-1]
        is_kept[peers[is_taken[ops] | (claimant[ops] != peers)]] = False
        is_taken[ops[is_kept[peers]]] = True
    return ranked.filter(is_kept).sort(pl.col("ops").list.first())
