"""Wording that warnings and findings share."""

from collections.abc import Callable
from typing import TypeAlias

Warn: TypeAlias = Callable[[str], None]

SYNTHETIC = "Synthetic: times are modelled, not measured."


def counted(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
