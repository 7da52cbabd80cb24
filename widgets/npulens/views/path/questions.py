"""What the header's verdict and the timeline's path ask."""

from typing import TypedDict

import polars as pl

from npulens.replay.steps import replay_of
from npulens.views.core.profile_data import ProfileData, derived
from npulens.views.core.session import Session, question
from npulens.views.path.marks import PathBlock, path_marks


class CauseTime(TypedDict):
    cause: str
    dur_ns: int


class Verdict(TypedDict):
    # Null for all steps together.
    step: int | None
    limit: str
    sentence: str
    # Time on the path, the longest first.
    causes: list[CauseTime]


class Diagnosis(TypedDict):
    overall: Verdict
    steps: list[Verdict]
    warnings: list[str]
    path: PathBlock


@question(recorded=True, in_background=True)
def diagnosis(session: Session) -> Diagnosis:
    return _diagnosis(session.data)


@question()
def path(session: Session, start_ns: float, end_ns: float) -> PathBlock:
    """For more detail than the diagnosis has."""
    return path_marks(session.data).block(start_ns, end_ns)


@derived
def _diagnosis(data: ProfileData) -> Diagnosis:
    replay = replay_of(data.profile)
    causes = replay.causes.partition_by("step", as_dict=True)
    totals = replay.causes.group_by("cause").agg(pl.sum("dur_ns"))

    def verdict(step: int | None, limit: str, sentence: str, times: pl.DataFrame) -> Verdict:
        rows = times.select("cause", "dur_ns").sort("dur_ns", "cause", descending=True).rows()
        listed = [CauseTime(cause=cause, dur_ns=dur_ns) for cause, dur_ns in rows]
        return {"step": step, "limit": limit, "sentence": sentence, "causes": listed}

    steps = replay.verdicts.drop_nulls("step").select("step", "limit", "sentence").rows()
    return {
        "overall": verdict(None, replay.verdict.limit, replay.verdict.sentence, totals),
        "steps": [
            verdict(step, limit, sentence, causes.get((step,), totals.clear()))
            for step, limit, sentence in steps
        ],
        "warnings": replay.warnings,
        "path": path_marks(data).block(0, data.profile.duration_ns),
    }
