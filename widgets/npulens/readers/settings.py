"""`profiler_info*.json`: how an Ascend capture was recorded."""

from pathlib import Path

import msgspec

from npulens.errors import InputError
from npulens.model.profile import Capture


class _Experimental(msgspec.Struct):
    level: str | None = msgspec.field(default=None, name="_profiler_level")


class _Config(msgspec.Struct):
    experimental_config: _Experimental | None = None


class _Settings(msgspec.Struct):
    config: _Config = msgspec.field(default_factory=_Config)
    rank_id: int | None = None
    cann_version: str | None = None
    synthetic: bool = False


def read_settings(path: Path, name: str) -> Capture:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        # Not strict, because some versions write the rank as a string.
        settings = msgspec.json.decode(text, type=_Settings, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{path.name} cannot be read: {error}.") from None
    experimental = settings.config.experimental_config
    return Capture(
        name,
        rank=None if settings.rank_id == -1 else settings.rank_id,
        level=experimental.level if experimental else None,
        cann_version=settings.cann_version,
        is_synthetic=settings.synthetic,
    )
