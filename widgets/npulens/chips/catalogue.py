"""The chips of `catalogue.toml`, for machines without CANN."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from npulens.chips.chip import Chip


@cache
def _table() -> dict[str, Any]:
    text = Path(__file__).with_name("catalogue.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Any])


@cache
def catalogue() -> tuple[Chip, ...]:
    """Every built-in chip, as yet without paths."""
    table = _table()
    chips = []
    for name, own in table["chips"].items():
        design = table["designs"][own["design"]]
        # A group, such as `sizes`, may be filled in by both.
        groups = {key: design[key] | own[key] for key in design if isinstance(own.get(key), dict)}
        implied = {"name": name, "ai_cores": own["cube_cores"], "vector_mhz": own.get("cube_mhz")}
        chips.append(msgspec.convert(table["every_chip"] | implied | design | own | groups, Chip))
    return tuple(chips)


def seen_mhz(chip: Chip) -> int | None:
    """A clock other than its rated one that the chip appears to run at."""
    mhz: int | None = _table()["chips"][chip.name].get("seen_mhz")
    return mhz


def lookalikes(chip: Chip) -> list[str]:
    """Models outside the catalogue that have this chip's core count and clock."""
    return list(_table()["chips"][chip.name].get("lookalikes", ()))
