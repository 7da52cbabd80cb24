"""Everything that the details panel and the timeline's arrows show about some slices."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import polars as pl

from npulens.model.arguments import input_dtypes, input_shapes
from npulens.model.device_tasks import device_tasks, task_index
from npulens.model.lookup import call_stacks, recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.stacks import source_line
from npulens.model.tables import NO_SLICE, Ints, as_ints, slice_ids
from npulens.views.core.level_of_detail import RowIndex

MAX_ROUTES = 50
_WORK_COLUMNS = ("slice", "launcher", "launch_call", "start_ns", "dur_ns")
_SHOWN_ELSEWHERE = ("Input Dims", "Input type")


class Extent(TypedDict):
    start_ns: int
    end_ns: int


class SliceDetails:
    def __init__(self, profile: Profile, rows: RowIndex) -> None:
        self._profile = profile
        self._rows = rows

    def describe(self, slices: Sequence[int]) -> dict[str, object]:
        """One record per slice, and a `places` row for each slice that a record mentions."""
        profile = self._profile
        ids = np.array(slices, np.int64)
        routes, links = self._routes_of(ids), self._links_of(ids)
        ops = self._launcher_or_self(ids)
        forward = self._forward_ops(ops)
        kernel_count, device_ns = task_index(profile).totals(ids)
        records = (
            profile.slices[ids]
            .select("id", "category", "self_ns", "parent")
            .with_columns(
                call_stacks(profile, np.where(forward == NO_SLICE, ops, forward)),
                recorded_args(profile).gather(ids),
                **self._neighbours(ids),
                kernel_count=kernel_count,
                device_ns=device_ns,
                is_backward=forward != NO_SLICE,
            )
            .with_columns(
                shapes=input_shapes(), dtypes=input_dtypes(), source=source_line(pl.col("stack"))
            )
            .join(routes.group_by("id").agg(routes="route"), on="id", how="left")
            .join(links.group_by("id").agg(links=pl.struct(pl.exclude("id"))), on="id", how="left")
            .join(self._kernel_rows(ids), on="id", how="left")
            .sort("id")
        )
        mentioned = pl.concat(
            [
                *records.select("id", "parent", "child", "previous", "next"),
                routes["route"].explode(empty_as_null=False),
                links["other"],
            ]
        )
        return {
            "records": [_as_text(each, profile.args(each["id"])) for each in records.to_dicts()],
            "places": self.places(as_ints(mentioned.drop_nulls().unique().sort())),
        }

    def extent(self, slices: Sequence[int]) -> Extent:
        index, ids = slice_index(self._profile), np.array(slices, np.int64)
        return {"start_ns": int(index.start[ids].min()), "end_ns": int(index.end[ids].max())}

    def places(self, ids: Ints) -> pl.DataFrame:
        return self._profile.slices[ids].select(
            pl.col("id", "track", "depth").cast(pl.Int32),
            "name",
            "start_ns",
            end_ns=pl.col("start_ns") + pl.col("dur_ns"),
        )

    def _neighbours(self, ids: Ints) -> dict[str, pl.Series]:
        parent = slice_index(self._profile).parent
        following = np.minimum(ids + 1, len(parent) - 1)
        return {
            "child": slice_ids(np.where(parent[following] == ids, following, NO_SLICE)),
            "previous": slice_ids(self._rows.along_row(ids, -1)),
            "next": slice_ids(self._rows.along_row(ids, 1)),
        }

    @cached_property
    def _work(self) -> pl.DataFrame:
        return device_tasks(self._profile).select(_WORK_COLUMNS)

    def _launcher_or_self(self, ids: Ints) -> Ints:
        """A kernel has no stack of its own, so it shows that of the op that launched it."""
        work = pl.DataFrame({"slice": ids}).join(
            self._work, on="slice", how="left", maintain_order="left"
        )
        return as_ints(work["launcher"].fill_null(work["slice"]))

    def _forward_ops(self, ids: Ints) -> Ints:
        """For a slice of the backward pass, the op whose gradient it computes."""
        owner, ancestor = slice_index(self._profile).ancestry(ids)
        pairs = self._profile.flows.filter(category="fwdbwd")
        found = pl.DataFrame({"owner": owner, "target": ancestor}).join(pairs, on="target")
        forward = np.full(len(ids), NO_SLICE)
        forward[as_ints(found["owner"])] = as_ints(found["source"])
        return forward

    def _routes_of(self, ids: Ints) -> pl.DataFrame:
        """Op, enqueue, dequeue, launch call and kernel: for a slice's work, or for itself."""
        owner, launched = task_index(self._profile).launched(ids, MAX_ROUTES)
        work = pl.DataFrame(
            {"id": np.concatenate([ids[owner], ids]), "slice": np.concatenate([launched, ids])}
        ).join(self._work, on="slice")
        dequeue = slice_index(self._profile).caller(as_ints(work["launch_call"]), "task_queue")
        queue = self._profile.flows.filter(pl.col("category") == "async_task_queue")
        stops = pl.concat_list("launcher", "enqueue", "dequeue", "launch_call", "slice")
        return (
            work.with_columns(dequeue=slice_ids(dequeue))
            .join(queue.select(enqueue="source", dequeue="target"), on="dequeue", how="left")
            .unique(["id", "slice"])
            .sort("start_ns", "slice")
            .select("id", route=stops.list.drop_nulls())
        )

    def _links_of(self, ids: Ints) -> pl.DataFrame:
        def touching(near: str, far: str) -> pl.DataFrame:
            return self._profile.flows.filter(pl.col(near).is_in(pl.Series(ids).implode())).select(
                "category", id=near, other=far, is_outgoing=pl.lit(near == "source")
            )

        links = pl.concat([touching("target", "source"), touching("source", "target")])
        return links.filter(pl.int_range(pl.len()).over("id") < MAX_ROUTES)

    def _kernel_rows(self, ids: Ints) -> pl.DataFrame:
        return self._profile.kernels.filter(pl.col("slice").is_in(pl.Series(ids).implode())).select(
            id="slice", kernel=pl.struct(pl.exclude("name", *_WORK_COLUMNS))
        )


def _as_text(record: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Tensors and arguments as pairs of text, since JavaScript would round large integers."""
    kernel = {key: value for key, value in (record["kernel"] or {}).items() if value is not None}

    def tensors(side: str) -> list[tuple[str, str]]:
        parts = (kernel.pop(f"{side}_{part}", None) for part in ("shapes", "dtypes", "formats"))
        return _tensors(*parts)

    inputs = tensors("input") or _tensors(record["shapes"], record["dtypes"])
    outputs = tensors("output")
    del record["shapes"], record["dtypes"]
    return record | {
        "inputs": inputs,
        "outputs": outputs,
        "kernel": list(kernel.items()),
        "args": [(k, str(v)) for k, v in arguments.items() if k not in _SHOWN_ELSEWHERE],
    }


def _tensors(shapes: list[list[int]] | None, *traits: list[str] | None) -> list[tuple[str, str]]:
    return [
        (
            " × ".join(map(str, shape)),
            " ".join(trait[slot] for trait in traits if trait and slot < len(trait)).strip(),
        )
        for slot, shape in enumerate(shapes or [])
    ]
