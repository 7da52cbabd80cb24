"""What limits a step, in one sentence."""

import re
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from npulens.model.intervals import covered_ns
from npulens.model.notes import counted, format_duration
from npulens.model.tables import as_ints
from npulens.replay.change import Change
from npulens.replay.effects import Effects
from npulens.replay.graph import Effect
from npulens.replay.program import Program
from npulens.replay.windows import Windows

Limit: TypeAlias = Literal["host", "compute", "communication", "unknown"]

VERDICTS = pl.Schema(
    {"step": pl.Int64(), "measured_ns": pl.Int64(), "limit": pl.String()}
    | {"share": pl.Float64(), "sentence": pl.String()}
)
_PROFILER = "the profiler itself slows the host"
# A second cause is named from this share of the step.
_NOTABLE_SHARE = 0.2
_SHOWN_SHARE = 0.001
_SECOND_CAUSES: dict[Limit, str] = {
    "host": "the host takes {}",
    "compute": "compute takes {}",
    "communication": "communication takes {}",
    "unknown": "{} has no recorded cause",
}


class Verdict(NamedTuple):
    limit: Limit
    sentence: str


class Evidence(NamedTuple):
    """One step, or the mean of several. Times are on the critical path, up to `unexplained`."""

    measured_ns: float
    host: float
    compute: float
    communication: float
    copy: float
    launch: float
    unexplained: float
    idle_ns: float
    kernels: float
    # The step if all kernels and copies, or all collectives, took no time.
    without_compute: float
    without_communication: float


def evidence_of(
    program: Program, steps: Windows, effects: Effects, causes: pl.DataFrame
) -> pl.DataFrame:
    """A row of `Evidence` for each step."""
    windows, slices, is_collective = (
        steps.rows,
        program.tasks.rows["slice"],
        program.tasks.is_collective,
    )
    changes = (Change.scale(slices.filter(chosen), 0) for chosen in (~is_collective, is_collective))
    without = steps.predicted_ns([effects.of(change) or Effect() for change in changes])
    tasks = program.tasks.rows.filter(~pl.col("is_backlog"))
    spans = tasks.select("start_ns", dur_ns=pl.col("end_ns") - pl.col("start_ns"))
    edges = windows.select("start_ns", "end_ns").to_numpy().ravel()
    measured = as_ints(windows["end_ns"] - windows["start_ns"])
    on_path = causes.group_by("step").agg(
        pl.col("dur_ns").filter(cause=cause).sum().alias(cause) for cause in Evidence._fields[1:7]
    )
    kernels = tasks.filter(cause="compute").group_by("step").agg(kernels=pl.len())
    rows = windows.select(
        "step",
        measured_ns=measured,
        idle_ns=measured - covered_ns(spans, edges)[::2],
        without_compute=without[:, 0],
        without_communication=without[:, 1],
    )
    for counts in (on_path, kernels):
        rows = rows.join(counts, on="step", how="left", nulls_equal=True, maintain_order="left")
    return rows.select(Evidence._fields).fill_null(0)


def judged(step: Evidence, program: Program, subject: str) -> tuple[Limit, float | None, str]:
    """The limit, its share of the step, and the sentence. `subject` is such as "step"."""
    whole = f"the {format_duration(step.measured_ns)} {subject}"
    if not step.measured_ns:
        return "unknown", None, f"The limit is unknown: no time was recorded for the {subject}."
    if program.lacks_device:
        return (
            "unknown",
            None,
            f"The limit of {whole} is unknown: its device work was not recorded.",
        )
    # Launch delays are left out: they grow with the work on either side.
    times: dict[Limit, float] = {
        "compute": step.compute + step.copy,
        "communication": step.communication,
        "host": step.host,
        "unknown": step.unexplained,
    }
    limit, second = sorted(times, key=times.__getitem__, reverse=True)[:2]

    def amount(ns: float) -> str:
        return f"{format_duration(ns)} ({ns / step.measured_ns:.0%})"

    clauses = [_main_clause(limit, step, program, f"{amount(times[limit])} of {whole}")]
    if times[second] >= _NOTABLE_SHARE * step.measured_ns:
        clauses.append(_SECOND_CAUSES[second].format(amount(times[second])))
    if limit in ("compute", "communication"):
        is_compute = limit == "compute"
        left_ns = step.without_compute if is_compute else step.without_communication
        # Something else is right behind, so the share alone would promise too much.
        if step.measured_ns - left_ns < times[limit] / 2:
            clauses.append(
                f"even with free {'kernels' if is_compute else 'collectives'} the {subject} "
                f"would take {format_duration(left_ns)}"
            )
    if limit == "host":
        if step.idle_ns < step.host / 2 and not program.tasks.rows["is_on_host"].all():
            busy = format_duration(step.measured_ns - step.idle_ns)
            clauses.append(f"the device is close behind, with {busy} of work")
        clauses.append(_PROFILER)
    return limit, times[limit] / step.measured_ns, "; ".join(clauses) + "."


def in_turn(sentences: dict[str, str]) -> str:
    """The verdicts of several kinds of step. One warning of the profiler's cost serves them all."""
    named = (
        re.sub(r"^Limited", f"{kind.capitalize()} is limited", sentence)
        for kind, sentence in sentences.items()
    )
    *earlier, last = " ".join(named).split(f"; {_PROFILER}")
    return f"{''.join(earlier)}; {_PROFILER}{last}" if earlier else last


def _main_clause(limit: Limit, step: Evidence, program: Program, part: str) -> str:
    if limit == "communication":
        return f"Limited by communication: {part} is spent waiting for collectives"
    if limit == "compute":
        # The share counts copies, which the path lists apart.
        work = "kernels and copies" if step.copy >= _SHOWN_SHARE * step.measured_ns else "kernels"
        return f"Limited by compute: {work} take {part}"
    if limit == "unknown":
        reason = (
            "no recorded work explains"
            if program.threads.slices.height
            else "the host was not recorded, so nothing explains"
        )
        return f"The limit is unknown: {reason} {part}"
    if program.tasks.rows["is_on_host"].all():
        return f"Limited by the host: no device work was recorded, and host work takes {part}"
    return (
        f"Limited by the host: it takes {part} and leaves the device idle "
        f"{step.idle_ns / step.measured_ns:.0%} of the time while launching "
        f"{counted(round(step.kernels), 'kernel')}"
    )
