"""Where memory peaks, and which allocations hold it then."""

import polars as pl

from npulens.analysis.scope import ProfileLike, as_profile, scope_of
from npulens.errors import InputError
from npulens.model.profile import Profile


def memory_devices(profile: Profile) -> list[str]:
    """The devices whose memory was recorded, accelerators first."""
    names = profile.counters.filter(process="Memory", series="allocated")["name"].unique()
    return sorted(names, key=lambda name: (name == "CPU", name))


def usage(profile: Profile, device: str, series: str) -> pl.DataFrame:
    samples = profile.counters.filter(process="Memory", name=device, series=series)
    return samples.select("time_ns", "value")


def chosen_device(profile: Profile, device: str | None) -> str:
    devices = memory_devices(profile)
    if not devices:
        raise InputError(f"{profile.capture.name} has no memory records. Use profile_memory=True.")
    if device not in (None, *devices):
        raise InputError(
            f"No memory of {device!r} was recorded. Choose from: {', '.join(devices)}."
        )
    return device or devices[0]


def is_alive(time_ns: int) -> pl.Expr:
    """An allocation with no start was made before recording, and one with no end outlived it."""
    has_begun = (pl.col("start_ns") <= time_ns).fill_null(True)
    return has_begun & (pl.col("end_ns") > time_ns).fill_null(True)


def peak_allocations(
    profile: ProfileLike,
    *,
    device: str | None = None,
    window: tuple[int, int] | None = None,
    step: int | None = None,
) -> pl.DataFrame:
    """The rows of `profile.allocations` alive when allocated memory peaks, the largest first.

    `peak_ns` is that moment. `device` is a name such as "NPU:0"; the default is the first.
    """
    profile = as_profile(profile)
    device, scope = chosen_device(profile, device), scope_of(profile, window, step)
    time_ns, first_ns = pl.col("time_ns"), round(scope.start_ns)
    peak_ns = (
        usage(profile, device, "allocated")
        .filter(time_ns < scope.end_ns, (time_ns.shift(-1) > first_ns).fill_null(True))
        .select(time_ns.filter(pl.col("value") == pl.col("value").max()).first().clip(first_ns))
        .item()
    )
    return (
        profile.allocations.filter(peak_ns is not None and is_alive(peak_ns), device=device)
        .with_columns(peak_ns=pl.lit(peak_ns, pl.Int64))
        .sort("bytes", descending=True, maintain_order=True)
    )
