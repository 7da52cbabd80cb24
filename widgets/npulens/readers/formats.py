"""Every format that npulens reads or refuses by name. To add one, add a row to `FORMATS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.readers.database.sqlite import SQLITE_MAGIC
from npulens.readers.timelines import Reading, from_database, from_kernel_table, from_trace
from npulens.readers.unpacking import head_of

_HEAD_BYTES = 4096
_UNPACK = "Unpack it first. Of packed files, only a gzip of one file is read."
_RECORD = "Open the trace that torch.profiler or torch_npu.profiler exports"


@dataclass(frozen=True)
class Format:
    """A file has this format if its name or its first bytes match. Both are taken without gzip."""

    name: str
    file_name: str | None = None
    head: bytes | None = None
    read: Callable[[Reading], Profile] | None = None
    # What to do with a file of a format that has no reader.
    instead: str = ""
    # The output of another tool, which may lie beside a profile and is then passed over.
    is_bystander: bool = False

    def refusal(self, path: Path) -> str:
        return f"{path} is {self.name}. {self.instead}"


DATABASE = Format("a profiler database", r".*\.db", SQLITE_MAGIC, from_database)
KERNEL_TABLE = Format(
    "a kernel table",
    r".*\.[ct]sv|(?:kernel_details|op_summary).*\.txt",
    rb"(?![\[{])[^\n]*Start Time\(us\)",
    from_kernel_table,
)
EXECUTION_TRACE = Format(
    "a PyTorch execution trace (Chakra), a graph of operators with no timeline",
    r".*\.et",
    rb'(?:\xef\xbb\xbf)?\s*\{(?!.*"traceEvents")'
    rb'(?:\s*"schema"\s*:\s*"[^"]*chakra|(?=.*"schema"\s*:).*"nodes"\s*:\s*\['
    rb'|.*"nodes"\s*:\s*\[.*(?:"ctrl_deps"|\[pytorch\|profiler\|execution_))',
    instead=f"{_RECORD} for the same run, often *.pt.trace.json. Keep this file in its "
    "folder, and matches will use it.",
    is_bystander=True,
)
# The reader of traces says what is wrong with a file of no known format.
TRACE = Format("a Chrome-format trace", r".*", read=from_trace)

# The first that matches counts.
FORMATS = (
    Format(
        "a Git LFS pointer, which only stands for the file",
        head=rb"version https://git-lfs",
        instead="Run git lfs pull.",
    ),
    Format(
        "an operator profile of msprof op, which describes the inside of one kernel",
        r"visualize_data.*\.bin",
        instead="Open it in MindStudio Insight. npulens opens a simulator's trace.json, or a "
        "whole model's *_ascend_pt or PROF_* folder.",
        is_bystander=True,
    ),
    Format(
        "a Python pickle, such as a PyTorch memory snapshot",
        r".*\.(?:pkl|pickle)",
        rb"\x80[\x02-\x05][\x95}\](c]",
        instead="npulens never unpickles a file, as that can run code. Open a snapshot at "
        "pytorch.org/memory_viz or in MindStudio Insight. To see memory here, open a profile "
        "recorded with profile_memory=True.",
        is_bystander=True,
    ),
    EXECUTION_TRACE,
    Format(
        "a Perfetto protobuf trace",
        r".*\.(?:pftrace|perfetto[-_]trace)",
        instead="Convert it with traceconv json, and open the result.",
        is_bystander=True,
    ),
    Format(
        "an NVIDIA Nsight report",
        r".*\.(?:nsys-rep|ncu-rep|qdrep)",
        instead=f"Open it in Nsight. {_RECORD} here.",
        is_bystander=True,
    ),
    Format(
        "a TensorFlow or JAX profile (XPlane)",
        r".*\.xplane\.pb",
        instead="Open it in XProf, or open the *.trace.json.gz of the same run here.",
        is_bystander=True,
    ),
    Format(
        "a model graph",
        r".*\.(?:onnx|pbtxt|pb)|ge_proto.*\.txt",
        instead="Open it with npulens.load_graph.",
        is_bystander=True,
    ),
    Format(
        "a spreadsheet workbook",
        r".*\.(?:xls[xmb]?|ods)",
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|xl/|docProps/|mimetype)",
        instead="Give the profiler's table, saved as CSV UTF-8.",
    ),
    Format("a zip archive", head=rb"PK\x03\x04", instead=_UNPACK),
    Format("a tar archive", head=rb".{257}ustar[\0 ][0 ]", instead=_UNPACK),
    Format("a 7z archive", head=rb"7z\xbc\xaf", instead=_UNPACK),
    Format("a RAR archive", head=rb"Rar!\x1a", instead=_UNPACK),
    Format("packed with bzip2", head=rb"BZh\d", instead=_UNPACK),
    Format("packed with xz", head=rb"\xfd7zXZ", instead=_UNPACK),
    Format("packed with zstd", head=rb"\x28\xb5\x2f\xfd", instead=_UNPACK),
    Format("packed with lz4", head=rb"\x04\x22\x4d\x18", instead=_UNPACK),
    Format("gzipped twice", head=rb"\x1f\x8b", instead="Unpack it once."),
    Format(
        "text in the UTF-16 or UTF-32 encoding",
        head=rb"\xff\xfe|\0{0,2}\xfe\xff|\0{0,3}(?:[\t-~]\0{1,3}){4}",
        instead="Save it as UTF-8; for a table, that is CSV UTF-8.",
    ),
    Format(
        "a web page",
        head=rb"(?i)\s*<(?:!doctype html|html)",
        instead="Open it in a browser. If it stands for a download, fetch the raw file.",
    ),
    DATABASE,
    KERNEL_TABLE,
    TRACE,
)


def format_of(path: Path) -> Format:
    name, head = re.sub(r"(?i)\.gz$", "", path.name), head_of(path, _HEAD_BYTES)
    return next(
        each
        for each in FORMATS
        if (each.file_name and re.fullmatch(each.file_name, name, re.IGNORECASE | re.DOTALL))
        or (each.head and re.match(each.head, head, re.DOTALL))
    )


def reader_of(path: Path) -> Callable[[Reading], Profile]:
    found = format_of(path)
    if found.read is None:
        raise InputError(found.refusal(path))
    return found.read
