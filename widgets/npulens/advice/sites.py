"""Chooses the sites among all that the rules' patterns find."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from npulens.advice.op_sequence import SearchedSequence
from npulens.advice.operands import Call, feed_each_other, have_one_size
from npulens.advice.patterns import any_accepts
from npulens.advice.rulebook import Rule
from npulens.errors import InputError
from npulens.model.tables import Ints, as_ints, as_lists, distinct_rows, expand_ranges


def find_sites(sequence: SearchedSequence, rules: Sequence[Rule]) -> pl.DataFrame:
    """Runs of ops that share none: `rule` (its position), `first` and `stop` (ops' positions)."""
    candidates = pl.concat(
        _candidates(sequence, rule).with_columns(rule=pl.lit(number, pl.Int64))
        for number, rule in enumerate(rules)
    )
    return _longest_first(candidates, len(sequence.ids))


def _longest_first(candidates: pl.DataFrame, op_count: int) -> pl.DataFrame:
    """Keep the runs that share no op with a longer one, or with one of an earlier rule or pattern.

    The runs of one `rule` and `pattern` must not overlap each other.
    """
    ranked = candidates.sort(pl.col("first") - pl.col("stop"), "rule", "pattern")
    first, length = as_ints(ranked["first"]), as_ints(ranked["stop"] - ranked["first"])
    peer_key = np.stack([length, as_ints(ranked["rule"]), as_ints(ranked["pattern"])])
    starts = np.flatnonzero(np.diff(peer_key, prepend=0).any(axis=0))
    is_taken, is_kept = np.zeros(op_count, bool), np.zeros(ranked.height, bool)
    for start, stop in pairwise([*starts, ranked.height]):
        ops = first[start:stop, None] + np.arange(length[start])
        is_free = is_kept[start:stop] = ~is_taken[ops].any(axis=1)
        is_taken[ops[is_free]] = True
    return ranked.filter(is_kept).sort("first")


def replaced_ops(
    sequence: SearchedSequence, rules: Sequence[Rule], sites: pl.DataFrame
) -> pl.Series:
    """The slice ids of each site, without those that its rule keeps."""
    site, op = expand_ranges(as_ints(sites["first"]), as_ints(sites["stop"]))
    rule_of_op = as_ints(sites["rule"])[site]
    pairs, pair_of_op = distinct_rows(
        pl.DataFrame({"rule": rule_of_op, "call": sequence.call_of_op[op]})
    )
    stays = [_stays(rules[rule], sequence.calls[call]) for rule, call in pairs.iter_rows()]
    is_replaced = ~np.array(stays, bool)[pair_of_op]
    # A site is never empty, whatever a rule says.
    is_replaced |= np.diff(site, prepend=-1) != 0
    return as_lists(site[is_replaced], sequence.ids[op[is_replaced]])


def distinct_forms(sequence: SearchedSequence, runs: pl.DataFrame) -> tuple[list[list[Call]], Ints]:
    """The distinct series of calls among runs of ops, and which of them each run is."""
    run, op = expand_ranges(as_ints(runs["first"]), as_ints(runs["stop"]))
    series = as_lists(run, sequence.call_of_op[op]).to_frame("calls")
    distinct, form_of_run = distinct_rows(series)
    forms = [[sequence.calls[call] for call in calls] for calls in distinct["calls"].to_list()]
    return forms, form_of_run


def _candidates(sequence: SearchedSequence, rule: Rule) -> pl.DataFrame:
    options = rule.text
    text = sequence.text(one_module=options.modules == "one", in_backward=options.in_backward)
    try:
        found = [text.find(pattern, rule.through) for pattern in rule.patterns]
    except pl.exceptions.ComputeError:
        # The automaton has a limit on its size, and the error holds the whole expression.
        raise InputError(f"Rule {options.name!r} has too many optional ops. Split it.") from None
    runs = pl.concat(
        pl.DataFrame({"first": first, "stop": stop}).with_columns(pattern=pl.lit(number, pl.Int64))
        for number, (first, stop) in enumerate(found)
    )
    if options.modules == "nested":
        runs = runs.filter(sequence.owning_op(runs) >= 0)
    if options.shapes == "any" or runs.is_empty():
        return runs
    forms, form_of_run = distinct_forms(sequence, runs)
    return runs.filter(np.array([_shapes_agree(rule, calls) for calls in forms])[form_of_run])


def _shapes_agree(rule: Rule, calls: list[Call]) -> bool:
    replaced = [call for call in calls if not _stays(rule, call)]
    return feed_each_other(calls) and (rule.text.shapes != "equal" or have_one_size(replaced))


def _stays(rule: Rule, call: Call) -> bool:
    return any_accepts(rule.keeps, call.name, call.trait)
