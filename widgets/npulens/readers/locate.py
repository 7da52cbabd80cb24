"""Finds the files of one capture from whatever path the user gives."""

import os
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path

from npulens.errors import InputError
from npulens.readers.database.sqlite import SQLITE_MAGIC, pending_writes

_FRAMEWORK_OUTPUT = "ASCEND_PROFILER_OUTPUT"
_MSPROF_OUTPUT = "mindstudio_profiler_output"
_CAPTURE_FOLDER = re.compile(r"PROF_.*|.*_ascend_(?:pt|ms)")

_EXPORT_ID = r"(?:_slice_\d+|_\d+)+"
_ASCEND_TRACE = re.compile(rf"(?:trace_view|msprof{_EXPORT_ID})\.json(?:\.gz)?")
_DATABASE = re.compile(r"(?:ascend_(?:pytorch|mindspore)_profiler|msprof)(?:_\d+)?\.db")
_KERNEL_TABLE = re.compile(rf"(?:kernel_details|op_summary(?:{_EXPORT_ID})?)\.csv")
# A workbook is refused by the reader of tables, which says how to save it.
_SAVED_TABLE = re.compile(r"(?i).*\.(?:[ct]sv|xlsx?|ods)|(?:kernel_details|op_summary).*\.txt")
_ANY_TRACE = re.compile(r"(?!step_trace).*trace.*\.json(?:\.gz)?")
_RANK_TRACE = re.compile(r"(?!\.|step_trace|.*rank_?table).*(?:trace|rank|\d).*\.json(?:\.gz)?")
_NO_CAPTURES = re.compile(r"\..*|__MACOSX|cluster_analysis_output")
_DEVICE_INFO = re.compile(r"info\.json(?:\.\d+)?")
_ANALYSIS_DATABASES = ("analysis.db", "communication_analyzer.db")
# The other files of an export, which have no timeline of their own.
_SIDE_FILE = re.compile(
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

    @property
    def paths(self) -> list[Path]:
        """Every file that the result depends on."""
        values = [getattr(self, field.name) for field in fields(self)]
        single = [value for value in values if isinstance(value, Path)]
        pending = [side for path in single for side in pending_writes(path)]
        return [*self.traces, *self.kernel_tables, *single, *pending]


def locate(path: Path) -> CaptureFiles:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path; it is read from {Path.cwd()}.")
    if path.is_dir():
        return _in_folder(path.resolve())
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the profile to a file first.")
    path = path.parent.resolve() / path.name
    if _SIDE_FILE.fullmatch(path.name):
        root = _root_of(path.parent)
        if files := _own_capture(root):
            return files
        raise InputError(
            f"{path} has no timeline, and {root} holds no trace, database or kernel table to show "
            "it with. Give the whole capture folder."
        )
    return _around(path)


def captures_in(folder: Path) -> list[Path]:
    """The captures directly inside a folder that is none itself, such as the ranks of a job."""
    children = sorted(folder.iterdir())
    folders = [
        child
        for child in children
        if child.is_dir()
        and (_CAPTURE_FOLDER.fullmatch(child.name) or (child / _FRAMEWORK_OUTPUT).is_dir())
    ]
    return folders or _named(folder, _DATABASE) or _named(folder, _ANY_TRACE)


def captures_below(folder: Path, depth: int = 3) -> list[Path]:
    """Every capture of a job, whose ranks may lie in a folder for each host."""
    is_capture = _CAPTURE_FOLDER.fullmatch(folder.name) or _own_capture(folder)
    if (folder / _FRAMEWORK_OUTPUT).is_dir() or (is_capture and len(captures_in(folder)) < 2):
        return [folder]
    traces = [path for path in _named(folder, _RANK_TRACE) if not _SIDE_FILE.fullmatch(path.name)]
    found = _named(folder, _DATABASE) + traces
    for child in sorted(folder.iterdir()) if depth else ():
        if child.is_dir() and not _NO_CAPTURES.fullmatch(child.name):
            # One that cannot be listed is kept, so that reading it reports why.
            found += (
                captures_below(child, depth - 1) if os.access(child, os.R_OK | os.X_OK) else [child]
            )
    return found


def _in_folder(folder: Path) -> CaptureFiles:
    if files := _own_capture(_root_of(folder)):
        return files
    if not (folder / _FRAMEWORK_OUTPUT).is_dir() and (
        (folder / "FRAMEWORK").is_dir() or folder.name.endswith(("_ascend_pt", "_ascend_ms"))
    ):
        module = "mindspore" if folder.name.endswith("_ms") else "torch_npu"
        raise InputError(
            f"{folder} has not been parsed yet: it has no {_FRAMEWORK_OUTPUT}. "
            f"Run {module}.profiler.profiler.analyse({str(folder)!r}) where CANN is installed."
        )
    if (folder / "host").is_dir() or any(folder.glob("device_[0-9]*")):
        raise InputError(
            f"{folder} has not been parsed yet. Run msprof --export=on --output={folder}, or "
            "the framework's analyse on the capture around it."
        )
    captures = captures_in(folder)
    if len(captures) > 1:
        names = ", ".join(path.name for path in captures[:3]) + (", …" if captures[3:] else "")
        raise InputError(
            f"{folder} holds {len(captures)} captures ({names}). "
            "Give one of them, or open them all with npulens.load_ranks."
        )
    if captures:
        return locate(captures[0])
    raise InputError(
        f"{folder} holds no trace_view.json, msprof_*.json, profiler database, kernel table or "
        "*.trace.json. Give the folder of one capture, or the file itself."
    )


def _own_capture(root: Path) -> CaptureFiles | None:
    """The fullest timeline that a folder has. A `PROF_*` inside repeats it, so is not read."""
    folders = [root / _FRAMEWORK_OUTPUT, root / _MSPROF_OUTPUT, root]
    for pattern in (_ASCEND_TRACE, _DATABASE, _KERNEL_TABLE):
        for folder in folders:
            found = _named(folder, pattern)
            # Databases of different ranks, as opposed to exports of different times.
            if sum(path.name.startswith("ascend_") for path in found) > 1:
                return None
            if found:
                return _around(_newest(found))
    return None


def _around(path: Path) -> CaptureFiles:
    """A file with a timeline, and the files of its export if it still has the profiler's name."""
    folder, root = path.parent, _root_of(path.parent)
    with path.open("rb") as file:
        is_database = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC or path.suffix == ".db"
    if is_database:
        files, pattern = CaptureFiles(path.name, database=path), _DATABASE
    elif _SAVED_TABLE.fullmatch(path.name):
        files, pattern = CaptureFiles(path.name, kernel_tables=_parts(path)), _KERNEL_TABLE
    else:
        files, pattern = CaptureFiles(path.name, traces=_parts(path)), _ASCEND_TRACE
    if not pattern.fullmatch(path.name):
        return files

    def beside(*names: str) -> Path | None:
        return next((folder / name for name in names if (folder / name).is_file()), None)

    if files.traces:
        tables = _named(folder, _KERNEL_TABLE)
        databases = _named(folder, _DATABASE) or _named(root, _DATABASE)
        files = replace(
            files,
            kernel_tables=_parts(_newest(tables)) if tables else (),
            database=_newest(databases) if databases else None,
        )
    return replace(
        files,
        name=root.name,
        settings=max(root.glob("profiler_info*.json"), default=None),
        metadata=max(root.glob("profiler_metadata.json"), default=None),
        device_info=_device_info(root),
        memory_records=None if is_database else beside("memory_record.csv"),
        allocations=None if is_database else beside("operator_memory.csv"),
        collective_timings=beside("communication.json", *_ANALYSIS_DATABASES),
        traffic=beside("communication_matrix.json", *_ANALYSIS_DATABASES),
    )


def _device_info(root: Path) -> Path | None:
    """That of any one device, since a host's are alike."""
    # Unlike a listing, a glob passes over folders that only the profiler's user may read.
    paths = [*root.glob("device_*/info.json*"), *root.glob("PROF_*/device_*/info.json*")]
    named = (path for path in paths if _DEVICE_INFO.fullmatch(path.name))
    return min(filter(Path.is_file, named), default=None)


def _root_of(folder: Path) -> Path:
    return folder.parent if folder.name in (_FRAMEWORK_OUTPUT, _MSPROF_OUTPUT) else folder


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in paths if pattern.fullmatch(path.name) and path.is_file())


