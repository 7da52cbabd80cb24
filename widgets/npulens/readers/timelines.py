"""The reader of each format that has a timeline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from npulens.errors import InputError
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.readers.ascend import ascend_profile, is_ascend
from npulens.readers.capture_files import CaptureFiles
from npulens.readers.communication_only import communication_only_profile, read_step_totals
from npulens.readers.completeness import check_kernel_counts, check_kernel_rows
from npulens.readers.database.profile import database_profile, described_by
from npulens.readers.database.sqlite import open_database
from npulens.readers.device_only import device_only_profile
from npulens.readers.excerpts import Excerpt
from npulens.readers.kernel_table import read_kernel_count, read_kernel_table
from npulens.readers.kineto import kineto_profile
from npulens.readers.rounded_times import with_exact_starts
from npulens.readers.settings import read_settings
from npulens.readers.trace_events import read_trace

Source = TypeVar("Source")
Content = TypeVar("Content")


@dataclass(frozen=True)
class Reading:
    """One load: its files, and whom to tell how it goes."""

    files: CaptureFiles
    # Told of each further count of a trace's bytes, or a database's rows.
    on_progress: Callable[[int], object]
    warn: Warn
    # The only part of a trace to read.
    excerpt: Excerpt | None = None

    def side_file(self, source: Source | None, read: Callable[[Source], Content]) -> Content | None:
        """A side file that cannot be read costs only what it would add."""
        try:
            return read(source) if source else None
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = f"{error.filename} cannot be read: {error.strerror}."
        self.warn(f"{cause} The profile is shown without it.")
        return None


def from_trace(reading: Reading) -> Profile:
    files, warn = reading.files, reading.warn
    trace = read_trace(files.traces, reading.on_progress, warn, reading.excerpt)
    if not is_ascend(trace):
        return kineto_profile(trace, files.name, warn)
    capture = _ascend_capture(reading)
    table = reading.side_file(files.kernel_tables, lambda parts: read_kernel_table(parts, warn))
    if table is not None:
        if reading.excerpt:
            table = table.filter(reading.excerpt.holds(pl.col("start_ns")))
        table = with_exact_starts(table, trace.events.spans, files.kernel_tables[0], warn)
    profile = ascend_profile(trace, capture, table, warn)
    check_kernel_rows(profile, table, files, warn)

    def describe(path: Path) -> Capture:
        with open_database(path) as database:
            return described_by(database, capture, profile.tracks["device"])

    return replace(profile, capture=reading.side_file(files.database, describe) or capture)


def from_database(reading: Reading) -> Profile:
    path = reading.files.timelines[0]
    return database_profile(path, _ascend_capture(reading), reading.on_progress, reading.warn)


def from_kernel_table(reading: Reading) -> Profile:
    files, warn = reading.files, reading.warn
    table = read_kernel_table(files.kernel_tables, warn)
    profile = device_only_profile(table, _ascend_capture(reading))
    counted = reading.side_file(files.kernel_counts, lambda path: read_kernel_count(path, warn))
    check_kernel_counts(table, counted, files, warn)
    return profile


def from_communication(reading: Reading) -> Profile:
    files, warn = reading.files, reading.warn
    if files.collective_timings is None:
        raise InputError(f"{files.name} holds no trace, database or kernel table.")
    totals = reading.side_file(files.step_totals, lambda path: read_step_totals(path, warn))
    capture = _ascend_capture(reading)
    return communication_only_profile(files.collective_timings, totals, capture, warn)


def _ascend_capture(reading: Reading) -> Capture:
    name = reading.files.name
    settings = reading.side_file(reading.files.settings, lambda path: read_settings(path, name))
    return replace(settings or Capture(name), is_ascend=True)
