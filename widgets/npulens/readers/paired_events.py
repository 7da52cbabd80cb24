"""Joins begin and end events, whether on a thread (`B`, `E`) or asynchronous, into spans."""

import polars as pl

from npulens.model.notes import Warn, counted

# Stands in for the thread of asynchronous spans, followed by their category.
ASYNC_THREAD = "Async "


def paired_spans(halves: pl.DataFrame, warn: Warn) -> pl.DataFrame:
    """An end closes the latest open begin. At equal times the order of the file decides."""
    phase = pl.col("phase")
    is_async = ~phase.is_in(["B", "E"])
    step = pl.when(phase.is_in(["B", "b", "S"])).then(1).otherwise(-1)
    operation = pl.concat_str("id", "name", separator=" ")
    async_thread = ASYNC_THREAD + pl.col("category").fill_null("events")
    stack = ["pid", "tid", "operation"]
    balance = pl.col("balance")
    # Ends without a begin push the balance under zero, and must not shift what follows.
    open_count = balance - balance.cum_min().over(stack).clip(upper_bound=0)
    events = (
        halves.sort("time_ns", maintain_order=True)
        .with_row_index("sequence")
        .with_columns(
            step=step,
            tid=pl.when(is_async).then(async_thread).otherwise("tid"),
            operation=pl.when(is_async).then(operation).otherwise(pl.lit("")),
        )
        .with_columns(balance=pl.col("step").cum_sum().over(stack))
        .with_columns(level=open_count + (pl.col("step") < 0))
        .with_columns(
            pl.col("step", "time_ns", "args").shift(-1).over(*stack, "level").name.prefix("next_")
        )
    )
    begins = events.filter(step=1)
    is_closed = pl.col("next_step") == -1
    if strays := events.height - begins.height - begins.filter(is_closed).height:
        warn(f"{counted(strays, 'end event')} without a begin left out.")
    return begins.select(
        *("pid", "tid", "category", "name"),
        pl.col("sequence").cast(pl.Int64),
        args=_merged(pl.col("args"), pl.when(is_closed).then("next_args")),
        start_ns="time_ns",
        dur_ns=pl.when(is_closed).then(pl.col("next_time_ns") - pl.col("time_ns")),
    )


def _merged(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """The members of two JSON objects as one."""
    members = (args.str.extract(r'(?s)^\{\s*(".*)\}$') for args in (first, second))
    return "{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}"
