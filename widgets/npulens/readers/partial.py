"""Profiles of a part of a large trace: some steps, or its start."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.arguments import int_arg
from npulens.model.lookup import layout_of, slices_on
from npulens.model.profile import Profile
from npulens.model.tables import DEVICE_KINDS
from npulens.model.work_steps import device_slice_steps, device_work
from npulens.readers.capture import read_capture
from npulens.readers.capture_files import CaptureFiles
from npulens.readers.excerpts import Excerpt, around_steps, opening
from npulens.readers.formats import TRACE, format_of
from npulens.readers.unpacking import is_gzip

# Below these sizes, the whole trace is about as quick to read.
SMALLEST_FOR_STEPS_BYTES = 32 << 20
SMALLEST_FOR_OPENING_BYTES = 200 << 20
_USUAL_GZIP_RATIO = 15
_OPENING_MEGABYTES = 6
_LAUNCH = r"Launch\w*Kernel|GraphLaunch|Memcpy|Memset"


def read_steps(files: CaptureFiles, steps: set[int]) -> Profile | None:
    """A profile that holds these steps just as the whole one does, or None if that is in doubt."""
    if not (trace := _only_trace(files)):
        return None
    if (
        trace.stat().st_size * (_USUAL_GZIP_RATIO if _is_packed(trace) else 1)
        < SMALLEST_FOR_STEPS_BYTES
    ):
        return None
    # Only a reading of the whole trace can say how much is damaged, and where.
    with suppress(InputError, MemoryError):
        if excerpt := around_steps(trace, steps):
            profile = read_capture(files, lambda _: None, excerpt)
            if not profile.warnings and _has_all_of(steps, profile, files, excerpt):
                return profile
    return None


def read_opening(files: CaptureFiles) -> Profile | None:
    """The start of a large trace, or None if it cannot be had much sooner than the whole."""
    trace = _only_trace(files)
    if not trace or trace.stat().st_size < SMALLEST_FOR_OPENING_BYTES or _is_packed(trace):
        return None
    with suppress(InputError, MemoryError):
        if excerpt := opening(trace, _OPENING_MEGABYTES):
            return read_capture(
                CaptureFiles(files.name, traces=files.traces), lambda _: None, excerpt
            )
    return None


def _only_trace(files: CaptureFiles) -> Path | None:
    is_one = len(files.traces) == 1 and format_of(files.traces[0]) is TRACE
    return files.traces[0] if is_one else None


def _is_packed(trace: Path) -> bool:
    with trace.open("rb") as file:
        return is_gzip(file)


def _has_all_of(steps: set[int], profile: Profile, files: CaptureFiles, excerpt: Excerpt) -> bool:
    """Whether the device has moved on to later steps by the end, and their memory is freed."""
    chosen = profile.steps.filter(pl.col("step").is_in(steps))
    if set(chosen["step"]) != steps or profile.steps["is_inferred"].any():
        return False
    # Without launches, there is no telling how far the device is behind.
    has_device = profile.tracks["kind"].is_in(["runtime", *DEVICE_KINDS]).any()
    work = device_work(profile)
    if has_device and not work["launcher"].count() + work["launch_call"].count():
        return False
    start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("dur_ns")
    first_ns, last_ns = chosen.select(start.min(), end.max().alias("end")).row(0)
    cut_ns = excerpt.end_us * 1000 - layout_of(profile).origin_ns
    tasks = device_slice_steps(profile)
    unfinished = tasks.with_columns(profile.slices.select(end=end)[tasks["slice"]]).filter(
        pl.col("end") > cut_ns - (cut_ns - last_ns) // 4,
        ~(pl.col("step") > max(steps)).fill_null(False),
    )
    # A table beside the trace is read whole, so its releases are all there.
    held = profile.allocations.filter(
        start.is_between(first_ns, last_ns), pl.col("end_ns").is_null()
    )
    return (
        unfinished.is_empty()
        and (held.is_empty() or bool(files.allocations))
        and not _lacks_a_task(profile, first_ns, last_ns)
    )


def _lacks_a_task(profile: Profile, first_ns: int, last_ns: int) -> bool:
    """Whether a launch has no task of its correlation id. Flows are checked in reading."""
    number = int_arg("correlation").alias("number")
    calls = slices_on(profile, pl.col("kind") == "runtime").filter(
        pl.col("start_ns").is_between(first_ns, last_ns), pl.col("name").str.contains(_LAUNCH)
    )
    tasks = slices_on(profile, pl.col("kind") == "device_stream").select(number)
    return calls.select(number).drop_nulls().join(tasks, on="number", how="anti").height > 0
