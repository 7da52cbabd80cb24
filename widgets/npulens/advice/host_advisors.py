"""Advisors that read what the host did: optimizer steps, compilation and waits for the device."""

import numpy as np
import polars as pl

from npulens.advice.findings import occurrences
from npulens.model.lookup import slice_index, source_lines
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, slice_ids

_FUSED_OPTIMIZERS = "SGD|Adadelta|Lamb|Adam|AdamW|AdamP|BertAdam|RMSprop|RMSpropTF"
# The vendor's threshold: a few ops go this way in most models, whatever the compile mode.
_FEWEST_COMPILES = 20
_WAITS = r"(?:aclrtSynchronize(?:Stream|Device|Event)\w*|(?:cuda|hip)\w+Synchronize)$"
# Reading a tensor that lives on the host takes a few microseconds.
_SHORTEST_GUESSED_WAIT_NS = 100_000


def fused_optimizers(profile: Profile) -> pl.DataFrame:
    kind = pl.col("name").str.extract(rf"^Optimizer\.step#({_FUSED_OPTIMIZERS})\.step$")
    steps = _host_slices(profile, "host_ops", "Optimizer.step#").filter(kind.is_not_null())
    rows = steps.with_columns(
        title=pl.format("Use torch_npu.optim.NpuFused{}", kind),
        code=pl.format("optimizer = torch_npu.optim.NpuFused{}(model.parameters(), lr=lr)", kind),
    )
    return _on_host(
        profile,
        rows,
        advisor="fused_optimizer",
        advice="The fused optimizer updates all parameters with a few kernels over merged buffers. "
        "Parameters must be fp32 or fp16, not bf16, and must not be reallocated afterwards.",
    )


def operator_compilation(profile: Profile) -> pl.DataFrame:
    calls = _host_slices(profile, "runtime", "aclopCompileAndExecute")
    calls = calls.filter(pl.col("name").str.ends_with("aclopCompileAndExecute"))
    # Stacked ranks must not reach the threshold together.
    process = profile.tracks["process"].gather(calls["track"])
    return _on_host(
        profile,
        calls.with_columns(process).filter(pl.len().over("process") >= _FEWEST_COMPILES),
        advisor="operator_compilation",
        title="Operators go through the compiler when dispatched",
        advice="Each of these calls compiles an operator or looks up one compiled before. With "
        "JIT compilation off, operators that have a prebuilt kernel skip that.",
        code="torch_npu.npu.set_compile_mode(jit_compile=False)",
    )


def synchronisations(profile: Profile) -> pl.DataFrame:
    advice = (
        "The host waits for the device and queues no work, so the device runs dry afterwards. The "
        "work waited for will not go away. Keep values on the device, read them every few steps, "
        "and copy with `non_blocking=True` from pinned memory."
    )
    if "runtime" in profile.tracks["kind"] or profile.kernels.is_empty():
        rows = _recorded_waits(profile)
    else:
        reads = _host_slices(profile, "host_ops", "aten::_local_scalar_dense")
        rows = reads.filter(pl.col("dur_ns") >= _SHORTEST_GUESSED_WAIT_NS).with_columns(
            title=pl.lit("Likely synchronisation to read a value")
        )
        advice += " No runtime calls were recorded, so this is inferred from how long a read took."
    return _on_host(profile, rows, advisor="synchronisation", advice=advice)


def _recorded_waits(profile: Profile) -> pl.DataFrame:
    waits = _host_slices(profile, "runtime", "Synchronize").filter(
        pl.col("name").str.contains(_WAITS)
    )
    op = _outermost_op(profile, slice_index(profile).caller(as_ints(waits["id"]), "host_ops"))
    culprit = pl.coalesce(profile.slices["name"].gather(op), pl.col("name").str.extract(r"\w+$", 0))
    # A wait before the first op or after the last one is the profiler's own, or a timer's.
    op_starts = pl.lit(_host_slices(profile, "host_ops", "aten::")["start_ns"])
    is_among_ops = pl.col("start_ns").is_between(op_starts.min(), op_starts.max())
    return waits.with_columns(op=op, title=pl.format("Synchronisation in {}", culprit)).filter(
        pl.col("op").is_not_null() | is_among_ops.fill_null(True)
    )


def _outermost_op(profile: Profile, ids: Ints) -> pl.Series:
    """The `aten::` op that the user's code called, for each slice inside one."""
    owner, ancestor = slice_index(profile).ancestry(ids)
    is_op = profile.slices["name"].gather(ancestor).str.starts_with("aten::").to_numpy()
    outermost = np.full(len(ids), len(profile.slices))
    np.minimum.at(outermost, owner[is_op], ancestor[is_op])
    return slice_ids(np.where(outermost < len(profile.slices), outermost, -1))


def _host_slices(profile: Profile, kind: str, name_part: str) -> pl.DataFrame:
    tracks = profile.tracks.filter(kind=kind)["id"].implode()
    return profile.slices.filter(pl.col("track").is_in(tracks)).filter(
        pl.col("name").str.contains(name_part, literal=True)
    )


def _on_host(profile: Profile, rows: pl.DataFrame, **constants: str) -> pl.DataFrame:
    """Occurrences that are one slice each. Their source line is their `op`'s, if they have one."""
    called = rows.select(pl.coalesce(pl.col("^op$"), "id")).to_series()
    rows = rows.with_columns(
        source=source_lines(profile, as_ints(called)),
        time_ns="dur_ns",
        slices=pl.concat_list("id"),
    )
    return occurrences(rows, time_kind="host", **constants)
