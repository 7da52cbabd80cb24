"""Wording that the readers' warnings share."""

from collections.abc import Callable
from typing import TypeAlias

Warn: TypeAlias = Callable[[str], None]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
