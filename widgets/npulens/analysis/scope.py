"""The part of a profile that statistics cover."""

from dataclasses import dataclass

import polars as pl

from npulens.errors import InputError
from npulens.model.profile import Profile


@dataclass(frozen=True)
class Scope:
    start_ns: float
    end_ns: float
    # The device lags the host, so a step owns the kernels it launched, whenever they ran.
    is_step: bool = False

    def holds(self, time_ns: pl.Expr) -> pl.Expr:
        return time_ns.is_between(round(self.start_ns), round(self.end_ns), closed="left")


def scope_of(profile: Profile, window: tuple[int, int] | None, step: int | None) -> Scope:
    if step is None:
        return Scope(*(window or (0, profile.duration_ns + 1)))
    if window is not None:
        raise InputError("Give a window or a step, not both.")
    found = profile.steps.filter(step=step)
    if found.is_empty():
        steps = profile.steps["step"]
        known = f"steps {steps.min()!r} to {steps.max()!r}" if len(steps) else "no steps"
        raise InputError(f"There is no step {step!r}: {profile.capture.name} has {known}.")
    start_ns, dur_ns = found.select("start_ns", "dur_ns").row(0)
    return Scope(start_ns, start_ns + dur_ns, is_step=True)
