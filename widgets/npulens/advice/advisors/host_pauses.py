"""Host time that launches nothing: loading data, collecting garbage and allocating memory."""

import polars as pl

from npulens.advice.findings import host_occurrences, skipping
from npulens.advice.host_calls import per_process, slices_named
from npulens.advice.wording import sentences
from npulens.advice.workload import step_count, workload_of
from npulens.model.profile import Profile

# These three thresholds are the vendor's.
_SLOW_BATCH_NS = 10_000_000
_SLOW_COLLECTION_NS = 1_000_000
_SLOW_ALLOCATOR_NS = 10_000_000

LOADER_CALL = r"^enumerate\(DataLoader\)#"
_DRIVER_MEMORY = (
    r"(?:^|@)(?:aclMallocMemInner|aclrt(?:Malloc(?:Align32|Physical)?|Free(?:Physical)?)|"
    r"(?:cuda|hip)(?:Malloc|Free)|cuMem(?:Create|Release))$"
)


def slow_data_loading(profile: Profile) -> pl.DataFrame:
    fetches = slices_named(profile, "host_ops", LOADER_CALL)
    advice = (
        pl.when(pl.col("name").str.contains("SingleProcess"))
        .then(pl.lit("Batches are loaded in the training process itself. Set `num_workers`."))
        .otherwise(
            pl.lit(
                "The workers are too slow. Raise `num_workers` and `prefetch_factor`, "
                "and check that core binding leaves them cores. If only an epoch's first batch is "
                "slow, set `persistent_workers=True`."
            )
        )
    )
    return host_occurrences(
        profile,
        fetches.filter(pl.col("dur_ns") >= _SLOW_BATCH_NS).with_columns(
            advice=advice + " Keep the data unpacked on a local disk.", scaled=pl.concat_list("id")
        ),
        advisor="data_loader",
        title="The step waits for the DataLoader",
        code="DataLoader(dataset, ..., num_workers=8, persistent_workers=True"
        + (", pin_memory=True)" if workload_of(profile).device else ")"),
        factor=0.0,
        assumption="Each batch is ready when it is asked for.",
    )


def garbage_collection(profile: Profile) -> pl.DataFrame:
    pauses = pl.concat(
        [
            slices_named(profile, "other", "^GC$"),
            slices_named(profile, "python_frames", "^(?:Python GC|<built-in function collect>)$"),
        ]
    )
    is_megatron = workload_of(profile).framework == "megatron"
    return host_occurrences(
        profile,
        pauses.filter(pl.col("dur_ns") >= _SLOW_COLLECTION_NS).with_columns(**skipping()),
        advisor="garbage_collection",
        title="Python's garbage collector stops the host",
        advice="No Python thread runs during a collection, and in a job every other rank then "
        "waits for this one. Collect by hand, seldom, and at the same step on every rank.",
        code="--manual-gc --manual-gc-interval 100"
        if is_megatron
        else "gc.disable()  # once the model is built\nif step % 100 == 0:\n    gc.collect()",
        assumption="No collection falls in these steps.",
    )


def allocator_churn(profile: Profile) -> pl.DataFrame:
    calls = slices_named(profile, "runtime", _DRIVER_MEMORY)
    # One of these calls may make another.
    calls = calls.filter(~pl.col("parent").is_in(pl.col("id").implode()).fill_null(False))
    per_step_ns = per_process(profile, calls, pl.col("dur_ns").sum()) / step_count(profile)
    calls = calls.filter(per_step_ns >= _SLOW_ALLOCATOR_NS)
    api = "npu" if workload_of(profile).device == "npu" else "cuda"
    variable = f"PYTORCH_{api.upper()}_ALLOC_CONF"
    is_set = "expandable_segments:True" in profile.capture.environment.get(variable, "")
    advice = sentences(
        "PyTorch's cache had no fitting block, so it went to the driver. That is normal in the "
        "first steps: profile later ones.",
        None if is_set else "If it goes on, let segments grow, so that memory fragments less.",
        f"Memory was also given back: remove any `torch.{api}.empty_cache()` from the loop, and "
        "lower the batch size if the device is nearly full."
        if calls["name"].str.contains("Free|Release").any()
        else None,
    )
    found = host_occurrences(
        profile,
        calls.with_columns(scaled=pl.concat_list("id")),
        advisor="allocator",
        title="Device memory is allocated or freed through the driver",
        advice=advice,
        code=None if is_set else f"export {variable}=expandable_segments:True",
        factor=0.0,
        assumption="Every block comes from PyTorch's cache.",
    )
    # Which op misses the cache is a matter of chance.
    return found.with_columns(source=pl.lit(None, pl.String))
