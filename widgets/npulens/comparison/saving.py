"""What the fusions between two runs were predicted to save, beside what the step did save."""

import polars as pl

from npulens.advice.advisors.kernel_sequences import KERNEL_SEQUENCE
from npulens.advice.savings import predict
from npulens.comparison.side import Side

# Other findings come and go by themselves, or have only a bound for a saving.
_FUSIONS = ("affinity_api", KERNEL_SEQUENCE)
_SCHEMA = dict.fromkeys(("fusions", "predicted_ns", "measured_ns", "noise_ns"), pl.Int64)


def fusion_saving(
    before: Side, found: pl.DataFrame, findings: pl.DataFrame, breakdown: pl.DataFrame
) -> pl.DataFrame:
    """One row, per step, or none if no fusion is gone. `found` is the first run's occurrences."""
    gone = findings.filter(pl.col("advisor").is_in(_FUSIONS), status="gone")
    made = found.join(gone, on=["advisor", "title"], how="semi")
    if made.is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    predicted_ns = None
    if made.select(pl.any_horizontal(pl.col("scaled", "shortened").list.len() > 0).any()).item():
        steps = before.numbered(predict(before.profile, made, made))
        saved = (pl.col("measured_ns") - pl.col("predicted_ns")).mean().clip(0).round()
        predicted_ns = steps.join(before.steps, on="step", how="semi").select(saved).item()
    return (
        breakdown.filter(part="step")
        .select(
            fusions=gone.height,
            predicted_ns=pl.lit(predicted_ns),
            measured_ns=-pl.col("change_ns"),
            noise_ns="noise_ns",
        )
        .cast(pl.Schema(_SCHEMA))
    )
