"""A profile's kernels in the order of their streams, as the rules read them."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from npulens.advice.kernel_kinds import op_type, short_name
from npulens.advice.matching.kernels.calls import KernelCall
from npulens.advice.matching.scan import OpText
from npulens.analysis.tensors import OPERANDS, tensors
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, distinct_rows

# A collective that is over sooner had a group of one rank, and moved nothing.
_SHORTEST_COLLECTIVE_NS = 4_000
_COLLECTIVES = {"allreduce": "AllReduce", "allgather": "AllGather"}
_COLLECTIVES |= {"reducescatter": "ReduceScatter", "alltoall": "AllToAll"}
# Between two kernels over one tensor, this many others may run, if each is so many times smaller.
_MOST_BETWEEN, _SMALLER_BY = 64, 16
_UNKNOWN_SIZE = 2**56


class KernelSequence:
    """Kernels are numbered by their position in `rows`."""

    def __init__(self, profile: Profile) -> None:
        kernels = _kernels(profile)
        rows = pl.concat([kernels, _blocking_collectives(profile, kernels)], how="diagonal")
        rows = rows.sort("track", "start_ns", "slice")
        signatures, self.call_of_kernel = distinct_rows(rows.select("name", "count", *OPERANDS))
        has_shapes = bool(rows["input_shapes"].explode().explode().count())
        self.calls = [_call(*row, has_shapes=has_shapes) for row in signatures.iter_rows()]
        self.rows = rows.select("slice", "track", "name", "start_ns", "dur_ns", "is_collective")
        self._kinds = list(dict.fromkeys((call.name, call.trait) for call in self.calls))
        numbers = {kind: number for number, kind in enumerate(self._kinds)}
        self._kind_of_kernel = self._of_calls([numbers[c.name, c.trait] for c in self.calls])
        self._tracks = as_ints(rows["track"])

    @cached_property
    def sizes(self) -> Ints:
        sizes = (
            0 if c.is_collective else min(c.size or _UNKNOWN_SIZE, _UNKNOWN_SIZE)
            for c in self.calls
        )
        return self._of_calls(list(sizes))

    @cached_property
    def by_stream(self) -> tuple[Ints, Ints]:
        """An order of the kernels, and the places in it that no match crosses."""
        return np.arange(len(self._tracks)), np.flatnonzero(np.diff(self._tracks)) + 1

    @cached_property
    def by_tensor(self) -> tuple[Ints, Ints]:
        """The same, where a kernel's neighbour is the next of its size, past any far smaller."""
        sizes = self.sizes
        order = np.lexsort((sizes, self._tracks))
        follower = np.full(len(order), -1)
        is_like = (np.diff(sizes[order]) == 0) & (np.diff(self._tracks[order]) == 0)
        is_near = is_like & (np.diff(order) <= _MOST_BETWEEN + 1)
        follower[order[:-1][is_near]] = order[1:][is_near]
        apart = np.flatnonzero(follower > np.arange(len(order)) + 1)
        if len(apart):
            ranges = np.column_stack([apart + 1, follower[apart]]).ravel()
            largest_between = np.maximum.reduceat(sizes, ranges)[::2]
            follower[apart[largest_between * _SMALLER_BY > sizes[apart]]] = -1
        return order, np.flatnonzero(follower[order[:-1]] < 0) + 1

    def text(self, order: Ints, borders: Ints) -> OpText:
        return OpText(self._kinds, self._kind_of_kernel[order], borders)

    def _of_calls(self, values: list[int]) -> Ints:
        return np.array(values, np.int64)[self.call_of_kernel]


def _kernels(profile: Profile) -> pl.DataFrame:
    kernels = profile.kernels.join(profile.collectives, on="slice", how="anti")
    # Graphs of the older compiler number their kernels, as in `trans_Cast_12`.
    name = op_type().str.replace(r"^trans_(\w+?)_\d+$", "$1")
    kernels = kernels.select(
        *("slice", "start_ns", "dur_ns", "device", "core", *OPERANDS),
        name=name if profile.capture.is_ascend else short_name(name),
        track=profile.slices["track"].gather(kernels["slice"]),
        is_collective=False,
    )
    # It clears the output of the kernel after it.
    return kernels.filter(~pl.col("name").str.ends_with("MemSet"))


def _blocking_collectives(profile: Profile, kernels: pl.DataFrame) -> pl.DataFrame:
    """Those that a stream of kernels stood still for, as rows of that stream."""
    collectives = profile.collectives.filter(pl.col("dur_ns") >= _SHORTEST_COLLECTIVE_NS)
    spelt = pl.col("op_type").str.to_lowercase().str.replace_all("_", "")
    names = [pl.when(spelt.str.contains(key)).then(pl.lit(n)) for key, n in _COLLECTIVES.items()]
    if profile.capture.parallel_sizes.get("tensor_model_parallel_size") == 1:
        # What is left moves gradients, weights or statistics, and belongs to no run of kernels.
        collectives = collectives.filter(spelt.str.contains("alltoall"))
    device = pl.col("device").fill_null(pl.lit(kernels["device"].min(), pl.Int64)).fill_null(0)
    on_cores = kernels.filter(~pl.col("core").is_in(["AI_CPU", "DSA_SQE"]).fill_null(False))
    before = on_cores.sort("start_ns").select(
        "start_ns",
        "track",
        device,
        stopped_ns=pl.col("start_ns") + pl.col("dur_ns"),
        resumed_ns=pl.col("start_ns").shift(-1).over("track"),
    )
    start, margin = pl.col("start_ns"), pl.col("dur_ns") // 10
    return (
        collectives.select(
            *("slice", "start_ns", "dur_ns", device),
            name=pl.coalesce(*names),
            count=pl.col("elements").fill_null(0),
            is_collective=True,
        )
        .drop_nulls("name")
        .sort("start_ns")
        .join_asof(before, on="start_ns", by="device", check_sortedness=False)
        .filter(
            pl.col("stopped_ns") <= start + margin,
            (pl.col("resumed_ns") >= start + pl.col("dur_ns") - margin).fill_null(True),
        )
    )


def _call(name: str, count: int | None, *operands: Any, has_shapes: bool) -> KernelCall:
    if count is not None:
        return KernelCall(name, None, is_collective=True, count=count or None)
    inputs, outputs = tensors(*operands[:3]), tensors(*operands[3:])
    is_known = has_shapes and inputs and all(min(t.shape, default=0) >= 0 for t in inputs)
    if not is_known:
        return KernelCall(name, None)
    shapes = tuple(tuple(tensor.shape) for tensor in inputs)
    return KernelCall(name, shapes, inputs=inputs, outputs=outputs)
