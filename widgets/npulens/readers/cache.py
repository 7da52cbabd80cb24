"""Keeps loaded profiles as columns on disk, so that opening one again needs no parsing.

An entry is a zip of Parquet files, whose checksums reveal damage. It is renamed into place when
whole, so a kernel that is interrupted, or races another, leaves no partial entry.
"""

import errno
import hashlib
import io
import os
import tempfile
import time
import warnings
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import polars as pl

from npulens.errors import InputError
from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.profile import Capture, Profile
from npulens.readers.capture_files import CaptureFiles, as_path

MAX_CACHE_BYTES = 4 << 30
_SUFFIX = ".npulens"
# Frames are encoded in pieces, which take little memory and let an interrupt through.
_PIECE_ROWS = 1 << 18


class _Facts(msgspec.Struct):
    capture: Capture
    origin_ns: int
    layout_origin_ns: int
    warnings: list[str]
    rows: dict[str, int]


def default_folder() -> Path:
    return Path(os.environ.get("NPULENS_CACHE_DIR") or platformdirs.user_cache_dir("npulens"))


def clear_cache(folder: str | os.PathLike[str] | None = None) -> None:
    """Delete the cached profiles, in the usual folder or in one that was given to `load`."""
    path = as_path(folder, "The cache folder") if folder else default_folder()
    try:
        for entry in _entries(path):
            entry.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache in {path} cannot be cleared: {error.strerror}. Make the folder writable, "
            "or pass load another with cache=."
        ) from None


def entry_for(files: CaptureFiles, folder: Path) -> Path:
    """Where the profile of these files, as they are now, is kept."""
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files.paths)]
    key = ascii((_schema_version(), files, states))
    return folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}{_SUFFIX}"


@cache
def _schema_version() -> str:
    """A digest of the code that makes the tables, so that no change to it can be forgotten."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(pl.__version__.encode())
    for source in sorted([*package.glob("model/**/*.py"), *package.glob("readers/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def fetch(entry: Path) -> Profile | None:
    """The profile, or None if the entry is absent or damaged."""
    try:
        with zipfile.ZipFile(entry) as archive:
            facts = msgspec.json.decode(archive.read("facts"), type=_Facts)
            pieces = {
                name: [archive.read(f"{name}/{first}") for first in _piece_starts(rows)]
                for name, rows in facts.rows.items()
            }
    # Damage to a zip's own headers raises nearly anything, and the answer is always to rebuild.
    except Exception:
        return None
    with suppress(OSError):
        _mark_used(entry)
    tables = pl.collect_all(map(pl.scan_parquet, pieces.values()))
    frames: dict[str, Any] = dict(zip(pieces, tables, strict=True))
    in_layout = {name: frames.pop(name) for name in _frame_names(Layout)}
    return Profile(
        capture=facts.capture,
        origin_ns=facts.origin_ns,
        warnings=facts.warnings,
        _layout=Layout(origin_ns=facts.layout_origin_ns, **in_layout),
        **frames,
    )


def store(profile: Profile, entry: Path) -> None:
    """Keep a profile if the folder allows it. A full or read-only disk costs only the speed-up."""
    layout = layout_of(profile)
    frames = {name: getattr(o, name) for o in (layout, profile) for name in _frame_names(type(o))}
    rows = {name: frame.height for name, frame in frames.items()}
    facts = _Facts(profile.capture, profile.origin_ns, layout.origin_ns, profile.warnings, rows)
    try:
        _write(entry, facts, frames)
        _mark_used(entry)
        _evict(entry.parent)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            warnings.warn(
                f"The profile is loaded, but the disk of the cache {entry.parent} is full, so the "
                "next load will be as slow. Free some space, or choose a folder with cache=.",
                stacklevel=4,
            )


def _write(entry: Path, facts: _Facts, frames: dict[str, pl.DataFrame]) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(f"{_SUFFIX}.partial", dir=entry.parent)
    try:
        with (
            os.fdopen(handle, "wb") as file,
            zipfile.ZipFile(file, "w") as archive,
            ThreadPoolExecutor(2) as encoder,
        ):
            archive.writestr("facts", msgspec.json.encode(facts))
            pieces = dict(_pieces(frames))
            for name, encoded in zip(pieces, encoder.map(_parquet, pieces.values()), strict=True):
                archive.writestr(name, encoded)
        Path(partial).replace(entry)
    finally:
        Path(partial).unlink(missing_ok=True)


def _pieces(frames: dict[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
    for name, frame in frames.items():
        for first in _piece_starts(frame.height):
            yield f"{name}/{first}", frame.slice(first, _PIECE_ROWS)


def _piece_starts(rows: int) -> range:
    return range(0, max(rows, 1), _PIECE_ROWS)


def _mark_used(entry: Path) -> None:
    # The file system's own clock ticks too slowly to order two quick loads.
    os.utime(entry, ns=(time.time_ns(),) * 2)


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def _frame_names(owner: type[Profile] | type[Layout]) -> list[str]:
    return [field.name for field in fields(owner) if field.type is pl.DataFrame]


def _entries(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.exists() else ()
    return [path for path in paths if path.name.endswith((_SUFFIX, f"{_SUFFIX}.partial"))]


def _evict(folder: Path) -> None:
    """Delete the entries that were opened longest ago, until the rest fit."""
    states = {entry: entry.stat() for entry in _entries(folder)}
    kept_bytes = 0
    for entry in sorted(states, key=lambda entry: -states[entry].st_mtime_ns):
        if kept_bytes + states[entry].st_size > MAX_CACHE_BYTES:
            entry.unlink(missing_ok=True)
        else:
            kept_bytes += states[entry].st_size
