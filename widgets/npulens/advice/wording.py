"""Figures and lists as a finding's text gives them."""

from collections.abc import Sequence


def size(count: float) -> str:
    """Decimal units, as bandwidths have."""
    units = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes"))
    scale, unit = next((scale, unit) for scale, unit in units if count >= scale or scale == 1)
    return f"{float(f'{count / scale:.3g}'):g} {unit}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))
