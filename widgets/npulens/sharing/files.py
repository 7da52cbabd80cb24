"""Writing a result so that readers see the old file or the new one, never a part."""

import os
import secrets
from pathlib import Path

from npulens.errors import InputError


def page_path(path: str | os.PathLike[str]) -> Path:
    """Checked before the work begins. The suffix keeps a slip from replacing a profile."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"Cannot save a page as {target}. Name a file that ends in .html.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot save {target}: there is no folder {target.parent}.")
    return target


def write_atomically(path: Path, data: bytes) -> None:
    # Not tempfile, whose files only their owner can read.
    draft = path.with_name(f".npulens-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
