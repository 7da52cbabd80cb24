"""Finds the files of one capture from whatever path the user gives."""

from dataclasses import dataclass
from pathlib import Path

from npulens.errors import InputError

_OUTPUT_FOLDERS = ("ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output")
# In order of preference. A PROF_* folder inside a capture repeats the capture's device data.
_TRACE_PATTERNS = (
    "trace_view.json*",
    "ASCEND_PROFILER_OUTPUT/trace_view.json*",
    "msprof_[0-9]*.json*",
    "mindstudio_profiler_output/msprof_[0-9]*.json*",
    "*_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json*",
    "PROF_*/mindstudio_profiler_output/msprof_[0-9]*.json*",
    "*.trace.json*",
    "kernel_details.csv",
    "ASCEND_PROFILER_OUTPUT/kernel_details.csv",
)


@dataclass(frozen=True)
class CaptureFiles:
    name: str
    trace: Path
    kernel_table: Path | None
    settings: Path | None


def locate(path: Path) -> CaptureFiles:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path; it is read from {Path.cwd()}.")
    trace = _trace_in(path) if path.is_dir() else path
    folder = trace.absolute().parent
    root = folder.parent if folder.name in _OUTPUT_FOLDERS else folder
    if trace.name.startswith("trace_view"):
        table = _newest(folder, "kernel_details.csv")
    elif trace.suffix == ".csv":
        table = trace
    elif trace.name.startswith("msprof_"):
        table = _newest(folder, "op_summary_[0-9]*.csv")
    else:
        return CaptureFiles(trace.name, trace, None, None)
    return CaptureFiles(root.name, trace, table, _newest(root, "profiler_info*.json"))


def _newest(folder: Path, pattern: str) -> Path | None:
    """Exports are told apart by a timestamp in their names."""
    return max(folder.glob(pattern), default=None)


def _trace_in(folder: Path) -> Path:
    for pattern in _TRACE_PATTERNS:
        found = sorted(p for p in folder.glob(pattern) if p.name.endswith((".json", ".gz", ".csv")))
        if len({trace.parent for trace in found}) > 1 or (len(found) > 1 and "*.trace" in pattern):
            names = ", ".join(trace.relative_to(folder).parts[0] for trace in found[:3])
            raise InputError(f"{folder} holds {len(found)} captures ({names}). Give one of them.")
        if found:
            return found[-1]
    if (folder / "FRAMEWORK").is_dir() and not (folder / _OUTPUT_FOLDERS[0]).is_dir():
        raise InputError(
            f"{folder} has not been parsed yet. Run torch_npu.profiler.profiler.analyse on it."
        )
    raise InputError(
        f"{folder} holds no trace_view.json, msprof_*.json or *.trace.json. "
        "Give the folder of one capture that was exported as text, or the trace file itself."
    )
