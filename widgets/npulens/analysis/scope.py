"""The profile, and the part of it, that statistics cover."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.profile_like import ProfileLike as ProfileLike
from npulens.profile_like import as_profile as as_profile

# About a hundred days.
_FAR_NS = 2**53


@dataclass(frozen=True)
class Scope:
    start_ns: float
    end_ns: float
    # The device lags the host, so a step owns the kernels it launched, whenever they ran.
    is_step: bool = False

    def holds(self, time_ns: pl.Expr) -> pl.Expr:
        return time_ns.is_between(round(self.start_ns), round(self.end_ns), closed="left")

    def overlap_ns(self) -> pl.Expr:
        """How much of each `start_ns` and `dur_ns` lies inside."""
        first, last, start = round(self.start_ns), round(self.end_ns), pl.col("start_ns")
        return (start + pl.col("dur_ns")).clip(first, last) - start.clip(first, last)


def checked_window(window: Any, profile: Profile | None) -> tuple[int, int]:
    try:
        start_ns, end_ns = map(round, window)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A window is (start_ns, end_ns), not {window!r}.") from None
    if start_ns >= end_ns:
        raise InputError(f"A window must end after it starts, unlike {window!r}.")
    # A profile whose host and device clocks disagree may itself span years.
    if max(-start_ns, end_ns) > max(_FAR_NS, 2 * profile.duration_ns if profile else 0):
        raise InputError(f"{window!r} looks like Unix time. Subtract profile.origin_ns first.")
    return start_ns, end_ns


def scope_of(profile: Profile, window: tuple[int, int] | None, step: int | None) -> Scope:
    if step is None:
        whole = (0, profile.duration_ns + 1)
        return Scope(*(whole if window is None else checked_window(window, profile)))
    if window is not None:
        raise InputError("Give a window or a step, not both.")
    steps = profile.steps["step"]
    if step not in steps.to_list():
        known = f"steps {steps.min()!r} to {steps.max()!r}" if len(steps) else "no steps"
        raise InputError(f"There is no step {step!r}: {profile.capture.name} has {known}.")
    start_ns, dur_ns = profile.steps.filter(step=step).select("start_ns", "dur_ns").row(0)
    return Scope(start_ns, start_ns + dur_ns, is_step=True)
