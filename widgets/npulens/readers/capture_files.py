"""The files of one capture, and the names that the profilers give them."""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path

from npulens.errors import InputError
from npulens.readers.database.sqlite import pending_writes

FRAMEWORK_OUTPUT = "ASCEND_PROFILER_OUTPUT"
OUTPUT_FOLDERS = (FRAMEWORK_OUTPUT, "mindstudio_profiler_output")
# What `record` leaves in a capture's folder, and its name for torch.profiler's trace.
RECORDING_NAME, RECORDED_TRACE = "recording_name.txt", "trace.json"
# Only gzip is read. The others are matched so that they are reported and not passed over.
_PACKED = r"(?:\.(?:gz|bz2|xz|zst|lz4|zip|7z))?"
_EXPORT_ID = r"(?:_slice_\d+|_\d+)+"


def file_names(pattern: str) -> re.Pattern[str]:
    """In any case, and packed or not."""
    return re.compile(f"(?:{pattern}){_PACKED}", re.IGNORECASE)


TRACE_NAMES = file_names(rf"(?:trace_view|msprof{_EXPORT_ID})\.json")
DATABASE_NAMES = file_names(r"(?:ascend_(?:pytorch|mindspore)_profiler|msprof)(?:_\d+)?\.db")
KERNEL_TABLE_NAMES = file_names(rf"(?:kernel_details|op_summary(?:{_EXPORT_ID})?)\.csv")
COMMUNICATION_NAMES = file_names(r"communication\.json|analysis\.db")
# The other files of an export, which have no timeline of their own.
SIDE_FILE_NAMES = file_names(
    r"(?:profiler_(?:info|metadata)|communication(?:_matrix|_analyzer)?|analysis|memory_record"
    r"|operator_(?:details|memory)|step_trace_time|(?:op|api)_statistic|task_time"
    r"|npu_module_mem|l2_cache)(?:_\d+)?\.(?:json|csv|db)|.*\.db-(?:wal|shm)"
)


@dataclass(frozen=True)
class CaptureFiles:
    """The timeline comes from the first of traces, database and kernel tables that is there."""

    name: str
    # An export that was too large for one file has several.
    traces: tuple[Path, ...] = ()
    database: Path | None = None
    kernel_tables: tuple[Path, ...] = ()
    settings: Path | None = None
    metadata: Path | None = None
    device_info: Path | None = None
    memory_records: Path | None = None
    allocations: Path | None = None
    collective_timings: Path | None = None
    traffic: Path | None = None
    kernel_counts: Path | None = None
    step_totals: Path | None = None
    # Any of these may be of the same run.
    execution_traces: tuple[Path, ...] = ()
    # About files that should be among these, but cannot be used.
    warnings: tuple[str, ...] = ()

    @property
    def timelines(self) -> list[Path]:
        """The files that could each give a timeline, the fullest first."""
        return list(filter(None, [*self.traces[:1], self.database, *self.kernel_tables[:1]]))

    @property
    def paths(self) -> list[Path]:
        """Every file that the result depends on."""
        values = [getattr(self, field.name) for field in fields(self)]
        single = [value for value in values if isinstance(value, Path)]
        pending = [side for path in single for side in pending_writes(path)]
        return [*self.traces, *self.kernel_tables, *self.execution_traces, *single, *pending]


def as_path(given: object, what: str) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in os.fsdecode(given):
        raise InputError(f"{what} is given by its path, not by {given!r:.80}.")
    # Unlike Path.expanduser, this leaves the name of an unknown user as it is.
    return Path(os.path.expanduser(given))  # noqa: PTH111


def named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in paths if pattern.fullmatch(path.name) and path.is_file())


def root_of(folder: Path) -> Path:
    """The capture's own folder, given that or the folder of its output."""
    return root_of(folder.parent) if folder.name in OUTPUT_FOLDERS else folder


def newest(paths: list[Path]) -> Path:
    """Exports are told apart by a timestamp in their names. A plain file beats a packed copy."""

    def preference(path: Path) -> tuple[str, bool, bool]:
        return _timestamp(path), path.suffix in (".json", ".csv", ".db"), path.suffix == ".gz"

    return max(paths, key=preference)


def _timestamp(path: Path) -> str:
    return max(re.findall(r"\d{14,}", path.name), default="")


def part_number(path: Path) -> int | None:
    match = re.search(r"^(?:msprof|op_summary).*_slice_(\d+)", path.name)
    return int(match[1]) if match else None


def parts_of(path: Path) -> tuple[Path, ...]:
    """All the slices of the export that a file belongs to, or the file alone."""
    if part_number(path) is None:
        return (path,)
    pattern = KERNEL_TABLE_NAMES if path.name.startswith("op_summary") else TRACE_NAMES
    slices = [other for other in named(path.parent, pattern) if part_number(other) is not None]
    unpacked = [part for part in slices if part == path or part.with_suffix("") not in slices]
    # Timestamps differ within an export, so a new one shows by a number that comes again.
    exports: list[dict[int | None, Path]] = [{}]
    for part in sorted(unpacked, key=lambda part: (_timestamp(part), part_number(part))):
        if part_number(part) in exports[-1]:
            exports.append({})
        exports[-1][part_number(part)] = part
    export = next((list(parts.values()) for parts in exports if path in parts.values()), [path])
    return tuple(sorted(export, key=lambda part: part_number(part) or 0))
