"""What a device or a host thread ran, in order, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.layers.roles import GRADIENT, Role, role_of
from npulens.model.lookup import slices_on
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, expand_ranges

Flags: TypeAlias = NDArray[np.bool_]

# A written-out RMSNorm is a cast, a power, a mean, a sum, a root, and up to three more items.
_POWER_TO_ROOT, _AFTER_ROOT = 6, 3
_HOST_OP = r"^(?:_?[A-Za-z0-9]\w*::\w+$|Optimizer\.step#)"

_WHOLE_LAYER = "aten::_transformer_encoder_layer_fwd"


class Places:
    """Where some items lie in a sequence. A search that finds none gives -1 or the length."""

    def __init__(self, is_wanted: Flags) -> None:
        self.all: Ints = np.flatnonzero(is_wanted)
        self._padded: Ints = np.concatenate([[-1], self.all, [len(is_wanted)]])

    def after(self, places: Ints, nth: Ints | int = 1) -> Ints:
        return self._padded.take(self.all.searchsorted(places, "right") + nth, mode="clip")

    def before(self, places: Ints, nth: Ints | int = 1) -> Ints:
        return self._padded.take(self.all.searchsorted(places) + 1 - nth, mode="clip")

    def count(self, start: Ints, stop: Ints) -> Ints:
        return self.all.searchsorted(stop) - self.all.searchsorted(start)


@dataclass(frozen=True)
class Sequence:
    # Columns: slice, start_ns, dur_ns, and the `launch` on the host. An op is its own launch.
    items: pl.DataFrame
    # Items of one name share a number.
    symbols: Ints
    roles: NDArray[np.int8]
    is_gradient: Flags

    def __len__(self) -> int:
        return len(self.symbols)

    def has(self, *roles: Role) -> Flags:
        found: Flags = np.logical_or.reduce([self.roles == int(role) for role in roles])
        return found

    def places(self, *roles: Role) -> Places:
        if roles not in self._places:
            self._places[roles] = Places(self.has(*roles))
        return self._places[roles]

    @cached_property
    def _places(self) -> dict[tuple[Role, ...], Places]:
        return {}

    @cached_property
    def work(self) -> Places:
        """The items that apply weights."""
        return self.places(Role.MATMUL, Role.EXPERTS)

    @cached_property
    def norms(self) -> Places:
        return self.places(Role.NORM)

    @cached_property
    def norm_starts(self) -> Places:
        """The first item of each norm, which has several if it is written out."""
        is_norm = self.has(Role.NORM)
        return Places(is_norm & ~np.append(False, is_norm[:-1]))

    @cached_property
    def mirrored(self) -> "Sequence":
        """From last to first. Read so, a backward pass has the order of a forward pass."""
        return Sequence(
            self.items, self.symbols[::-1], self.roles[::-1].copy(), self.is_gradient[::-1]
        )


def kernel_sequences(profile: Profile, *, named_by_ops: bool = False) -> Iterator[Sequence]:
    """One for each device. A graph's pieces run on several streams, so all are taken together."""
    name = pl.coalesce("op_type", pl.col("name").str.extract(r"^aclnn.*_(\w+)$"), "name")
    if not profile.capture.is_ascend:
        name = pl.col("name")
    if named_by_ops:
        name = pl.coalesce(pl.lit(profile.slices["name"]).gather(pl.col("launcher")), name)
    kernels = profile.kernels.select(
        *("slice", "start_ns", "dur_ns", "device"),
        name=name,
        launch=pl.coalesce("launcher", "launch_call"),
    )
    if profile.collectives.height:
        # A stream that only communicates keeps no order with the others.
        track = pl.lit(profile.slices["track"]).gather(pl.col("slice"))
        computes = ~pl.col("slice").is_in(profile.collectives["slice"].implode())
        kernels = kernels.filter(track.is_in(track.filter(computes).unique().implode()))
    return _sequences(kernels, "device")


def host_sequences(profile: Profile) -> Iterator[Sequence]:
    """One for each thread, of the ops that no other op holds."""
    start = pl.col("start_ns")
    reached = (start + pl.col("dur_ns")).cum_max().shift().over("track")
    ops = (
        slices_on(profile, pl.col("kind") == "host_ops")
        .select("track", "name", "start_ns", "dur_ns", slice="id", launch="id")
        .filter(pl.col("name").str.contains(_HOST_OP), pl.col("name") != _WHOLE_LAYER)
        .filter((reached <= start).fill_null(True))
    )
    return _sequences(ops, "track")


def _sequences(items: pl.DataFrame, by: str) -> Iterator[Sequence]:
    names = items["name"].fill_null("").unique()
    described = names.to_frame().select(
        role=role_of(pl.col("name")), is_gradient=pl.col("name").str.contains(GRADIENT)
    )
    roles, is_gradient = (column.to_numpy() for column in described)
    symbol = pl.col("name").fill_null("").cast(pl.Enum(names)).to_physical()
    for own in items.with_columns(name=symbol).partition_by(by):
        symbols = as_ints(own["name"])
        columns = own.select("slice", "start_ns", "dur_ns", "launch")
        yield _with_written_norms(Sequence(columns, symbols, roles[symbols], is_gradient[symbols]))


def _with_written_norms(sequence: Sequence) -> Sequence:
    """All the items of a norm that is written out get the role of a norm."""
    powers = sequence.places(Role.POWER)
    roots = sequence.places(Role.ROOT).all
    roles = np.append(sequence.roles, np.int8(Role.OTHER))
    first = powers.before(roots)
    first = np.where((first >= 0) & (roots - first <= _POWER_TO_ROOT), first, roots)
    first -= roles[first - 1] == Role.CAST
    stop = roots + 1
    for _ in range(_AFTER_ROOT):
        stop += np.isin(roles[stop], [Role.MULTIPLY, Role.CAST])
    # The gradient of a root is a power. So is a part of a GELU, and of a squared ReLU.
    around = sequence.work.before(powers.all), sequence.work.after(powers.all)
    is_lone = sequence.places(Role.TANH, Role.ACTIVATION).count(*around) == 0
    roles[np.append(powers.all[is_lone], expand_ranges(first, stop)[1])] = Role.NORM
    return replace(sequence, roles=roles[:-1])
