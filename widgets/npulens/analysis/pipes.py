"""How busy the cores' pipes were, and the other hardware metrics of a kernel table."""

import re
from typing import NamedTuple

import polars as pl

# Each pipe, and the column of its core type's time. Pipes overlap, so shares do not sum to one.
PIPES = {
    f"aic_{pipe}": "aicore_ns" for pipe in ("mac", "scalar", "mte1", "mte2", "mte3", "fixpipe")
}
PIPES |= {f"aiv_{pipe}": "aiv_ns" for pipe in ("vec", "scalar", "mte2", "mte3")}

# What a pipe does, by the end of its name.
_JOBS = {
    "mac": "the cube unit",
    "vec": "the vector unit",
    "scalar": "the scalar unit, which computes addresses and issues instructions",
    "mte1": "MTE1, which feeds the cube unit from L1",
    "mte2": "MTE2, which loads from memory",
    "mte3": "MTE3, which stores to memory",
    "fixpipe": "FixPipe, which writes out the cube's results",
}
_BANDWIDTH = re.compile(r"(ai[cv])_\w+_bw\w*?(?=_gb_s$)")
_L2_READ = re.compile(r"ai[cv]_(?:r\d_read_cache|read_local_l2)_(hit|miss)(?:_allocate)?")


class Measure(NamedTuple):
    """Over any set of kernels, a metric is the sum of `part` over the sum of `whole`."""

    part: pl.Expr
    whole: pl.Expr


def describe_pipe(pipe: str) -> str:
    return _JOBS[pipe.partition("_")[2]]


def pipe_measures(kernels: pl.DataFrame) -> dict[str, Measure]:
    """For each pipe that was recorded, its busy time and its cores' time.

    Chips with unified cores name their pipes without a prefix. Those are filed under `aic_`, but
    for the vector unit.
    """
    measures = {}
    for pipe, core in PIPES.items():
        measure = _busy(kernels, pipe, core)
        if measure is None and (core == "aicore_ns" or pipe == "aiv_vec"):
            measure = _busy(kernels, pipe.partition("_")[2], "aicore_ns")
        if measure is not None:
            measures[pipe] = measure
    return measures


def memory_measures(kernels: pl.DataFrame) -> dict[str, Measure]:
    """Each recorded bandwidth in GB/s, weighted by its cores' time, and `l2_read_hit_rate`."""
    measures = {}
    for name in kernels.columns:
        if found := _BANDWIDTH.match(name):
            core = "aicore_ns" if found[1] == "aic" else "aiv_ns"
            if _is_recorded(kernels, name, core):
                measures[found[0]] = _measure(pl.col(name) * pl.col(core), pl.col(core))
    reads = {name: found[1] for name in kernels.columns if (found := _L2_READ.fullmatch(name))}
    if set(reads.values()) == {"hit", "miss"}:
        hits = pl.sum_horizontal(name for name, outcome in reads.items() if outcome == "hit")
        measures["l2_read_hit_rate"] = _measure(hits, pl.sum_horizontal(*reads))
    return measures


def _busy(kernels: pl.DataFrame, pipe: str, core: str) -> Measure | None:
    # A ratio has only three decimals, so the time comes first.
    if _is_recorded(kernels, f"{pipe}_ns", core):
        return _measure(pl.col(f"{pipe}_ns"), pl.col(core))
    if _is_recorded(kernels, f"{pipe}_ratio", core):
        return _measure(pl.col(f"{pipe}_ratio") * pl.col(core), pl.col(core))
    return None


def _is_recorded(kernels: pl.DataFrame, *columns: str) -> bool:
    return all(name in kernels and kernels[name].count() for name in columns)


def _measure(part: pl.Expr, whole: pl.Expr) -> Measure:
    """A kernel that lacks either figure counts in neither."""
    has_both = pl.when(part.is_not_null(), whole.is_not_null())
    return Measure(
        *(has_both.then(figure.cast(pl.Float64)).otherwise(0) for figure in (part, whole))
    )
