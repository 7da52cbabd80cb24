"""Finds the runs of kernels that the rules describe."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from npulens.advice.matching.evidence import Evidence
from npulens.advice.matching.fit import passes
from npulens.advice.matching.kernels.calls import (
    KernelCall,
    are_connected,
    hand_on_one_tensor,
    is_round_trip,
)
from npulens.advice.matching.kernels.sequence import KernelSequence
from npulens.advice.matching.runs import distinct_series, longest_first, scan
from npulens.advice.rules.patterns import Pattern, any_accepts
from npulens.advice.rules.rulebook import Rule
from npulens.model.tables import as_ints, as_lists, expand_ranges

# A run that its shapes refute may have hidden a true one that starts inside it.
_MOST_SCANS = 3
_RUNS = pl.Schema(
    {"ops": pl.List(pl.Int64), "form": pl.Int64(), "rule": pl.Int64(), "pattern": pl.Int64()}
)


class Form(NamedTuple):
    """What the sites with one rule and one series of calls have in common."""

    rule: Rule
    # Every call from the first to the last.
    span: list[KernelCall]
    # The places in `span` of the calls that the advice is about.
    members: list[int]
    is_backward: bool

    @property
    def kernels(self) -> list[KernelCall]:
        return [call for place in self.members if not (call := self.span[place]).is_collective]

    def evidence(self) -> Evidence:
        """Without what only the profile knows: its mode, release and chip."""
        calls = [
            call
            for place, call in enumerate(self.span)
            if not call.is_collective
            and (place in self.members or any_accepts(self.rule.keeps, call.name, call.trait))
        ]
        kinds, span = (tuple((c.name, c.trait) for c in each) for each in (calls, self.span))
        dtype = next((call.inputs[0].dtype for call in self.kernels if call.inputs), None)
        return Evidence(calls, kinds, dtype, "unknown", None, frozenset(), span=span)


def find_sites(sequence: KernelSequence, rules: Sequence[Rule]) -> tuple[list[Form], pl.DataFrame]:
    """Runs that share no kernel: their `ops`, and the position of their `form` in the list."""
    forms: list[Form] = []
    found = [_RUNS.to_frame()]
    for number, rule in enumerate(rules):
        for place, pattern in enumerate((*rule.patterns, *rule.backward)):
            is_backward = place >= len(rule.patterns)
            runs = _confirmed(sequence, rule, pattern, forms, is_backward=is_backward)
            found.append(runs.with_columns(rule=number, pattern=place).cast(_RUNS))
    return forms, longest_first(pl.concat(found), sequence.rows.height)


def _confirmed(
    sequence: KernelSequence, rule: Rule, pattern: Pattern, forms: list[Form], *, is_backward: bool
) -> pl.DataFrame:
    """The pattern's runs whose shapes agree. Their forms are added to `forms`."""
    order, borders = sequence.by_tensor if rule.text.shapes == "equal" else sequence.by_stream
    known: dict[tuple[int, ...], int] = {}

    def form_of(calls: tuple[int, ...]) -> int:
        if calls not in known:
            form = _form(rule, [sequence.calls[call] for call in calls], is_backward=is_backward)
            known[calls] = len(forms) if _agrees(form) else -1
            if known[calls] >= 0:
                forms.append(form)
        return known[calls]

    for _ in range(_MOST_SCANS):
        start, end = scan(sequence.text(order, borders), rule, pattern)
        if not len(start):
            return _RUNS.to_frame()
        ops = as_lists(*expand_ranges(order[start], order[end - 1] + 1))
        series, series_of_run = distinct_series(sequence.call_of_kernel, ops)
        form = np.array([form_of(tuple(calls)) for calls in series], np.int64)[series_of_run]
        refuted = start[(form < 0) & (end - start > 1)]
        if not len(refuted):
            break
        borders = np.union1d(borders, refuted + 1)
    return pl.DataFrame({"ops": ops, "form": form}).filter(form >= 0)


def _form(rule: Rule, span: list[KernelCall], *, is_backward: bool) -> Form:
    def is_member(call: KernelCall) -> bool:
        if rule.text.shapes == "equal" and (call.is_collective or call.size != span[0].size):
            return False
        return not any_accepts(rule.keeps, call.name, call.trait)

    members = [place for place, call in enumerate(span) if is_member(call)]
    return Form(rule, span, members, is_backward)


def _agrees(form: Form) -> bool:
    rule, kernels = form.rule, form.kernels
    if not kernels or (rule.text.change == "remove" and not is_round_trip(kernels)):
        return False
    if rule.text.shapes == "connected" and not are_connected(form.span):
        return False
    if rule.text.shapes == "equal":
        crossed = (call for call in form.span if call.is_collective)
        if not all(any_accepts(rule.through, call.name, None) for call in crossed):
            return False
        if not hand_on_one_tensor(kernels):
            return False
    if rule.unless and len(kernels) == 1 and kernels[0].shapes is None:
        # One name shows nothing, so only shapes could tell this kernel from its look-alikes.
        return False
    evidence = form.evidence()
    return form.is_backward or not any(passes(check, evidence) for check in rule.unless)


def members_of(
    sequence: KernelSequence, forms: Sequence[Form], sites: pl.DataFrame
) -> pl.DataFrame:
    """A row of the sequence for each member of each site, with its `site` and `form`."""
    offsets = pl.DataFrame(
        {
            "offset": [form.members for form in forms],
            "is_written": [
                [any_accepts(f.rule.returns, f.span[place].name, None) for place in f.members]
                for f in forms
            ],
        },
        {"offset": pl.List(pl.Int64), "is_written": pl.List(pl.Boolean)},
    )
    members = (
        sites.select("form", first=pl.col("ops").list.first())
        .with_row_index("site")
        .hstack(offsets[sites["form"]])
        .explode("offset", "is_written", empty_as_null=False)
    )
    places = as_ints(members["first"] + members["offset"])
    return members.select("site", "form", "is_written").hstack(sequence.rows[places])
