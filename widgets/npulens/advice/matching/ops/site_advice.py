"""Each site's API, snippet and fit, from the case of its rule that applies to it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from npulens.advice.autograd import modes
from npulens.advice.matching.block_checks import DOES_NOT_FIT
from npulens.advice.matching.evidence import Evidence
from npulens.advice.matching.fit import judge
from npulens.advice.matching.ops.call_details import DetailedCalls
from npulens.advice.matching.ops.data_flow import DataFlow
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.reuse import suspected_reuse
from npulens.advice.matching.ops.sites import distinct_forms
from npulens.advice.matching.wiring import Wiring
from npulens.advice.rules.rulebook import Rule
from npulens.advice.rules.snippets import snippet
from npulens.chips.generations import possible_generations
from npulens.chips.identify import identify
from npulens.model.tables import as_ints, distinct_rows, list_items

_COLUMNS = ("rule", "api", "note", "code", "numerics", "hidden", "fit", "fit_reason", "evidence")


def site_advice(
    sequence: SearchedSequence, rules: Sequence[Rule], sites: pl.DataFrame, flow: DataFlow | None
) -> pl.DataFrame:
    """Worked out once for each distinct rule, series of calls, wiring and mode."""
    profile = sequence.profile
    setting = profile.capture.cann_version, possible_generations(identify(profile))
    details = DetailedCalls(sequence, list_items(sites["ops"])[1])
    forms, form_of_site = distinct_forms(details.calls, details.call_of_op, sites)
    wirings: list[Wiring | None] = [None]
    wiring_of_site = np.zeros(sites.height, np.int64)
    if flow:
        wirings, wiring_of_site = flow.wirings(rules, sites)
    distinct, row_of_site = distinct_rows(
        sites.select(
            "rule",
            form=pl.Series(form_of_site),
            wiring=pl.Series(wiring_of_site),
            suspect=suspected_reuse(sequence, rules, sites, forms, form_of_site),
            mode=_modes(sequence, rules, sites),
        )
    )
    rows = []
    for rule, form, number, suspect, mode in distinct.iter_rows():
        calls, wiring = forms[form], wirings[number]
        kinds = tuple((call.name, call.trait) for call in calls)
        reused = wiring.used_elsewhere if wiring else suspect
        dtype = next(iter(calls[0].dtypes), None)
        site = Evidence(calls, kinds, dtype, mode, *setting, wiring, reused)
        rows.append(_advice(rules[rule], site))
    return pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")[row_of_site]


def _modes(sequence: SearchedSequence, rules: Sequence[Rule], sites: pl.DataFrame) -> pl.Series:
    """A trained block may open under `no_grad`, so its last op is asked too."""
    asking = np.flatnonzero(np.array([rule.reads_mode for rule in rules])[as_ints(sites["rule"])])
    ops = sites["ops"].gather(asking).list
    ends = np.concatenate([as_ints(ops.first()), as_ints(ops.last())])
    both = modes(sequence.profile, sequence.ids[ends])
    first, last = both[: len(asking)], both[len(asking) :]
    unasked = pl.repeat("unknown", sites.height, eager=True)
    return unasked.scatter(asking, first.zip_with(first != "inference", last))


def _advice(rule: Rule, site: Evidence) -> tuple[str | None, ...]:
    case = next(case for case in rule.cases if site.meets(case.when))
    fit, reason = judge(case.limits, site)
    code = case.code and snippet(rule, case.code, is_ruled_out=fit == DOES_NOT_FIT)
    texts = case.api, case.note, code, case.numerics, rule.text.hidden
    return rule.text.name, *texts, fit, reason, site.level
