"""Finds the capture, or the captures of a job, at whatever path the user gives."""

import os
import re
from contextlib import suppress
from pathlib import Path

from npulens.errors import InputError
from npulens.readers.capture_files import (
    COMMUNICATION_NAMES,
    DATABASE_NAMES,
    FRAMEWORK_OUTPUT,
    KERNEL_TABLE_NAMES,
    OUTPUT_FOLDERS,
    SIDE_FILE_NAMES,
    TRACE_NAMES,
    CaptureFiles,
    file_names,
    named,
    newest,
    root_of,
)
from npulens.readers.formats import format_of
from npulens.readers.side_files import files_around, unusable_entries, why_absent, with_problems
from npulens.readers.unpacking import head_of

_MAX_DEPTH = 3
_MOST_FILES_NAMED = 3
_MOST_FILES_OPENED = 200
_CAPTURE_FOLDER = re.compile(r"PROF_.*|.*_ascend_(?:pt|ms)")
_NO_CAPTURES = re.compile(r"\..*|__MACOSX|cluster_analysis_output|FRAMEWORK")
_ANY_TRACE = file_names(r"(?!\.|step_trace).*trace.*\.json")
_RANK_TRACE = file_names(r"(?!\.|step_trace|.*rank_?table).*(?:trace|rank|\d).*\.json")
_ANY_JSON = file_names(r"(?!\.).*\.json")
_TRACE_HEAD = re.compile(rb'"(?:traceEvents|schemaVersion|ph)"\s*:')


def locate(path: Path) -> CaptureFiles:
    if not path.exists():
        raise InputError(why_absent(path))
    if path.is_dir():
        return _in_folder(path.resolve())
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the profile to a file first.")
    path = path.parent.resolve() / path.name
    if not SIDE_FILE_NAMES.fullmatch(path.name):
        return files_around(path)
    root = root_of(path.parent)
    if timeline := _own_timeline(root):
        return files_around(timeline)
    raise InputError(
        f"{path} has no timeline, and {root} holds no trace, database or kernel table to show "
        "it with. Give the whole capture folder."
    )


def captures_below(folder: Path, depth: int = _MAX_DEPTH) -> list[Path]:
    """Every capture of a job, whose ranks may lie in a folder for each host."""
    is_capture = _CAPTURE_FOLDER.fullmatch(folder.name) or _own_timeline(folder)
    if (folder / FRAMEWORK_OUTPUT).is_dir() or (is_capture and len(_captures_in(folder)) < 2):
        return [folder]
    found = named(folder, DATABASE_NAMES) + _traces(folder, _RANK_TRACE)
    for child in sorted(folder.iterdir()):
        # A broken link, or a folder that cannot be listed, is kept so that reading it reports why.
        if not child.exists():
            names = (_CAPTURE_FOLDER, DATABASE_NAMES, _RANK_TRACE)
            found += [child] if any(each.fullmatch(child.name) for each in names) else []
        elif depth and child.is_dir() and not _NO_CAPTURES.fullmatch(child.name):
            is_open = os.access(child, os.R_OK | os.X_OK)
            found += captures_below(child, depth - 1) if is_open else [child]
    return found


def _in_folder(folder: Path) -> CaptureFiles:
    root = root_of(folder)
    problems = list(unusable_entries(root, *(root / name for name in OUTPUT_FOLDERS)))
    if timeline := _own_timeline(root):
        return with_problems(files_around(timeline), problems)
    captures = _captures_in(folder) or _renamed_traces(folder) or _captures_deeper(folder)
    # The raw data of a framework's capture has a PROF_* too, but that lacks the host's ops.
    is_raw = all(path.relative_to(folder).parts[0].startswith("PROF_") for path in captures)
    if is_raw and not problems:
        _check_is_parsed(folder)
    if len(captures) > 1:
        names = [str(path.relative_to(folder)) for path in captures[:_MOST_FILES_NAMED]]
        more = ", …" if captures[_MOST_FILES_NAMED:] else ""
        raise InputError(
            f"{folder} holds {len(captures)} captures ({', '.join(names)}{more}). "
            "Give one of them, or open them all with npulens.load_ranks."
        )
    if captures and not (is_raw and problems):
        return with_problems(locate(captures[0]), problems)
    nothing = (
        f"{folder} holds no trace_view.json, msprof_*.json, profiler database, kernel table or "
        "*.trace.json."
    )
    advice = "Give the folder of one capture, or the file itself."
    causes = problems or _refusals(folder) or [advice]
    raise InputError(" ".join([nothing, *causes]))


