"""Everything that the details panel and the timeline's arrows show about some slices."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypedDict

import numpy as np
import polars as pl

from npulens.model.arguments import input_dtypes, input_shapes, parse_arguments, raw_members
from npulens.model.device_tasks import device_tasks, task_index
from npulens.model.lookup import call_stacks, recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.stacks import source_line
from npulens.model.tables import NO_SLICE, Ints, as_ints, distinct_rows, slice_ids
from npulens.views.core.level_of_detail import RowIndex

MAX_ROUTES = 50
_WORK_COLUMNS = ("slice", "launcher", "launch_call", "start_ns", "dur_ns")
_SHOWN_ELSEWHERE = ("Input Dims", "Input type")
_BY_ID: dict[str, Any] = {"on": "id", "how": "left", "maintain_order": "left"}

Fields: TypeAlias = dict[str, Any]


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
        ids = np.sort(np.array(slices, np.int64))
        routes, links = self._routes_of(ids), self._links_of(ids)
        ops = self._launcher_or_self(ids)
        forward = self._forward_ops(ops)
        kernel_count, device_ns = task_index(profile).totals(ids)
        records = (
            profile.slices[ids]
            .select("id", "category", "self_ns", "parent")
            .with_columns(
                **self._neighbours(ids),
                kernel_count=kernel_count,
                device_ns=device_ns,
                is_backward=forward != NO_SLICE,
            )
            .join(routes.group_by("id").agg(routes="route"), **_BY_ID)
            .join(links.group_by("id").agg(links=pl.struct(pl.exclude("id"))), **_BY_ID)
        )
        args = recorded_args(profile).gather(ids).to_frame("args")
        operands = records.select("id").join(self._kernel_rows(ids), **_BY_ID).drop("id")
        operands = operands.hstack(args.select(text=raw_members(*_SHOWN_ELSEWHERE)))
        stacks = call_stacks(profile, np.where(forward == NO_SLICE, ops, forward)).to_frame()
        texts = zip(
            _once_each(stacks, _stack_fields),
            _once_each(operands, _operand_fields),
            map(_argument_pairs, args["args"].to_list()),
            strict=True,
        )
        mentioned = pl.concat(
            [
                *records.select("id", "parent", "child", "previous", "next"),
                routes["route"].explode(empty_as_null=False),
                links["other"],
            ]
        )
        return {
            "records": [
                {**record, **stack, **tensors, "args": pairs}
                for record, (stack, tensors, pairs) in zip(records.to_dicts(), texts, strict=True)
            ],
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


def _once_each(
    rows: pl.DataFrame, convert: Callable[[pl.DataFrame], list[Fields]]
) -> Iterator[Fields]:
    """Models repeat themselves, and a saved page describes slices by the hundred thousand."""
    distinct, position = distinct_rows(rows)
    return map(convert(distinct).__getitem__, position.tolist())


def _stack_fields(stacks: pl.DataFrame) -> list[Fields]:
    return stacks.with_columns(source=source_line(pl.col("stack"))).to_dicts()


def _operand_fields(operands: pl.DataFrame) -> list[Fields]:
    typed = operands.rename({"text": "args"}).select(
        "kernel", shapes=input_shapes(), dtypes=input_dtypes()
    )
    return list(map(_operands_as_text, typed.to_dicts()))


def _argument_pairs(text: str | None) -> list[tuple[str, str]]:
    """As text, since JavaScript would round large integers."""
    arguments = parse_arguments(text)
    return [(key, str(value)) for key, value in arguments.items() if key not in _SHOWN_ELSEWHERE]


def _operands_as_text(record: Fields) -> Fields:
    kernel = {key: value for key, value in (record["kernel"] or {}).items() if value is not None}

    def tensors(side: str) -> list[tuple[str, str]]:
        parts = (kernel.pop(f"{side}_{part}", None) for part in ("shapes", "dtypes", "formats"))
        return _tensors(*parts)

    inputs = tensors("input") or _tensors(record["shapes"], record["dtypes"])
    outputs = tensors("output")
    return {"inputs": inputs, "outputs": outputs, "kernel": list(kernel.items())}


def _tensors(shapes: list[list[int]] | None, *traits: list[str] | None) -> list[tuple[str, str]]:
    return [
        (
            " × ".join(map(str, shape)),
            " ".join(trait[slot] for trait in traits if trait and slot < len(trait)).strip(),
        )
        for slot, shape in enumerate(shapes or [])
    ]
