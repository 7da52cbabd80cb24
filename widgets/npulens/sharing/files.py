"""Writing a result so that readers see the old file or the new one, never a part."""

import errno
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from npulens.errors import InputError


def page_path(path: str | os.PathLike[str]) -> Path:
    """Checked before the work begins. The suffix keeps a slip from replacing a profile."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"Cannot save a page as {target}. Name a file that ends in .html.")
    if not (real := Path(os.path.realpath(target))).name.lower().endswith((".html", ".htm")):
        raise InputError(f"Cannot save a page as {target}: it is a link to {real}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot save {target}: there is no folder {target.parent}.")
    return target


def write_atomically(path: Path, data: bytes) -> None:
    """A link is followed, and an older file passes on its permissions and its group."""
    target = Path(os.path.realpath(path))
    # Not tempfile, whose files only their owner can read.
    draft = target.with_name(f".npulens-{secrets.token_hex(8)}")
    try:
        if target.exists():
            _create_like(target, draft)
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _create_like(old: Path, draft: Path) -> None:
    """Before any data is written, so that a private page is never readable by others."""
    if not os.access(old, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only")
    draft.touch(0o600, exist_ok=False)
    if draft.stat().st_gid != old.stat().st_gid:
        # Only a member may give a file to a group.
        with suppress(PermissionError):
            shutil.chown(draft, group=old.stat().st_gid)
    shutil.copymode(old, draft)