def _check_is_parsed(folder: Path) -> None:
    if not (folder / FRAMEWORK_OUTPUT).is_dir() and (
        (folder / "FRAMEWORK").is_dir()
        or (folder.name.endswith(("_ascend_pt", "_ascend_ms")) and any(folder.glob("PROF_*")))
    ):
        module = "mindspore" if folder.name.endswith("_ms") else "torch_npu"
        raise InputError(
            f"{folder} has not been parsed yet: it has no {FRAMEWORK_OUTPUT}. "
            f"Run {module}.profiler.profiler.analyse({str(folder)!r}) where CANN is installed."
        )
    is_wrapper = any(folder.glob("PROF_*"))
    if not is_wrapper and ((folder / "host").is_dir() or any(folder.glob("device_[0-9]*"))):
        raise InputError(
            f"{folder} has not been parsed yet. Run msprof --export=on --output={folder}, or "
            "the framework's analyse on the capture around it."
        )


def _captures_in(folder: Path) -> list[Path]:
    """The captures directly inside a folder that is none itself, such as the ranks of a job."""
    folders = [
        child
        for child in sorted(folder.iterdir())
        if child.is_dir()
        and (_CAPTURE_FOLDER.fullmatch(child.name) or os.access(child / FRAMEWORK_OUTPUT, os.F_OK))
    ]
    return folders or named(folder, DATABASE_NAMES) or _traces(folder, _ANY_TRACE)


def _renamed_traces(folder: Path) -> list[Path]:
    return list(filter(_starts_as_a_trace, _traces(folder, _ANY_JSON)[:_MOST_FILES_OPENED]))


def _captures_deeper(folder: Path, depth: int = _MAX_DEPTH) -> list[Path]:
    """Unpacking an archive often adds a folder, or the whole path that was packed."""
    found: list[Path] = []
    children = [child for child in _subfolders(folder) if not _NO_CAPTURES.fullmatch(child.name)]
    # A chain of single folders costs nothing to follow, however long.
    depth -= len(children) > 1
    for child in children if depth else ():
        if timeline := _own_timeline(child):
            found.append(timeline)
        else:
            found += _captures_in(child) or _captures_deeper(child, depth)
    return found


def _subfolders(folder: Path) -> list[Path]:
    """Links are not followed, as they may lead in a circle."""
    children = (child for child in sorted(folder.iterdir()) if not child.is_symlink())
    return [child for child in children if child.is_dir() and os.access(child, os.R_OK | os.X_OK)]


def _own_timeline(root: Path) -> Path | None:
    """The fullest timeline that a folder has. A `PROF_*` inside repeats it, so is not read."""
    folders = [*(root / name for name in OUTPUT_FOLDERS), root]
    for pattern in (TRACE_NAMES, DATABASE_NAMES, KERNEL_TABLE_NAMES):
        for folder in folders:
            found = named(folder, pattern)
            # Databases of different ranks, as opposed to exports of different times.
            if len({path.name.split(".")[0] for path in found if path.name[:7] == "ascend_"}) > 1:
                return None
            if found:
                return newest(found)
    # Failing those, the collectives alone make a timeline, unless they lie among other traces.
    tables = named(root / FRAMEWORK_OUTPUT, COMMUNICATION_NAMES)
    if not tables and not _traces(root, _RANK_TRACE):
        tables = named(root, COMMUNICATION_NAMES)
    return tables[-1] if tables else None


def _traces(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Without other tools' files, and without packed copies of a trace that is there too."""
    paths = named(folder, pattern)
    return [
        path
        for path in paths
        if not SIDE_FILE_NAMES.fullmatch(path.name)
        and path.with_suffix("") not in paths
        and not _is_bystander(path)
    ]


def _is_bystander(path: Path) -> bool:
    with suppress(OSError):
        return format_of(path).is_bystander
    return False


def _starts_as_a_trace(path: Path) -> bool:
    with suppress(OSError):
        return bool(_TRACE_HEAD.search(head_of(path, 1024)))
    return False


def _refusals(folder: Path) -> list[str]:
    """What a folder holds in place of a profile: one file of each format that is refused."""
    refusals: dict[str, str] = {}
    for path in sorted(folder.iterdir())[:_MOST_FILES_OPENED]:
        with suppress(OSError):
            if path.is_symlink() and not path.exists():
                refusals.setdefault("broken link", why_absent(path))
            elif path.is_file() and (found := format_of(path)).read is None:
                refusals.setdefault(found.name, found.refusal(path))
    return list(refusals.values())[:_MOST_FILES_NAMED]
