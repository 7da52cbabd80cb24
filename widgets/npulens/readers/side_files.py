"""Gathers the files that an export has beside its timeline."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from npulens.errors import InputError, printable
from npulens.readers.capture_files import (
    COMMUNICATION_NAMES,
    DATABASE_NAMES,
    KERNEL_TABLE_NAMES,
    OUTPUT_FOLDERS,
    RECORDED_TRACE,
    RECORDING_NAME,
    TRACE_NAMES,
    CaptureFiles,
    file_names,
    named,
    newest,
    parts_of,
    root_of,
)
from npulens.readers.formats import DATABASE, EXECUTION_TRACE, KERNEL_TABLE, format_of

_SETTINGS = file_names(r"profiler_info.*\.json")
_METADATA = file_names(r"profiler_metadata\.json")
_DEVICE_INFO = file_names(r"info\.json(?:\.\d+)?")
_RECORDS = file_names(r"memory_record\.csv")
_ALLOCATIONS = file_names(r"operator_memory\.csv")
_TIMINGS = file_names(r"communication\.json")
_TRAFFIC = file_names(r"communication_matrix\.json")
_ANALYSIS = file_names(r"(?:analysis|communication_analyzer)\.db")
_KERNEL_COUNTS = file_names(r"op_statistic\.csv")
_STEP_TOTALS = file_names(r"step_trace_time\.csv")
_EXECUTION_TRACES = file_names(r"(?!\.).*\.(?:json|et)")
_MOST_FILES_OPENED = 200
_EVERY_NAME_READ = (
    *(TRACE_NAMES, DATABASE_NAMES, KERNEL_TABLE_NAMES),
    *(_SETTINGS, _METADATA, _RECORDS, _ALLOCATIONS, _TIMINGS, _TRAFFIC, _ANALYSIS),
    re.compile("|".join(OUTPUT_FOLDERS)),
)


def files_around(path: Path) -> CaptureFiles:
    """A file with a timeline, and the files of its export if it still has the profiler's name."""
    name, found = printable(path.name), format_of(path)
    if COMMUNICATION_NAMES.fullmatch(path.name):
        files, own_names = CaptureFiles(name), COMMUNICATION_NAMES
    elif found is DATABASE:
        files, own_names = CaptureFiles(name, database=path), DATABASE_NAMES
    elif found is KERNEL_TABLE:
        files, own_names = CaptureFiles(name, kernel_tables=parts_of(path)), KERNEL_TABLE_NAMES
    elif found.read:
        beside = _execution_traces(path)
        files = CaptureFiles(name, traces=parts_of(path), execution_traces=beside)
        own_names = TRACE_NAMES
    else:
        raise InputError(found.refusal(path))
    if own_names.fullmatch(path.name):
        return _named_as_recorded(_with_side_files(files, path.parent), root_of(path.parent))
    return _named_as_recorded(files, path.parent) if path.name == RECORDED_TRACE else files


def _named_as_recorded(files: CaptureFiles, root: Path) -> CaptureFiles:
    file = root / RECORDING_NAME
    name = file.read_text("utf-8-sig", "replace").strip() if file.is_file() else ""
    return replace(files, name=printable(name) or files.name)


def _execution_traces(trace: Path) -> tuple[Path, ...]:
    """Users name these files themselves, so the content tells. The closest names come first."""
    paths, found = [], []
    for folder in dict.fromkeys([trace.parent, root_of(trace.parent)]):
        with suppress(OSError):
            paths += named(folder, _EXECUTION_TRACES)
    paths.sort(key=lambda path: -SequenceMatcher(None, path.name, trace.name).ratio())
    for path in paths[:_MOST_FILES_OPENED]:
        with suppress(OSError):
            found += [path] if format_of(path) is EXECUTION_TRACE else []
    return tuple(found)


def _with_side_files(files: CaptureFiles, folder: Path) -> CaptureFiles:
    root = root_of(folder)
    problems = list(unusable_entries(root, folder))

    def usable(paths: list[Path]) -> Path | None:
        if not paths:
            return None
        path = newest(paths)
        # The reader reports a file that cannot be opened.
        with suppress(OSError):
            if (found := format_of(path)).read is None:
                problems.append(found.refusal(path))
                return None
        return path

    def beside(*patterns: re.Pattern[str]) -> Path | None:
        return next(filter(None, (usable(named(folder, each)) for each in patterns)), None)

    if files.traces:
        table = beside(KERNEL_TABLE_NAMES)
        files = replace(
            files,
            kernel_tables=parts_of(table) if table else (),
            database=usable(named(folder, DATABASE_NAMES) or named(root, DATABASE_NAMES)),
        )
    if files.traces or files.kernel_tables:
        files = replace(files, memory_records=beside(_RECORDS), allocations=beside(_ALLOCATIONS))
    if files.kernel_tables and not files.traces:
        files = replace(files, kernel_counts=beside(_KERNEL_COUNTS))
    if not files.timelines:
        files = replace(files, step_totals=beside(_STEP_TOTALS))
    files = replace(
        files,
        name=printable(root.name),
        settings=usable(named(root, _SETTINGS)[::-1]),
        metadata=usable(named(root, _METADATA)),
        device_info=usable(_device_infos(root)),
        collective_timings=beside(_TIMINGS, _ANALYSIS),
        traffic=beside(_TRAFFIC, _ANALYSIS),
    )
    return with_problems(files, problems)


def with_problems(files: CaptureFiles, problems: list[str]) -> CaptureFiles:
    warnings = (f"{problem} The profile is shown without it." for problem in problems)
    return replace(files, warnings=tuple(dict.fromkeys([*files.warnings, *warnings])))


def unusable_entries(*folders: Path) -> Iterator[str]:
    """Entries that have the name of a profiler's file, but nothing to read behind them."""
    for folder in dict.fromkeys(filter(Path.is_dir, folders)):
        for path in sorted(folder.iterdir()):
            if any(names.fullmatch(path.name) for names in _EVERY_NAME_READ):
                if not path.exists():
                    yield why_absent(path)
                elif not path.is_file() and path.name not in OUTPUT_FOLDERS:
                    yield f"{path} is not a regular file."


def why_absent(path: Path) -> str:
    if path.is_symlink():
        return f"{path} is a broken link: {path.readlink()} does not exist. Copy the file itself."
    return f"{path} does not exist. Check the path; it is read from {Path.cwd()}."


def _device_infos(root: Path) -> list[Path]:
    """That of any one device will do, since a host's are alike."""
    # Unlike a listing, a glob passes over folders that only the profiler's user may read.
    paths = [*root.glob("device_*/info.json*"), *root.glob("PROF_*/device_*/info.json*")]
    return sorted(path for path in paths if _DEVICE_INFO.fullmatch(path.name) and path.is_file())
