"""Chooses the sites among all that the rules' patterns find.

A site is a row with its `rule` (a position among the rules) and `ops` (positions in the sequence).
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from npulens.advice.matching.operands import Call, feed_each_other, have_one_size
from npulens.advice.matching.ops.data_flow import DataFlow
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.searched_ops import Flags
from npulens.advice.matching.runs import distinct_series, longest_first, scan
from npulens.advice.matching.scan import OpText
from npulens.advice.rules.patterns import Op, any_accepts, last_ops
from npulens.advice.rules.rulebook import Rule
from npulens.model.tables import Ints, as_ints, as_lists, expand_ranges, list_items


def find_sites(
    sequence: SearchedSequence, rules: Sequence[Rule], flow: DataFlow | None = None
) -> pl.DataFrame:
    """Sites that replace no op twice. With `flow`, their ops need not be neighbours."""
    found = [_neighbours(sequence, rule) for rule in rules]
    sites = _longest_first(sequence, rules, _plausible(sequence, rules, found, flow))
    if flow is None:
        return sites
    ends = sites.select("rule", last=pl.col("ops").list.last())
    found = [
        _scattered(sequence, rule, flow, as_ints(ends.filter(rule=number)["last"]))
        for number, rule in enumerate(rules)
    ]
    more = _plausible(sequence, rules, found, flow)
    more = more.filter(_cuts_no_site(more, sites, rules, len(sequence.ids)))
    return _longest_first(sequence, rules, pl.concat([sites, more]))


def replaced_ops(
    sequence: SearchedSequence, rules: Sequence[Rule], sites: pl.DataFrame
) -> tuple[Ints, Ints]:
    """Each site's number with each of its ops, but for those that its rule keeps."""
    site, op = list_items(sites["ops"])
    keeps = np.array([_accepted_kinds(sequence, rule.keeps) for rule in rules], bool)
    is_replaced = ~keeps[as_ints(sites["rule"])[site], sequence.kind_of_op[op]]
    # A site is never empty, whatever a rule says.
    is_replaced |= np.diff(site, prepend=-1) != 0
    return site[is_replaced], op[is_replaced]


def distinct_forms(
    calls: Sequence[Call], call_of_op: Ints, sites: pl.DataFrame
) -> tuple[list[list[Call]], Ints]:
    """The distinct series of calls among sites, and which of them each site is."""
    series, form_of_site = distinct_series(call_of_op, sites["ops"])
    return [[calls[call] for call in form] for form in series], form_of_site


def _longest_first(
    sequence: SearchedSequence, rules: Sequence[Rule], candidates: pl.DataFrame
) -> pl.DataFrame:
    return longest_first(candidates, len(sequence.ids), partial(replaced_ops, sequence, rules))


def _neighbours(sequence: SearchedSequence, rule: Rule) -> pl.DataFrame:
    options = rule.text
    text = sequence.text(one_module=options.modules == "one", in_backward=options.in_backward)
    return _found(text, rule)


def _scattered(
    sequence: SearchedSequence, rule: Rule, flow: DataFlow, known_ends: Ints
) -> pl.DataFrame:
    """Searches, for each op that could end a site, only the ops that lead to it."""
    closing = frozenset().union(*(last_ops(pattern.site) for pattern in rule.patterns))
    may_end = _accepted_kinds(sequence, closing)[sequence.kind_of_op] & flow.is_traced
    may_end[known_ends] = False
    whole = sequence.text(one_module=False, in_backward=False)
    may_end &= rule.text.data_flow == "closed" and any(
        whole.may_hold(p.site) for p in rule.patterns
    )
    is_named = _accepted_kinds(sequence, rule.ops)[sequence.kind_of_op]
    region = sequence.module if rule.text.modules == "one" else as_ints(sequence.ops["track"])
    end, op = flow.feeding(np.flatnonzero(may_end), is_named, region)
    is_last = np.diff(end, append=-1) != 0
    borders = np.flatnonzero(is_last[:-1]) + 1
    runs = _found(OpText(sequence.kinds, sequence.kind_of_op[op], borders), rule)
    runs = runs.filter(is_last[as_ints(runs["ops"].list.last())])
    run, place = list_items(runs["ops"])
    return runs.with_columns(ops=as_lists(run, op[place]))


def _found(text: OpText, rule: Rule) -> pl.DataFrame:
    found = [scan(text, rule, pattern) for pattern in rule.patterns]
    first, stop = map(np.concatenate, zip(*found, strict=True))
    pattern = np.repeat(np.arange(len(found)), [len(starts) for starts, _ in found])
    return pl.DataFrame({"ops": as_lists(*expand_ranges(first, stop)), "pattern": pattern})


def _plausible(
    sequence: SearchedSequence,
    rules: Sequence[Rule],
    found: Sequence[pl.DataFrame],
    flow: DataFlow | None,
) -> pl.DataFrame:
    """What each rule found, if its modules, shapes and data flow do not tell against it."""
    runs = pl.concat(
        _agreeing(sequence, rule, each).with_columns(rule=pl.lit(number, pl.Int64))
        for number, (rule, each) in enumerate(zip(rules, found, strict=True))
    )
    if flow is None:
        return runs
    is_long = (runs["ops"].list.len() > 1).to_numpy()
    wirings, wiring_of_run = flow.wirings(rules, runs.filter(is_long))
    is_kept = ~is_long
    is_kept[is_long] = np.array([not each or each.is_connected for each in wirings])[wiring_of_run]
    return runs.filter(is_kept)


def _agreeing(sequence: SearchedSequence, rule: Rule, runs: pl.DataFrame) -> pl.DataFrame:
    if rule.text.modules == "nested" and runs.height:
        runs = runs.filter(sequence.owning_op(runs["ops"]) >= 0)
    if rule.text.shapes == "any" or runs.is_empty():
        return runs
    forms, form_of_run = distinct_forms(sequence.calls, sequence.call_of_op, runs)
    return runs.filter(np.array([_shapes_agree(rule, calls) for calls in forms])[form_of_run])


def _cuts_no_site(
    runs: pl.DataFrame, sites: pl.DataFrame, rules: Sequence[Rule], op_count: int
) -> Flags:
    """A run may absorb a site, but not take only its first ops, as a norm could a rotary's."""
    is_shown = np.array([rule.text.hidden is None for rule in rules])
    shown = sites["ops"].filter(is_shown[as_ints(sites["rule"])])
    site, op = list_items(shown)
    end_of_site = np.arange(op_count)
    end_of_site[op] = as_ints(shown.list.last())[site]
    run, op = list_items(runs["ops"])
    is_whole = np.isin(run * op_count + end_of_site[op], run * op_count + op)
    return np.isin(np.arange(runs.height), run[~is_whole], invert=True)


def _shapes_agree(rule: Rule, calls: list[Call]) -> bool:
    replaced = [call for call in calls if not any_accepts(rule.keeps, call.name, call.trait)]
    return feed_each_other(calls) and (rule.text.shapes != "equal" or have_one_size(replaced))


def _accepted_kinds(sequence: SearchedSequence, ops: frozenset[Op]) -> Flags:
    return np.array([any_accepts(ops, *kind) for kind in sequence.kinds])
