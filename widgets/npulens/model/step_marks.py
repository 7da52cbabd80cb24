"""The steps that a program marked on the host. `docs/serving.md` lists the engines' marks."""

import polars as pl

from npulens.model.layout import Layout
from npulens.model.tables import STEPS, conform

_PROFILER_STEP = "ProfilerStep#"
_VLLM = (
    r"^execute_(?:\d+_)?context_(?<prefills>\d+)(?:\((?:sq)?(?<prefill_tokens>\d+)[^)]*\))?"
    r"_generation_(?<decodes>\d+)(?:\((?:sq)?(?<decode_tokens>\d+))?"
)
_OLD_VLLM = r"^execute_new_(?<prefills>\d+)_cached_(?<decodes>\d+)$"
_SGLANG = r"^step\[(?<mode>[A-Z_0-9]+) bs=(?<batch_size>\d+)(?: toks=(?<tokens>\d+))?"
# The passes of a draft model serve the step before them, and are not steps themselves.
_SGLANG_KINDS = {
    **dict.fromkeys(("EXTEND", "SPLIT_PREFILL", "DLLM_EXTEND", "PREFILL"), "prefill"),
    **dict.fromkeys(("DECODE", "TARGET_VERIFY", "VERIFY"), "decode"),
    "MIXED": "mixed",
    "IDLE": None,
}
_NAME, _START = pl.col("name"), pl.col("start_ns")
_END = _START + pl.col("dur_ns")


def find_steps(layout: Layout) -> pl.DataFrame:
    """One row for each step of each process, with the columns of `Profile.steps` and `pid`."""
    on_host = layout.tracks.filter(kind="host_ops")["id"].implode()
    marks = (
        layout.slices.lazy()
        .filter(_NAME.str.contains(rf"^(?:{_PROFILER_STEP}|execute_|step\[)"))
        .filter(pl.col("track").is_in(on_host))
        .select(
            "name",
            "start_ns",
            "dur_ns",
            slice="id",
            pid=pl.lit(layout.tracks["pid"]).gather("track"),
        )
        .collect()
    )
    steps = marks.with_columns(
        step=_NAME.str.extract(rf"^{_PROFILER_STEP}(.*)").cast(pl.Int64, strict=False)
    ).drop_nulls("step")
    if steps.height < marks.height and (served := _engine_steps(marks)).height:
        steps = served if _says_less(steps, served, layout) else _described(steps, served)
    return (
        conform(steps, STEPS)
        .select(*STEPS, "pid")
        .with_columns(is_inferred=False)
        .sort("start_ns", "step")
    )


def joint_kind() -> pl.Expr:
    """The `kind` of several rows taken as one."""
    kinds = pl.col("kind").drop_nulls()
    return (
        pl.when(kinds.n_unique() > 1).then(pl.lit("mixed")).otherwise(kinds.first()).alias("kind")
    )


def spanning(*frames: pl.DataFrame) -> pl.DataFrame:
    """Steps that run from the first to the last of the rows that name them."""
    return (
        pl.concat(conform(frame, STEPS).select(*STEPS) for frame in frames)
        .drop_nulls("step")
        .group_by("step")
        .agg(
            _START.min(),
            joint_kind(),
            pl.col("batch_size", "tokens").max(),
            pl.col("is_inferred").any(),
            dur_ns=_END.max() - _START.min(),
        )
        .pipe(conform, STEPS)
        .sort("start_ns", "step")
    )


def _engine_steps(marks: pl.DataFrame) -> pl.DataFrame:
    """Numbered from 0 in each process. Of marks inside one another, the outermost counts."""
    is_inside = (_END.cum_max().shift().over("pid") > _START).fill_null(False)
    return (
        pl.concat([_vllm(marks, _VLLM), _vllm(marks, _OLD_VLLM), _sglang(marks)], how="diagonal")
        .sort("start_ns", -_END)
        .filter(~is_inside)
        .select(
            *("slice", "start_ns", "dur_ns", "pid", "kind", "batch_size", "tokens"),
            step=pl.int_range(pl.len()).over("pid"),
        )
    )


def _parsed(marks: pl.DataFrame, pattern: str) -> pl.DataFrame:
    fitting = marks.filter(_NAME.str.contains(pattern))
    return fitting.with_columns(_NAME.str.extract_groups(pattern).struct.unnest())


def _number(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Int64, strict=False)


def _vllm(marks: pl.DataFrame, pattern: str) -> pl.DataFrame:
    counts = dict.fromkeys(("prefills", "decodes", "prefill_tokens", "decode_tokens"), pl.String)
    has_prefill, has_decode = _number("prefills") > 0, _number("decodes") > 0
    return conform(_parsed(marks, pattern), pl.Schema(counts)).with_columns(
        kind=pl.when(has_prefill, has_decode)
        .then(pl.lit("mixed"))
        .when(has_prefill)
        .then(pl.lit("prefill"))
        .when(has_decode)
        .then(pl.lit("decode")),
        batch_size=_number("prefills") + _number("decodes"),
        tokens=_number("prefill_tokens") + _number("decode_tokens"),
    )


def _sglang(marks: pl.DataFrame) -> pl.DataFrame:
    mode, batch_size = pl.col("mode"), _number("batch_size")
    return (
        _parsed(marks, _SGLANG)
        .filter(~mode.str.contains("DRAFT"))
        .with_columns(
            batch_size,
            kind=mode.replace_strict(_SGLANG_KINDS, default=None, return_dtype=pl.String),
            tokens=pl.coalesce(_number("tokens"), pl.when(mode == "DECODE").then(batch_size)),
        )
    )


def _says_less(steps: pl.DataFrame, served: pl.DataFrame, layout: Layout) -> bool:
    """A profiler that is never told of steps marks one around everything.

    In reinforcement learning, however, one training step does hold many of the engine's.
    """
    if steps["step"].n_unique() != 1:
        return steps.is_empty()
    is_training = layout.slices["name"].str.starts_with("autograd::engine::").any()
    return served["step"].n_unique() > 1 and not is_training


def _described(steps: pl.DataFrame, served: pl.DataFrame) -> pl.DataFrame:
    """The profiler's steps, with what the engine's marks inside them say."""
    owners = steps.select("pid", "start_ns", owner="slice", owner_end_ns=_END).sort("start_ns")
    facts = (
        served.join_asof(owners, on="start_ns", by="pid", check_sortedness=False)
        .filter(pl.col("owner_end_ns") > _START)
        .group_by(slice="owner")
        .agg(
            joint_kind(),
            pl.col("batch_size").max(),
            tokens=pl.when(~pl.col("tokens").has_nulls()).then(pl.sum("tokens")),
        )
    )
    return steps.join(facts, on="slice", how="left")
