"""Reads a capture's timeline, then adds what its side files know."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from npulens.errors import InputError, printable
from npulens.model.inferred_steps import with_inferred_steps
from npulens.model.notes import Warn
from npulens.model.profile import Profile
from npulens.readers.capture_files import CaptureFiles, part_number
from npulens.readers.communication import (
    read_timings,
    read_traffic,
    with_global_ranks,
    with_timings,
)
from npulens.readers.completeness import check_collectives, check_memory, check_memory_files
from npulens.readers.device_info import with_device_info
from npulens.readers.excerpts import Excerpt
from npulens.readers.execution_trace import read_tensor_uses
from npulens.readers.formats import reader_of
from npulens.readers.graph_replay import with_graph_replays
from npulens.readers.memory import read_allocations, read_records, with_memory
from npulens.readers.metadata import with_metadata
from npulens.readers.timelines import Reading, from_communication
from npulens.readers.unpacking import MAX_TEXT_BYTES


def read_capture(
    files: CaptureFiles, on_progress: Callable[[int], object], excerpt: Excerpt | None = None
) -> Profile:
    """`on_progress` is told of each further count of a trace's bytes, or a database's rows."""
    warnings = list(files.warnings)
    reading = Reading(files, on_progress, warnings.append, excerpt)
    for path in files.paths:
        if path.stat().st_size > MAX_TEXT_BYTES:
            limit = f"{MAX_TEXT_BYTES >> 30} GiB"
            raise InputError(f"{path} is over the limit of {limit}. Profile fewer steps.")
    for parts in (files.traces, files.kernel_tables):
        _check_no_part_is_missing(parts, reading.warn)
    try:
        read = reader_of(files.timelines[0]) if files.timelines else from_communication
        profile = read(reading)
    except InputError as error:
        others = [f"{path} can also be opened by itself." for path in files.timelines[1:]]
        raise InputError(" ".join([str(error), *warnings, *others])) from None
    profile = with_graph_replays(_with_side_files(profile, reading))
    profile = with_inferred_steps(profile, reading.warn)
    return replace(profile, warnings=list(dict.fromkeys(map(printable, warnings))))


def _with_side_files(profile: Profile, reading: Reading) -> Profile:
    files, warn, side_file = reading.files, reading.warn, reading.side_file
    records = side_file(files.memory_records, partial(read_records, warn=warn))
    allocations = side_file(files.allocations, partial(read_allocations, warn=warn))
    if records is not None and allocations is not None:
        check_memory(records, allocations, warn)
    profile = with_memory(profile, records, allocations)
    check_memory_files(profile, files, warn)
    if capture := side_file(files.device_info, partial(with_device_info, profile.capture)):
        profile = replace(profile, capture=capture)
    metadata = files.metadata or (None if files.traces else files.database)
    if capture := side_file(metadata, partial(with_metadata, profile.capture)):
        profile = replace(profile, capture=capture)
    timings = side_file(files.collective_timings, read_timings)
    if files.collective_timings and timings is not None:
        if reading.excerpt:
            timings = timings.join(profile.collectives, on="name", how="semi")
        check_collectives(profile, timings, files.collective_timings.name, warn)
        profile = with_timings(profile, timings)
    if (traffic := side_file(files.traffic, read_traffic)) is not None:
        profile = replace(profile, traffic=with_global_ranks(traffic, profile.capture.group_ranks))
    if (uses := side_file(files.execution_traces, partial(read_tensor_uses, profile))) is not None:
        profile = replace(profile, _tensor_uses=uses)
    return profile


def _check_no_part_is_missing(parts: Sequence[Path], warn: Warn) -> None:
    for expected, part in enumerate(parts):
        if part_number(part) not in (None, expected):
            warn(f"Slice {expected}, before {part.name}, is missing. Copy the whole export.")
            return
