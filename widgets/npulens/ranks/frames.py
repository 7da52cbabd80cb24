"""The public analyses that take either one profile or the ranks of a job."""

import warnings

import polars as pl

from npulens.advice.advise import advise as advise_one
from npulens.advice.matches import matches as matches_of_one
from npulens.advice.rules.rulebook import Rules
from npulens.analysis.breakdown import breakdown as breakdown_of_one
from npulens.analysis.scope import ProfileLike, as_profile
from npulens.errors import InputError
from npulens.ranks.job import Ranks
from npulens.ranks.replay.what_if import job_what_if
from npulens.ranks.wording import listed
from npulens.replay import questions


def breakdown(profile: ProfileLike | Ranks) -> pl.DataFrame:
    """Computing, communication and free time: a row per step and device, and for a job per `rank`.

    `computing_ns + exposed_communication_ns + free_ns` is the step's `dur_ns` on the device.
    `communication_ns` also counts what computing hides.
    """
    if isinstance(profile, Ranks):
        return profile._gathered("breakdown")
    return breakdown_of_one(as_profile(profile))


def matches(
    profile: ProfileLike | Ranks, *, rules: Rules = None, include_hidden: bool = False
) -> pl.DataFrame:
    """One row per place where an affinity API applies, in order of time, and for a job by `rank`.

    `rules` adds your own: a TOML file's path, a dict, or a list of those. `rules="insight"` instead
    gives one row for every hit of MindStudio Insight's rules, overlaps included.
    `include_hidden` also lists deprecated and no-gain suggestions.

    Times are the time involved, not a predicted saving. `docs/matches.md` describes the columns.
    """
    if isinstance(profile, Ranks):
        return (
            profile._with_rules(rules)
            ._gathered("matches")
            .filter(pl.col("hidden").is_null() | include_hidden)
        )
    return matches_of_one(as_profile(profile), rules=rules, include_hidden=include_hidden)


def advise(profile: ProfileLike | Ranks, *, rules: Rules = None) -> pl.DataFrame:
    """One row per thing to change, the largest saving first.

    `saving_ns` is what a replay of all steps saves under the finding's `assumption`: modelled, and
    null where it cannot be. Savings do not add up. `area` is `compute`, `communication`, `host` or
    `pipeline`. `time_ns` is the time involved in all `count` occurrences, and
    `track`, `start_ns`, `dur_ns` and `slices` place the costliest occurrence.
    `rules` is as for `matches`.

    For a job, savings are those of the job's step, and `ranks` lists the ranks concerned. `rank` is
    the one that the row describes, or null for a finding about the job as a whole.
    """
    if isinstance(profile, Ranks):
        return profile._with_rules(rules)._advice.clone()
    return advise_one(as_profile(profile), rules=rules)


def critical_path(subject: ProfileLike | Ranks, *, step: int | None = None) -> pl.DataFrame:
    """The chain of work that decides each step's length: a row per segment, in order of time.

    `cause` is compute, communication, copy, host, launch or unexplained, and `slice` is null for a
    gap. A step's segments do not overlap, and their `dur_ns` add up to its `measured_ns`.
    For a job it is one path, on the job's time axis, and `slice` is an id in its `rank`.
    `docs/diagnosis.md` describes the model.
    """
    if not isinstance(subject, Ranks):
        return questions.critical_path(subject, step=step)
    is_chosen = _of_step(subject, step)
    return subject._path.filter(is_chosen)


def what_if(
    subject: ProfileLike | Ranks, where: pl.Expr, scale: float, *, step: int | None = None
) -> pl.DataFrame:
    """Each step's `measured_ns`, and its `predicted_ns` if some slices took `scale` times as long.

    `where` is a Polars expression over `profile.slices`, which for a job also has `rank`. A scale
    of 0 makes them free, and 0.5 twice as fast. Only work is scaled: waits inside a selected slice
    are worked out again, and a host op's kernels change only if they are selected too. `step` picks
    one row of the result. Predictions are modelled, and have not been checked on an NPU.
    """
    if not isinstance(subject, Ranks):
        return questions.what_if(subject, where, scale, step=step)
    is_chosen, factor = _of_step(subject, step), questions.checked_scale(scale)
    # Refuse a wrong expression before any rank is read.
    schema = next(iter(subject._summaries.values())).slice_schema
    questions.selected(pl.DataFrame(schema={**schema, "rank": pl.Int64}), where)
    notes = []
    if subject.missing:
        notes.append("The prediction assumes that the missing ranks change as these do.")
    steps = job_what_if(
        subject._rereading,
        subject._calls,
        subject._clocks.shifts,
        subject._facts.stand_ins,
        (where, factor),
        notes.append,
    )
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return steps.filter(is_chosen)


def _of_step(ranks: Ranks, step: int | None) -> pl.Expr:
    if step is None:
        return pl.lit(True)
    if step not in (steps := ranks.steps["step"].drop_nulls().to_list()):
        known = f"steps {listed(steps)}" if steps else "no steps"
        raise InputError(f"There is no step {step!r}: {ranks.name} has {known}.")
    return pl.col("step") == step
