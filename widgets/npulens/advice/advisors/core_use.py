"""Kernels that do not get all of the chip: a lowered clock, or too few blocks for the cores."""

import polars as pl

from npulens.advice.findings import device_occurrences, no_occurrences
from npulens.advice.kernel_kinds import op_type
from npulens.advice.workload import step_count, typical_step_ns
from npulens.chips.identify import identify
from npulens.model.arguments import member_pattern
from npulens.model.lookup import recorded_args
from npulens.model.profile import Profile

# The vendor's threshold.
_LOWERED_CLOCK = 0.95
# A shorter kernel is mostly start-up, which more cores do not shorten.
_SHORTEST_SPREAD_NS = 50_000
_POOR_OCCUPANCY = 0.6
_SHARE_OF_STEP = 0.01
_CUBE_TASKS, _VECTOR_TASKS = ["AI_CORE", "MIX_AIC"], ["AI_VECTOR_CORE", "MIX_AIV"]


def lowered_clock(profile: Profile) -> pl.DataFrame:
    """An idle chip lowers its clock too, so only the clock under a running kernel counts."""
    samples = profile.counters.filter(pl.col("name").str.starts_with("AI Core Freq")).select(
        "time_ns",
        mhz=pl.col("value"),
        of_device=pl.col("process").str.extract(r"NPU (\d+)").cast(pl.Int64, strict=False),
    )
    samples = samples.filter(pl.col("mhz") > 0).sort("time_ns")
    if samples.is_empty():
        return no_occurrences()
    full_mhz = max(profile.capture.rated_mhz or 0, samples.select(pl.col("mhz").max()).item())
    is_per_device = samples["of_device"].count() > 0
    slow = (
        profile.kernels.filter(pl.col("core").ne_missing("AI_CPU"))
        .select("slice", "start_ns", "dur_ns", of_device="device")
        .with_columns(time_ns=pl.col("start_ns") + pl.col("dur_ns") // 2)
        .sort("time_ns")
        .join_asof(
            samples, on="time_ns", by="of_device" if is_per_device else None, check_sortedness=False
        )
        .filter(pl.col("mhz") <= full_mhz * _LOWERED_CLOCK)
        .drop("time_ns")
    )
    if slow.is_empty():
        return no_occurrences()
    lowest_mhz = slow.select(pl.col("mhz").min()).item()
    return device_occurrences(
        profile,
        slow.with_columns(new_ns=pl.col("dur_ns") * pl.col("mhz") / full_mhz),
        advisor="core_clock",
        title="The AI Cores run below their full clock",
        advice=f"These kernels ran at as little as {lowest_mhz:,.0f} MHz of {full_mhz:,.0f}. A "
        "chip does that when it is too hot or at its power limit. Compare its temperature and "
        "power with the other cards' while the job runs, and have its cooling checked.",
        code="npu-smi info",
        area="compute",
        assumption="Their time falls as the clock rises. An upper bound: memory is no faster.",
    )


def too_few_blocks(profile: Profile) -> pl.DataFrame:
    kernels = profile.kernels.filter(pl.col("dur_ns") >= _SHORTEST_SPREAD_NS).join(
        profile.collectives, on="slice", how="anti"
    )
    if kernels.is_empty():
        return no_occurrences()
    on_npu = profile.capture.is_ascend
    kernels = (_on_npu if on_npu else _on_gpu)(profile, kernels)
    # Blocks run in waves of one for each core.
    waves = pl.col("blocks_per_core")
    floor_ns = typical_step_ns(profile) * step_count(profile) * _SHARE_OF_STEP
    rows = (
        kernels.with_columns(occupancy=waves / waves.ceil())
        .filter(waves > 0, pl.col("occupancy") <= _POOR_OCCUPANCY)
        .filter(pl.col("dur_ns").sum().over("op") >= floor_ns)
        .with_columns(
            title=pl.format("{} leaves cores idle", "op"),
            advice=pl.format(
                "It is cut into too few blocks, and keeps {}% of the cores busy. Give it more to "
                "do at once: a larger batch, or one batched call in place of a loop. A long "
                "reduction to a few values can be done in two stages.",
                (pl.col("occupancy") * 100).round().cast(pl.Int64),
            ),
            new_ns=pl.col("dur_ns") * pl.col("occupancy"),
        )
    )
    return device_occurrences(
        profile,
        rows,
        advisor="too_few_blocks",
        area="compute",
        assumption="The same work is spread evenly over all cores. An upper bound.",
    )


def _on_npu(profile: Profile, kernels: pl.DataFrame) -> pl.DataFrame:
    found = identify(profile)
    cube = vector = None
    if found.fitting:
        cube, vector = found.fitting[0].cube_cores, found.fitting[0].vector_cores
    # A guess at the chip must not make a kernel that fills a smaller one look wasteful.
    is_guess = len({chip.cube_cores for chip in found.fitting}) != 1
    core, blocks = pl.col("core"), pl.col("block_dim")
    cores = (
        pl.when(core.is_in(_CUBE_TASKS))
        .then(pl.lit(found.cube_cores or cube, pl.Int64))
        .when(core.is_in(_VECTOR_TASKS))
        .then(pl.lit(vector, pl.Int64))
    )
    blocks_per_core = pl.when((blocks < cores) | (not is_guess)).then(blocks / cores)
    return kernels.with_columns(op=op_type(), blocks_per_core=blocks_per_core)


def _on_gpu(profile: Profile, kernels: pl.DataFrame) -> pl.DataFrame:
    """A multiprocessor holds several blocks at once, so only fewer than one each is a sure sign."""
    number = pl.col("args").str.extract(member_pattern("blocks per SM", r"[\d.]+"))
    per_core = number.cast(pl.Float64, strict=False)
    return kernels.with_columns(recorded_args(profile).gather(kernels["slice"])).with_columns(
        op=pl.coalesce(profile.slices["name"].gather(kernels["launcher"]), "name"),
        blocks_per_core=pl.when(per_core < 1).then(per_core),
    )
