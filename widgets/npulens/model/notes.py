"""Wording that warnings and findings share."""

from collections.abc import Callable
from typing import TypeAlias

Warn: TypeAlias = Callable[[str], None]

SYNTHETIC = "Synthetic: times are modelled, not measured."


def counted(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def format_duration(ns: float | None) -> str:
    if ns is None:
        return "–"
    size, unit = next(
        (size, unit)
        for size, unit in ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns"))
        if abs(ns) >= size or size == 1
    )
    return f"{float(f'{ns / size:.3g}'):g} {unit}"
