"""Each site's API, snippet and fit, from the case of its rule that applies to it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from npulens.advice.autograd import modes
from npulens.advice.evidence import Evidence
from npulens.advice.fit import DOES_NOT_FIT, judge
from npulens.advice.op_sequence import SearchedSequence
from npulens.advice.rulebook import Rule
from npulens.advice.sites import distinct_forms
from npulens.chips.generations import possible_generations
from npulens.chips.identify import identify
from npulens.model.arguments import input_dtypes, raw_member
from npulens.model.lookup import recorded_args
from npulens.model.tables import as_ints, distinct_rows

_COLUMNS = ("rule", "api", "note", "code", "numerics", "hidden", "fit", "fit_reason")
# A snippet is copied without the words around it.
_CAUTION = "# Does not fit this code as it stands. Read the reason before you use it.\n"


def site_advice(
    sequence: SearchedSequence, rules: Sequence[Rule], sites: pl.DataFrame
) -> pl.DataFrame:
    """Worked out once for each distinct rule, series of shapes, dtype and mode."""
    profile = sequence.profile
    setting = profile.capture.cann_version, possible_generations(identify(profile))
    forms, form_of_site = distinct_forms(sequence, sites)
    kinds = [tuple((call.name, call.trait) for call in calls) for calls in forms]
    first_ops = sequence.ids[as_ints(sites["first"])]
    asking = np.flatnonzero(np.array([rule.reads_mode for rule in rules])[as_ints(sites["rule"])])
    mode = pl.repeat("unknown", sites.height, eager=True)
    described = pl.DataFrame({"args": recorded_args(profile).gather(first_ops)}).select(
        rule=sites["rule"],
        form=pl.Series(form_of_site),
        args=raw_member("Input type"),
        mode=mode.scatter(asking, modes(profile, first_ops[asking])),
    )
    distinct, row_of_site = distinct_rows(described)
    rows = [
        _advice(rules[rule], Evidence(forms[form], kinds[form], dtype, mode, *setting))
        for rule, form, dtype, mode in distinct.select(
            "rule", "form", input_dtypes().list.first(), "mode"
        ).iter_rows()
    ]
    return pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")[row_of_site]


def _advice(rule: Rule, site: Evidence) -> tuple[str | None, ...]:
    case = next(case for case in rule.cases if site.meets(case.when))
    fit, reason = judge(case.limits, site)
    code = _CAUTION + case.code if case.code and fit == DOES_NOT_FIT else case.code
    return rule.text.name, case.api, case.note, code, case.numerics, rule.text.hidden, fit, reason
