"""Hardware counters that cannot be true, as graph replay and counter overflow write them."""

import polars as pl
import polars.selectors as cs

from npulens.model.notes import Warn, counted

# Counters and durations come from different clocks, so a true share can be a little over 1.
_MOST_SHARE = 1.25
_CLOCK_SLACK_NS = 1000
_VECTOR = cs.starts_with("aiv")
_SHARES = cs.ends_with("_ratio", "_rate")
# Chips with unified cores name their pipes without a prefix.
_CUBE = ~_VECTOR & (
    cs.matches(r"^(?:aic|cube_|total_cycles|(?:mac|vec|scalar|mte\d|fixpipe)_)") | _SHARES
)


def without_impossible_counters(kernels: pl.DataFrame, file_name: str, warn: Warn) -> pl.DataFrame:
    """A core type's counters share one count of cycles, so one false figure voids all of them."""
    faults = []
    for core, core_ns in ((_CUBE, "aicore_ns"), (_VECTOR, "aiv_ns")):
        names = cs.expand_selector(kernels, core & cs.numeric())
        is_false = pl.any_horizontal(
            False, *(_is_impossible(name, core_ns, names) for name in names)
        )
        faults.append((names, kernels.with_columns(is_false=is_false.fill_null(False))["is_false"]))
    if not (count := int((faults[0][1] | faults[1][1]).sum())):
        return kernels
    warn(
        f"{file_name}: impossible hardware counters in {counted(count, 'kernel')}, such as a "
        "utilisation over 100%, are shown as unknown."
    )
    return kernels.with_columns(
        pl.when(~is_false).then(name).alias(name) for names, is_false in faults for name in names
    )


def _is_impossible(name: str, core_ns: str, names: tuple[str, ...]) -> pl.Expr:
    value = pl.col(name)
    is_wrong = (value < 0) | value.is_infinite()
    if name.endswith("_percent"):
        return is_wrong | (value.fill_nan(None) > 100 * _MOST_SHARE)
    if name.endswith(("_ratio", "_rate")):
        return is_wrong | (value.cast(pl.Float64).fill_nan(None) > _MOST_SHARE)
    if name.endswith("_ns"):
        # A kernel without a usable end has no duration, which says nothing about its counters.
        duration = pl.when(pl.col("dur_ns") > 0).then("dur_ns")
        whole = pl.col(core_ns) if name != core_ns and core_ns in names else duration
        return is_wrong | (value > whole * _MOST_SHARE + _CLOCK_SLACK_NS)
    return is_wrong
