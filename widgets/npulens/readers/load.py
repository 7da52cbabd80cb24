"""Opens a profile of any supported format."""

import os
from pathlib import Path

from tqdm import tqdm

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.readers.capture import read_capture
from npulens.readers.locate import locate


def load(path: str | os.PathLike[str], *, progress: bool = True) -> Profile:
    """Read an Ascend capture folder, an msprof export or a `torch.profiler` trace.

    A load that takes over half a second shows a progress bar, unless `progress` is false.
    Damage that leaves the rest usable is listed in `Profile.warnings`; worse raises `InputError`.
    """
    try:
        files = locate(Path(path).expanduser())
        with tqdm(
            desc=f"Reading {files.name}",
            total=sum(trace.stat().st_size for trace in files.traces),
            unit="B",
            unit_scale=True,
            delay=0.5,
            leave=False,
            disable=not progress,
        ) as bar:
            return read_capture(files, bar.update)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
