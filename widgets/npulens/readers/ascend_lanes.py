"""Tracks for the Ascend sources that have no trace, named and ordered as a trace's are."""

import polars as pl

from npulens.model.layout import Layout, lay_out

_LANE = ("process", "thread", "kind", "device", "process_order", "thread_order")
_OPTIONAL = {"category": pl.String, "args": pl.String, "call_stack": pl.String, "device": pl.Int64}
_PROCESSES = ("Python", "Python GC", "Markers", "Ascend Hardware", "Communication", "CANN")


def on_host(process: str, kind: pl.Expr, global_tid: pl.Expr) -> dict[str, pl.Expr]:
    """The lane of a thread. A global id has the process in its high half."""
    pid, tid = global_tid.fill_null(0) // 2**32, global_tid.fill_null(0) % 2**32
    return _lane(process, pid, tid, pl.format("Thread {}", tid), kind) | {"thread_order": tid}


def on_stream(stream: pl.Expr) -> dict[str, pl.Expr]:
    thread = pl.format("Stream {}", stream).fill_null("All streams")
    lane = _lane("Ascend Hardware", pl.col("device"), stream, thread, pl.lit("device_stream"))
    return lane | {"thread_order": stream}


def in_group(group: pl.Expr) -> dict[str, pl.Expr]:
    thread = pl.format("Group {}", group).fill_null("Collectives")
    lane = _lane("Communication", pl.col("device"), group, thread, pl.lit("communication"))
    return lane | {"thread_order": pl.lit(0, pl.Int64)}


def _lane(
    process: str, owner: pl.Expr, tid: pl.Expr, thread: pl.Expr, kind: pl.Expr
) -> dict[str, pl.Expr]:
    return {
        "pid": pl.concat_str(pl.lit(process), owner, separator=" ", ignore_nulls=True),
        "tid": tid.cast(pl.String).fill_null(""),
        "process": pl.lit(process),
        "process_order": pl.lit(_PROCESSES.index(process)),
        "thread": thread,
        "kind": kind,
    }


def lay_out_parts(*parts: pl.DataFrame) -> tuple[Layout, list[pl.DataFrame]]:
    """Lay out frames of name, start_ns, dur_ns and a lane each.

    They come back with their `slice`, and with `start_ns` counted from the origin.
    """
    columns = ["name", "start_ns", "dur_ns", "pid", "tid", *_LANE, "category", "args", "call_stack"]
    spans = pl.concat(
        part.with_columns(
            pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL.items() if name not in part
        ).select(columns)
        for part in parts
    )
    lanes = spans.select("pid", "tid", "category", *_LANE).unique(["pid", "tid", "category"])
    # A caller is recorded before its callee.
    layout, rows = lay_out(spans.drop(_LANE).with_row_index("sequence"), lanes)
    ids = pl.Series(rows).arg_sort().cast(pl.Int64)
    placed = []
    for part in parts:
        start_ns = pl.col("start_ns") - layout.origin_ns
        placed.append(part.with_columns(start_ns, slice=ids.head(part.height)))
        ids = ids.slice(part.height)
    return layout, placed
