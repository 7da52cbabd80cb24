"""Reads a capture's timeline, then adds what its side files know."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from npulens.errors import InputError
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.readers.ascend import ascend_profile, is_ascend
from npulens.readers.communication import read_timings, read_traffic, with_timings
from npulens.readers.database.profile import database_profile, described_by
from npulens.readers.database.sqlite import open_database
from npulens.readers.device_info import with_device_info
from npulens.readers.device_only import device_only_profile
from npulens.readers.kernel_table import read_kernel_table
from npulens.readers.kineto import kineto_profile
from npulens.readers.locate import CaptureFiles, part_number
from npulens.readers.memory import read_allocations, read_records, with_memory
from npulens.readers.metadata import with_metadata
from npulens.readers.settings import read_settings
from npulens.readers.trace_events import MAX_TEXT_BYTES, read_trace

Source = TypeVar("Source")
Content = TypeVar("Content")


def read_capture(files: CaptureFiles, on_progress: Callable[[int], object]) -> Profile:
    """`on_progress` is told of each further count of a trace's bytes, or a database's rows."""
    warnings: list[str] = []
    warn = warnings.append
    for path in files.paths:
        if path.stat().st_size > MAX_TEXT_BYTES:
            limit = f"{MAX_TEXT_BYTES >> 30} GiB"
            raise InputError(f"{path} is over the limit of {limit}. Profile fewer steps.")
    for parts in (files.traces, files.kernel_tables):
        _check_complete(parts, warn)
    try:
        profile = _timeline(files, on_progress, warn)
    except InputError as error:
        raise InputError(" ".join([str(error), *warnings, *_other_timelines(files)])) from None
    profile = _with_side_files(profile, files, warn)
    return replace(profile, warnings=list(dict.fromkeys(warnings)))


def _timeline(files: CaptureFiles, on_progress: Callable[[int], object], warn: Warn) -> Profile:
    settings = _side_file(files.settings, lambda path: read_settings(path, files.name), warn)
    capture = replace(settings or Capture(files.name), is_ascend=True)
    if not files.traces:
        if files.database:
            return database_profile(files.database, capture, on_progress, warn)
        return device_only_profile(read_kernel_table(files.kernel_tables, warn), capture)

    trace = read_trace(files.traces, on_progress, warn)
    if not is_ascend(trace):
        return kineto_profile(trace, files.name, warn)
    table = _side_file(files.kernel_tables, lambda parts: read_kernel_table(parts, warn), warn)
    profile = ascend_profile(trace, capture, table, warn)

    def describe(path: Path) -> Capture:
        with open_database(path) as database:
            return described_by(database, capture, profile.tracks["device"])

    return replace(profile, capture=_side_file(files.database, describe, warn) or capture)


def _other_timelines(files: CaptureFiles) -> list[str]:
    timelines = filter(None, [*files.traces[:1], files.database, *files.kernel_tables[:1]])
    return [f"{path} can also be opened by itself." for path in list(timelines)[1:]]


def _with_side_files(profile: Profile, files: CaptureFiles, warn: Warn) -> Profile:
    profile = with_memory(
        profile,
        _side_file(files.memory_records, lambda path: read_records(path, warn), warn),
        _side_file(files.allocations, lambda path: read_allocations(path, warn), warn),
    )
    if capture := _side_file(files.device_info, partial(with_device_info, profile.capture), warn):
        profile = replace(profile, capture=capture)
    metadata = files.metadata or (None if files.traces else files.database)
    if capture := _side_file(metadata, partial(with_metadata, profile.capture), warn):
        profile = replace(profile, capture=capture)
    if (timings := _side_file(files.collective_timings, read_timings, warn)) is not None:
        profile = with_timings(profile, timings)
    if (traffic := _side_file(files.traffic, read_traffic, warn)) is not None:
        profile = replace(profile, traffic=traffic)
    return profile


def _side_file(
    source: Source | None, read: Callable[[Source], Content], warn: Warn
) -> Content | None:
    try:
        return read(source) if source else None
    except InputError as error:
        warn(f"{error} The profile is shown without it.")
    except OSError as error:
        warn(f"{error.filename} cannot be read: {error.strerror}. The profile is shown without it.")
    return None


def _check_complete(parts: Sequence[Path], warn: Warn) -> None:
    for expected, part in enumerate(parts):
        if part_number(part) not in (None, expected):
            warn(f"Slice {expected}, before {part.name}, is missing. Copy the whole export.")
            return
