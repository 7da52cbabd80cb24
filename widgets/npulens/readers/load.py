"""Opens a profile of any supported format."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from npulens.errors import InputError, input_errors
from npulens.model.profile import Profile
from npulens.model.progress import bar_stream, has_live_stderr
from npulens.model.step_selection import only_steps, step_numbers
from npulens.readers.cache import default_folder, entry_for, fetch, store
from npulens.readers.capture import read_capture
from npulens.readers.capture_files import CaptureFiles, as_path
from npulens.readers.collectives import with_collectives
from npulens.readers.communication_table import Communication, users_entries
from npulens.readers.locate import locate
from npulens.readers.partial import read_opening, read_steps


def load(
    path: str | os.PathLike[str],
    *,
    steps: int | Iterable[int] | None = None,
    communication: Communication = None,
    cache: bool | str | os.PathLike[str] = True,
    progress: bool = True,
) -> Profile:
    """Read an Ascend capture folder, trace, database or kernel table, or a `torch.profiler` trace.

    `steps` keeps only the steps of these numbers, with the device work that they launched.
    `communication` names more kernels that communicate: a dict such as `{"pattern": "my_ring"}`,
    a TOML file, or a list of these.
    `cache` keeps the tables on disk for the next time: in the user's cache folder, in the folder
    given, or nowhere. `progress` shows a bar for a slow load, in a terminal or a notebook.
    Damage that leaves the rest usable is listed in `Profile.warnings`; worse raises `InputError`.
    """
    entries = users_entries(communication)
    numbers = None if steps is None else step_numbers(steps)
    with input_errors(path):
        files = locate(as_path(path, "A profile"))
        folder = as_path(cache, "The cache folder") if cache and cache is not True else None
        entry = entry_for(files, folder or default_folder()) if cache else None
        profile = (
            (fetch(entry) if entry else None)
            or (read_steps(files, numbers) if numbers else None)
            or _read_and_store(files, entry, progress)
        )
    profile = with_collectives(profile, entries)
    return profile if numbers is None else only_steps(profile, sorted(numbers))


def load_opening(path: str | os.PathLike[str]) -> Profile | None:
    """The start of a large trace, or None if `load` will soon have all of it."""
    with input_errors(path):
        files = locate(as_path(path, "A profile"))
        return None if entry_for(files, default_folder()).exists() else read_opening(files)


def _read_and_store(files: CaptureFiles, entry: Path | None, progress: bool) -> Profile:
    profile = _read(files, progress)
    # The profiler may still have been writing.
    if entry and entry == entry_for(files, entry.parent):
        store(profile, entry)
    return profile


def _read(files: CaptureFiles, progress: bool) -> Profile:
    bar = tqdm(
        desc=f"Reading {files.name}",
        total=sum(trace.stat().st_size for trace in files.traces),
        unit="B" if files.traces else " rows",
        unit_scale=True,
        delay=0.5,
        # Each update makes a notebook lay out its page again.
        mininterval=0.5,
        leave=False,
        file=bar_stream(),
        disable=not (progress and has_live_stderr()),
    )
    with bar, suppress(MemoryError):
        return read_capture(files, bar.update)
    # Raised out here, or a notebook would keep what was read so far in the traceback.
    raise InputError(
        f"{files.name} does not fit in the memory that this process may use. Load a few steps with "
        "steps=, free some memory, or use a larger machine. A trace needs up to twice its "
        "unpacked size."
    )
