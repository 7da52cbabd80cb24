"""Several ranks as one profile, so that every view of a profile can show them together."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import polars as pl
import polars.selectors as cs

from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.profile import Profile
from npulens.model.step_marks import spanning
from npulens.ranks.wording import warnings_by_rank

_SLICE_IDS = ("slice", "parent", "launcher", "launch_call", "source", "target")
_TIMES = ("start_ns", "end_ns", "time_ns")
# What shows the rank. A memory counter is named after the device of its allocations.
_LABELS = {"tracks": "process", "counters": "name", "allocations": "device"}
_FRAMES = ("kernels", "collectives", "flows", "counters", "allocations", "instants", "traffic")


class _StackedProfile(Profile):
    @cached_property
    def steps(self) -> pl.DataFrame:
        """Every rank marks each step. Here it runs from the first to begin to the last to end."""
        return spanning(self._listed_steps)


def stack_profiles(
    profiles: Mapping[int, Profile], shifts_ns: Mapping[int, int], origin_ns: int, name: str
) -> Profile:
    """Slice, track and device numbers run on from one rank to the next."""
    parts: list[dict[str, pl.DataFrame]] = []
    slices = tracks = devices = 0
    for rank, profile in profiles.items():
        own_devices = profile.tracks["device"].drop_nulls().unique().sort()
        device = pl.col("device").replace(own_devices, range(devices, devices + len(own_devices)))
        frames = {key: getattr(profile, key) for key in (*_FRAMES, "steps")} | {
            "slices": profile.slices.with_columns(pl.col("id") + slices, pl.col("track") + tracks),
            "tracks": profile.tracks.with_columns(
                pl.col("id") + tracks, rank=pl.lit(rank, pl.Int64)
            ),
        }
        for key in ("tracks", "kernels", "collectives"):
            frames[key] = frames[key].with_columns(device.fill_null(_host_or(devices, key)))
        for key, label in _LABELS.items():
            frames[key] = frames[key].with_columns((f"Rank {rank} · " + pl.col(label)).alias(label))
        moves = _moves(rank, slices, shifts_ns[rank])
        parts.append({key: frame.with_columns(moves) for key, frame in frames.items()})
        slices += profile.slices.height
        tracks += profile.tracks.height
        devices += max(len(own_devices), 1)

    merged = {
        key: pl.concat([part[key] for part in parts], how="diagonal_relaxed") for key in parts[0]
    }
    for key in ("kernels", "collectives"):
        merged[key] = merged[key].sort("start_ns", "slice")
    recorded = pl.concat(layout_of(profile).recorded for profile in profiles.values())
    captures = [profile.capture for profile in profiles.values()]
    is_synthetic = any(capture.is_synthetic for capture in captures)
    return _StackedProfile(
        capture=replace(captures[0], name=name, rank=None, is_synthetic=is_synthetic),
        origin_ns=origin_ns,
        _layout=Layout(merged["tracks"], merged["slices"], recorded, origin_ns),
        _listed_steps=merged["steps"],
        warnings=warnings_by_rank({rank: each.warnings for rank, each in profiles.items()}),
        **{key: merged[key] for key in _FRAMES},
    )


def _host_or(device: int, frame: str) -> pl.Expr:
    """Device work of unknown device must still be kept apart from that of other ranks."""
    return pl.lit(None if frame == "tracks" else device, pl.Int64)


def _moves(rank: int, first_slice: int, shift_ns: int) -> list[pl.Expr]:
    def columns(*names: str) -> pl.Expr:
        return cs.by_name(*names, require_all=False).as_expr()

    return [
        columns(*_SLICE_IDS) + first_slice,
        columns(*_TIMES) + shift_ns,
        # Hosts reuse process and thread ids, and slices are linked through them.
        columns("pid", "tid") + f"@{rank}",
    ]
