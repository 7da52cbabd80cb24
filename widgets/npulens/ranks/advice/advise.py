"""A job's findings in one table, and its verdict."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from npulens.advice.advise import by_saving
from npulens.ranks.advice.facts import Facts, JobFinding
from npulens.ranks.advice.late_ranks import late_ranks
from npulens.ranks.advice.of_ranks import findings_of_ranks
from npulens.ranks.advice.pipeline import bubble, uneven_stages
from npulens.ranks.advice.slow_link import slow_link
from npulens.ranks.advice.transfers import absent_ranks, exposed_transfers
from npulens.ranks.advice.verdict import job_verdict

_ADVISORS = (uneven_stages, bubble, late_ranks, slow_link, exposed_transfers, absent_ranks)


class Diagnosis(NamedTuple):
    verdict: str
    findings: list[JobFinding]


def diagnose(facts: Facts) -> Diagnosis:
    found = [each for find in _ADVISORS for each in find(facts)] if facts.replay.total_ns else []
    saved = iter(facts.replay.savings(each.change for each in found if each.change))
    findings = [
        replace(each, saving_ns=next(saved), change=None) if each.change else each for each in found
    ]
    return Diagnosis(job_verdict(facts, findings), findings)


def job_advice(facts: Facts, findings: list[JobFinding]) -> pl.DataFrame:
    """The columns of one profile's findings, with `rank`, `ranks` and `collective`."""
    of_ranks = findings_of_ranks(facts).with_columns(collective=pl.lit(None, pl.Int64))
    rows = [
        vars(each)
        | {"time_ns": round(each.time_ns), "is_estimate": False}
        | ({"assumption": None} if each.saving_ns is None else {})
        for each in findings
    ]
    columns = {name: [row.get(name) for row in rows] for name in of_ranks.columns}
    of_job = pl.DataFrame(columns, of_ranks.schema)
    others = of_ranks.join(of_job, on=["advisor", "title"], how="anti", maintain_order="left")
    return by_saving(pl.concat([of_job, others]))
