"""What the view leads with: the verdict, where the critical path lies, and the findings."""

import polars as pl

from npulens.ranks.job import Ranks
from npulens.ranks.wording import named_ranks

_MOST_FINDINGS = 40
_MOST_HOLDERS = 4


def diagnosis_of(ranks: Ranks) -> dict[str, object]:
    """`Diagnosis` in js/cluster/data.ts."""
    return {
        "verdict": ranks.verdict,
        "steps": ranks.steps.to_dicts(),
        "holders": path_holders(ranks).to_dicts(),
        "finding_count": ranks._advice.height,
        "findings": listed_findings(ranks).to_dicts(),
    }


def listed_findings(ranks: Ranks) -> pl.DataFrame:
    """A rank's own finding has its costliest occurrence on the job's axis."""
    rows = ranks._advice.head(_MOST_FINDINGS).join(
        ranks.captures.select("rank", "shift_ns"), on="rank", how="left", maintain_order="left"
    )
    names = _whole_sets(ranks)
    where = [names.get(tuple(own)) or named_ranks(own) for own in rows["ranks"].to_list()]
    return rows.select(
        *("title", "advice", "code", "source", "area", "saving_ns", "assumption"),
        *("rank", "collective", "dur_ns", "slices"),
        pl.col("start_ns") + pl.col("shift_ns"),
        where=pl.Series(where, dtype=pl.String),
    )


def _whole_sets(ranks: Ranks) -> dict[tuple[int, ...], str]:
    """Shorter names for many ranks."""
    if ranks.missing:
        return {}
    stages = ranks.stages.drop_nulls("pipeline").group_by("stage").agg(pl.col("rank").sort())
    names = {tuple(own): f"stage {stage}" for stage, own in stages.rows()}
    return {own: name for own, name in (names | {tuple(ranks): "all ranks"}).items() if own[1:]}


def path_holders(ranks: Ranks) -> pl.DataFrame:
    """The path's `dur_ns` by `label`, longest first: a stage's or a rank's work, or a call."""
    legs = ranks._facts.replay.legs.join(ranks.stages.select("rank", "stage"), on="rank")
    unit = "stage" if ranks.stages["pipeline"].count() else "rank"
    kind, dur = pl.col("kind"), pl.col("dur_ns")
    label = kind.replace_strict(
        {"transfer": "in calls", "absent": "missing ranks"},
        default=pl.format(f"{unit} {{}}", unit).fill_null("other ranks"),
    )
    is_minor = (kind == "work") & ((kind == "work").cum_sum() > _MOST_HOLDERS)
    return (
        legs.group_by(kind, label=label)
        .agg(dur_ns=(pl.col("end_ns") - pl.col("start_ns")).sum())
        .sort(-dur, "label")
        .group_by(kind, label=pl.when(is_minor).then(pl.lit(f"other {unit}s")).otherwise("label"))
        .agg(dur.sum())
        .sort(-dur, "label")
    )
