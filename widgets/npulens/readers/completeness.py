"""Holds the files of an export against each other.

A table that was filtered, or cut at the end of a row, is well formed. Only another file that
records the same things can show that rows are gone.
"""

import polars as pl

from npulens.model.notes import Warn, counted
from npulens.model.profile import Profile
from npulens.readers.capture_files import FRAMEWORK_OUTPUT, CaptureFiles
from npulens.readers.rounded_times import FLOAT_ROUNDING_NS, resolution_ns

_DETAILED_LEVELS = ("Level1", "Level2")
_RESTORE = "It may be filtered or cut off. Use the profiler's own file."


def check_kernel_rows(
    profile: Profile, table: pl.DataFrame | None, files: CaptureFiles, warn: Warn
) -> None:
    """Every kernel of a trace has a row in the kernel table."""
    # The table lists a task that runs a collective under another name or start, if at all.
    kernels = profile.kernels.filter(~pl.col("name").str.contains("^hcom_|Ai(?:v|cpu)Kernel"))
    loss = "no shapes, types or metrics, and advice that needs those is missing"
    if table is None:
        if kernels.height and _is_absent("kernel_details", files.kernel_tables, profile, files):
            warn(f"{files.traces[0].parent} has no kernel_details.csv, so its kernels have {loss}.")
        return
    name = files.kernel_tables[0].name
    starts = kernels.select("name", time_ns=pl.col("start_ns") + profile.origin_ns)
    rows = table.select("name", time_ns="start_ns")
    if unlisted := _without_partner(starts, rows, FLOAT_ROUNDING_NS, by="name").height:
        warn(
            f"{name} has no row for {unlisted:,} of the trace's {counted(kernels.height, 'kernel')}"
            f". They have {loss}. {_RESTORE}"
        )
    if profile.capture.level in _DETAILED_LEVELS and "input_shapes" not in table.columns:
        warn(f"{name} has no column 'Input Shapes', so advice that needs shapes is missing.")


def check_kernel_counts(
    table: pl.DataFrame, counted_kernels: int | None, files: CaptureFiles, warn: Warn
) -> None:
    """A kernel table has at least the rows that `op_statistic.csv` counts."""
    if counted_kernels is not None and table.height < counted_kernels:
        warn(
            f"{files.kernel_tables[0].name} has {counted(table.height, 'row')}, but "
            f"op_statistic.csv counts {counted_kernels:,} kernels, so kernels are missing and the "
            f"device looks idle in their place. {_RESTORE}"
        )


def check_memory_files(profile: Profile, files: CaptureFiles, warn: Warn) -> None:
    """The profiler writes both tables of memory, or neither."""
    if files.allocations and _is_absent("memory_record", files.memory_records, profile, files):
        warn("memory_record.csv is missing, so there is no chart of memory use.")
    has_totals = files.memory_records and (profile.counters["series"] == "allocated").any()
    if has_totals and _is_absent("operator_memory", files.allocations, profile, files):
        warn("operator_memory.csv is missing, so no allocations are listed.")


def _is_absent(name: str, found: object, profile: Profile, files: CaptureFiles) -> bool:
    """From what is otherwise a whole export, and with no warning about it yet."""
    is_export = files.timelines[0].parent.name == FRAMEWORK_OUTPUT and profile.capture.level
    return bool(is_export and not found and not any(name in each for each in files.warnings))


def check_memory(records: pl.DataFrame, allocations: pl.DataFrame, warn: Warn) -> None:
    """Every allocation and release has a record, and every rise in the records an allocation."""
    records = records.filter(pl.col("component") != "APP")
    starts = allocations.select("device", time_ns="start_ns")
    changes = pl.concat([starts, allocations.select("device", time_ns="end_ns")]).drop_nulls()
    tolerance_ns = max(resolution_ns(records["time_ns"]), resolution_ns(changes["time_ns"]))
    tolerance_ns = max(tolerance_ns, FLOAT_ROUNDING_NS)

    # The chart draws the sum, which has a row for each row of its parts.
    parts = records.filter(pl.col("component").is_in(["PTA", "GE"]))
    sums = records.filter(component="PTA+GE")
    unrecorded = _without_partner(changes, records, tolerance_ns).height
    if not unrecorded and sums.height:
        unrecorded = _without_partner(parts, sums, tolerance_ns).height
    if unrecorded:
        warn(
            f"memory_record.csv lacks at least {counted(unrecorded, 'change')} in memory use, so "
            f"the memory chart and its peak may be wrong. {_RESTORE}"
        )

    is_rise = pl.col("allocated").diff().over("device") > 0
    if unrecorded:
        # Across rows that are gone, the total may rise with no allocation at that very time.
        is_rise &= pl.col("time_ns").shift().over("device") > (starts["time_ns"].max() or 0)
    rises = parts.filter(component="PTA").filter(is_rise)
    # GE gives the total before a release, so its rises do not tell allocations from releases.
    unlisted = _without_partner(rises, starts, tolerance_ns).height
    unlisted += _without_partner(parts.filter(component="GE"), changes, tolerance_ns).height
    if unlisted:
        warn(
            f"operator_memory.csv lacks {counted(unlisted, 'change')} in memory use that "
            f"memory_record.csv shows, so the list of allocations is incomplete. {_RESTORE}"
        )


def check_collectives(profile: Profile, timings: pl.DataFrame, name: str, warn: Warn) -> None:
    """The timeline and the table of timings hold the same HCCL operations."""
    # Level0 times no collective.
    if timings.is_empty() and profile.capture.level not in _DETAILED_LEVELS:
        return
    is_hccl = pl.col("name").str.starts_with("hcom_")
    shown, listed = (frame.filter(is_hccl) for frame in (profile.collectives, timings))
    if unlisted := shown.join(listed, on="name", how="anti").height:
        warn(
            f"{name} has no entry for {unlisted:,} of {counted(shown.height, 'collective')}, so "
            "their wait and transit times are unknown."
        )
    if absent := listed.join(shown, on="name", how="anti").height:
        warn(
            f"{name} lists {counted(absent, 'collective')} that the timeline lacks. The timeline's "
            "file may be filtered, cut off or from another export."
        )


def _without_partner(
    rows: pl.DataFrame, others: pl.DataFrame, tolerance_ns: int, by: str = "device"
) -> pl.DataFrame:
    """The rows that have no row in `others` at their `time_ns`."""
    return (
        rows.drop_nulls("time_ns")
        .sort("time_ns")
        .join_asof(
            others.select(by, "time_ns", has_partner=True).drop_nulls().sort("time_ns"),
            on="time_ns",
            by=by,
            strategy="nearest",
            tolerance=tolerance_ns,
            check_sortedness=False,
        )
        .filter(pl.col("has_partner").is_null())
    )
