"""Hardware metrics summed over a selection."""

from typing import Annotated, TypedDict, cast

import numpy as np
import polars as pl

from npulens.analysis.pipes import memory_measures, pipe_measures
from npulens.analysis.roofline import kernel_groups
from npulens.model.lookup import launch_index
from npulens.model.profile import Profile
from npulens.model.tables import Ints
from npulens.views.core.questions import Columns

# About 1 MB of a saved page.
_MOST_SAVED_KERNELS = 25_000


class Measure(TypedDict):
    """The metric is `part / whole`. For a pipe, they are its busy time and its cores' time."""

    name: str
    part: float
    whole: float


class GroupTime(TypedDict):
    # A row of the roofline.
    row: int
    dur_ns: float


class Metrics(TypedDict):
    kernels: int
    dur_ns: float
    measures: list[Measure]
    # The groups that these kernels are in, by row.
    groups: list[GroupTime]
    # How many of the profile's kernels a saved page lacks.
    left_out: int


class MeasureOfEach(TypedDict):
    name: str
    part: Annotated[pl.Series, pl.Float64]
    whole: Annotated[pl.Series, pl.Float64]


class MetricsOfEach(TypedDict):
    columns: Annotated[
        pl.DataFrame,
        Columns(start_ns=pl.Int64, dur_ns=pl.Int64, group=pl.Int32, owners=pl.List(pl.Int32)),
    ]
    measures: list[MeasureOfEach]
    left_out: int


class KernelMetrics:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._measures = pipe_measures(profile.kernels) | memory_measures(profile.kernels)
        members = kernel_groups(profile).select(
            slice="slices", group=pl.int_range(pl.len(), dtype=pl.Int32)
        )
        self._kernels = profile.kernels.join(
            members.explode("slice", empty_as_null=False),
            on="slice",
            how="left",
            maintain_order="left",
        )
        self._longest_of_groups = members["slice"].list.first()

    def total(
        self,
        slices: list[int] | None = None,
        start_ns: float | None = None,
        end_ns: float | None = None,
    ) -> Metrics:
        """Over the kernels that some slices are or launched, those in a span, or all of them."""
        kernels = self._kernels
        weight = pl.lit(1.0)
        if slices is not None:
            owned = self._owned(np.array(slices, np.int64))
            kernels = kernels.join(owned, on="slice", how="semi")
        if start_ns is not None and end_ns is not None:
            start, end = pl.col("start_ns"), pl.col("start_ns") + pl.col("dur_ns")
            inside_ns = pl.min_horizontal(end, end_ns) - pl.max_horizontal(start, start_ns)
            kernels = kernels.filter(inside_ns > 0)
            # A kernel that the span cuts counts by the share of it that is inside.
            weight = inside_ns / pl.col("dur_ns")

        def summed(figure: pl.Expr) -> float:
            return float(kernels.select((figure * weight).sum()).item())

        timed = kernels.select(row="group", dur_ns=pl.col("dur_ns") * weight).drop_nulls("row")
        groups = timed.group_by("row").sum().sort("row")
        return {
            "groups": cast(list[GroupTime], groups.to_dicts()),
            "kernels": kernels.height,
            "dur_ns": summed(pl.col("dur_ns")),
            "measures": [
                {"name": name, "part": summed(part), "whole": summed(whole)}
                for name, (part, whole) in self._measures.items()
            ],
            "left_out": 0,
        }

    def each(self) -> MetricsOfEach:
        """The terms of `total`, for a saved page to sum. Only the longest kernels are kept."""
        all_kernels = self._kernels
        # A click on the roofline selects a group's longest kernel, however short that is.
        is_clickable = pl.col("slice").is_in(self._longest_of_groups.implode())
        kernels = all_kernels.top_k(_MOST_SAVED_KERNELS, by=[is_clickable, "dur_ns"]).sort("slice")
        owners = (
            self._owned(np.arange(self._profile.slices.height))
            .join(kernels, on="slice", how="semi")
            .sort("slice", "owner")
            .group_by("slice", maintain_order=True)
            .agg(pl.col("owner").cast(pl.Int32))
        )
        columns = kernels.join(owners, on="slice", how="left", maintain_order="left")
        return {
            "columns": columns.select(
                "start_ns", "dur_ns", pl.col("group").fill_null(-1), owners="owner"
            ),
            "measures": [
                cast(
                    MeasureOfEach,
                    {"name": name, **kernels.select(part=part, whole=whole).to_dict()},
                )
                for name, (part, whole) in self._measures.items()
            ],
            "left_out": all_kernels.height - kernels.height,
        }

    def _owned(self, ids: Ints) -> pl.DataFrame:
        """Pairs of an `owner` among `ids` and the `slice` of a kernel that it is or launched."""
        kernels = self._profile.kernels
        position, launched = launch_index(self._profile).launched(ids)
        direct = pl.concat(kernels.select("slice", owner=role) for role in ("slice", "launch_call"))
        return pl.concat(
            [
                pl.DataFrame({"slice": launched, "owner": ids[position]}, direct.schema),
                direct.filter(pl.col("owner").is_in(pl.Series(ids).implode())),
            ]
        )
