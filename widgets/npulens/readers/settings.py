"""`profiler_info*.json`: how an Ascend capture was recorded."""

from pathlib import Path
from typing import TypeVar

import msgspec

from npulens.errors import InputError
from npulens.model.profile import Capture
from npulens.readers.unpacking import read_text

T = TypeVar("T")


class _Experimental(msgspec.Struct):
    level: str | None = msgspec.field(default=None, name="_profiler_level")


class _Config(msgspec.Struct):
    experimental_config: _Experimental | None = None


class _Settings(msgspec.Struct):
    config: _Config = msgspec.field(default_factory=_Config)
    rank_id: int | None = None
    cann_version: str | None = None
    synthetic: bool = False


def read_json(path: Path, shape: type[T]) -> T:
    """A side file, checked against the shape that it should have."""
    text = read_text(path)
    try:
        # Not strict, because some versions write numbers as strings.
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def read_settings(path: Path, name: str) -> Capture:
    settings = read_json(path, _Settings)
    experimental = settings.config.experimental_config
    return Capture(
        name,
        rank=None if settings.rank_id == -1 else settings.rank_id,
        level=experimental.level if experimental else None,
        cann_version=settings.cann_version,
        is_synthetic=settings.synthetic,
    )
