"""Opens a profile of any supported format."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from npulens.errors import InputError
from npulens.model.profile import Capture, Profile
from npulens.readers.ascend import ascend_profile, is_ascend
from npulens.readers.device_only import device_only_profile
from npulens.readers.kernel_table import read_kernel_table
from npulens.readers.kineto import kineto_profile
from npulens.readers.locate import CaptureFiles, locate
from npulens.readers.settings import read_settings
from npulens.readers.trace_events import Trace, read_trace

T = TypeVar("T")


def load(path: str | os.PathLike[str], *, progress: bool = True) -> Profile:
    """Read an Ascend capture folder, an msprof export or a `torch.profiler` trace.

    A load that takes over half a second shows a progress bar, unless `progress` is false.
    Damage that leaves the rest usable is listed in `Profile.warnings`; worse raises `InputError`.
    """
    try:
        files = locate(Path(path).expanduser())
        if files.trace == files.kernel_table:
            capture = read_settings(files.settings, files.name) if files.settings else None
            return device_only_profile(
                read_kernel_table(files.trace), capture or Capture(files.name)
            )
        with tqdm(
            desc=f"Reading {files.name}",
            total=files.trace.stat().st_size,
            unit="B",
            unit_scale=True,
            delay=0.5,
            leave=False,
            disable=not progress,
        ) as bar:
            trace = read_trace(files.trace, lambda done: bar.update(done - bar.n))
            return _ascend(trace, files) if is_ascend(trace) else kineto_profile(trace, files.name)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error


def _ascend(trace: Trace, files: CaptureFiles) -> Profile:
    warnings: list[str] = []

    def side_file(path: Path | None, read: Callable[[Path], T]) -> T | None:
        try:
            return read(path) if path else None
        except (InputError, OSError) as error:
            warnings.append(f"{error} The profile is shown without it.")
            return None

    capture = side_file(files.settings, lambda path: read_settings(path, files.name))
    kernel_table = side_file(files.kernel_table, read_kernel_table)
    return ascend_profile(trace, capture or Capture(files.name), kernel_table, warnings)