def _newest(paths: list[Path]) -> Path:
    """Exports are told apart by a timestamp in their names. A plain file beats its gzip."""
    return max(paths, key=lambda path: (_timestamp(path), path.suffix != ".gz"))


def _timestamp(path: Path) -> str:
    return max(re.findall(r"\d{14,}", path.name), default="")


def part_number(path: Path) -> int | None:
    match = re.search(r"^(?:msprof|op_summary).*_slice_(\d+)", path.name)
    return int(match[1]) if match else None


def _parts(path: Path) -> tuple[Path, ...]:
    """All the slices of the export that a file belongs to, or the file alone."""
    if part_number(path) is None:
        return (path,)
    pattern = _KERNEL_TABLE if path.suffix == ".csv" else _ASCEND_TRACE
    slices = [other for other in _named(path.parent, pattern) if part_number(other) is not None]
    # Timestamps differ within an export, so a new one shows by a number that comes again.
    exports: list[dict[int | None, Path]] = [{}]
    for part in sorted(slices, key=lambda part: (_timestamp(part), part_number(part))):
        if part_number(part) in exports[-1]:
            exports.append({})
        exports[-1][part_number(part)] = part
    export = next((list(parts.values()) for parts in exports if path in parts.values()), [path])
    return tuple(sorted(export, key=lambda part: part_number(part) or 0))
