"""Opens the small configuration files that describe a chip."""

from pathlib import Path

from npulens.errors import InputError

# The largest of CANN's is about 40 kB.
_MOST_BYTES = 1_000_000


def read_lines(path: Path) -> list[str]:
    """The file's lines, without the spaces around them."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path.name} is over 1 MB, so it is not a chip's .ini file.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text. Pass the .ini file, saved as UTF-8.")
    return [line.strip() for line in text.split("\n")]
