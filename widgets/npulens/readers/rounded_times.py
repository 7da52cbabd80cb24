"""Joins a kernel table whose start times a spreadsheet rounded to the trace beside it."""

from pathlib import Path

import polars as pl

from npulens.model.notes import Warn, counted
from npulens.model.tables import as_text

# Unix microseconds that passed through a float64 are off by up to this much.
FLOAT_ROUNDING_NS = 250


def resolution_ns(times_ns: pl.Series) -> int:
    """The largest power of ten, up to a second, that divides every time."""
    resolution = 1
    while resolution < 10**9 and times_ns.count() and (times_ns % (10 * resolution) == 0).all():
        resolution *= 10
    return resolution


def with_exact_starts(
    table: pl.DataFrame, spans: pl.DataFrame, path: Path, warn: Warn
) -> pl.DataFrame:
    """Each row takes the start of the span of its name whose start rounds to the row's."""
    step_ns = resolution_ns(table["start_ns"])
    if step_ns <= FLOAT_ROUNDING_NS:
        return table
    spans = spans.select(as_text(spans["name"]), "dur_ns", exact_ns="start_ns")
    spans = spans.join(table, on="name", how="semi")
    if step_ns <= resolution_ns(spans["exact_ns"]) or spans.is_empty():
        return table
    rows, spans = table.with_row_index("row"), spans.with_row_index("span")
    pairs = _pairs(rows, spans, step_ns)
    # A spreadsheet rounds to a float64 first, so a start near halfway may have gone up, or down.
    for _ in ("up", "down"):
        rest = rows.join(pairs, on="row", how="anti"), spans.join(pairs, on="span", how="anti")
        pairs = pl.concat([pairs, _pairs(*rest, step_ns)])
    exact = rows.join(pairs.drop("span"), on="row", maintain_order="left")
    if lost := table.height - exact.height:
        warn(
            f"{path.name}: its start times are rounded to {step_ns // 1000:,} µs, as a spreadsheet "
            f"does, and {counted(lost, 'row')} could not be matched to the trace. Use the "
            "profiler's own file, or import that column into the spreadsheet as text."
        )
    return exact.with_columns(start_ns="exact_ns").drop("row", "exact_ns")


def _pairs(rows: pl.DataFrame, spans: pl.DataFrame, step_ns: int) -> pl.DataFrame:
    """`row`, `span` and `exact_ns`, by whichever way of rounding pairs the most."""
    # Launches that are alike in all else are paired in order, which sorting the table may undo.
    rows = rows.sort(pl.col("^task_id$"), "row")
    spans = spans.sort("exact_ns")

    def paired(key: list[str], offset_ns: int) -> pl.DataFrame:
        rounded = spans.with_columns(start_ns=(pl.col("exact_ns") + offset_ns) // step_ns * step_ns)
        turn = pl.int_range(pl.len()).over(key)
        return rows.select("row", *key, turn=turn).join(
            rounded.select("span", "exact_ns", *key, turn=turn), on=[*key, "turn"]
        )

    # Durations may have been rounded too.
    keys = (["name", "start_ns", "dur_ns"], ["name", "start_ns"])
    down_nearest_up = (0, step_ns // 2, step_ns - 1)
    attempts = (paired(key, offset_ns) for key in keys for offset_ns in down_nearest_up)
    return max(attempts, key=len).select("row", "span", "exact_ns")
