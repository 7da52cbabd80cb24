"""Reads PyTorch's execution trace, which says which tensors each op of a profile took and made."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from npulens.errors import InputError
from npulens.model.arguments import int_arg
from npulens.model.lookup import slices_on
from npulens.model.profile import Profile
from npulens.model.tables import TENSOR_USES
from npulens.readers.unpacking import head_of, whole_chunks

# It is parsed whole, which takes about as much memory again.
MAX_BYTES = 2 << 30
_PID = re.compile(rb'"pid"\s*:\s*(\d+)')
_HEAD_BYTES = 512
_CASTS = ("aten::type_as", "aten::to")


class _Values(msgspec.Struct):
    values: list[Any]


class _Attribute(msgspec.Struct, gc=False):
    name: str
    value: Any = None


class _Node(msgspec.Struct):
    """Schema 1.0.1 has plain lists, `parent` and `rf_id`. Later ones have the others."""

    id: int
    name: str
    inputs: _Values | list[Any]
    outputs: _Values | list[Any]
    parent: int | None = None
    rf_id: int | None = None
    ctrl_deps: int | None = None
    attrs: list[_Attribute] = []

    @property
    def call_id(self) -> int | None:
        return next((each.value for each in self.attrs if each.name == "rf_id"), self.rf_id)


class _File(msgspec.Struct):
    nodes: list[_Node]


def read_tensor_uses(profile: Profile, candidates: Sequence[Path]) -> pl.DataFrame:
    """From the first of these execution traces that is of the same run as the profile."""
    ops = slices_on(profile, pl.col("kind") == "host_ops").filter(
        pl.col("name").str.contains("::", literal=True)
    )
    ops = ops.sort("start_ns", "id").select(
        "name", slice="id", call_id=int_arg("Record function id")
    )
    for path in candidates:
        if _is_same_process(profile, path):
            nodes = _nodes(path)
            if (slices := _slices_of(nodes, ops)) is not None:
                return _uses(nodes, slices)
    raise InputError(
        f"{candidates[0]} is an execution trace of another run, so matches do not use it."
    )


def _is_same_process(profile: Profile, path: Path) -> bool:
    found = _PID.search(head_of(path, _HEAD_BYTES))
    # An Ascend trace numbers its processes in its own way.
    return profile.capture.is_ascend or not found or found[1].decode() in profile.tracks["pid"]


def _nodes(path: Path) -> list[_Node]:
    text = bytearray()
    for chunk in whole_chunks(path):
        text += chunk
        if max(len(text), path.stat().st_size) > MAX_BYTES:
            limit = f"{MAX_BYTES >> 30} GiB"
            raise InputError(f"{path} is over the limit of {limit}. Record fewer steps.")
    try:
        nodes = msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"), type=_File).nodes
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} cannot be read as an execution trace: {error}. "
            "The file is whole only after the observer's unregister_callback()."
        ) from None
    # A node is written when it ends, but numbered when it starts.
    return sorted((node for node in nodes if "::" in node.name), key=lambda node: node.id)


def _slices_of(nodes: list[_Node], ops: pl.DataFrame) -> pl.Series | None:
    """Each node's slice, or None if the two files do not hold the same ops."""
    listed = pl.DataFrame(
        {"name": [node.name for node in nodes], "call_id": [node.call_id for node in nodes]},
        {"name": pl.String, "call_id": pl.Int64},
        strict=False,
    )
    if ops["call_id"].count():
        known = ops.drop_nulls("call_id").unique("call_id")
        paired = listed.join(known, on="call_id", how="left", maintain_order="left")
        is_same = paired["slice"].count() and (paired["name"] == paired["name_right"]).all()
    else:
        # Ascend's profiler records no ids, so the nth call of an op is paired with the nth.
        nth = pl.int_range(pl.len()).over("name")
        paired = listed.with_columns(nth=nth).join(
            ops.with_columns(nth=nth), on=["name", "nth"], how="left", maintain_order="left"
        )
        names = [
            each["name"].filter(each["name"].str.starts_with("aten::")) for each in (listed, ops)
        ]
        is_same = len(names[0]) and names[0].sort().equals(names[1].sort())
    return paired["slice"] if is_same else None


def _uses(nodes: list[_Node], slices: pl.Series) -> pl.DataFrame:
    op_ids = {node.id for node in nodes if not node.name.startswith("autograd::")}
    # PyTorch names a tensor by its address, which later tensors use again.
    current: dict[tuple[Any, ...], int] = {}
    rows: list[tuple[int | None, int, bool, bool, str | None]] = []
    for node, slice_id in zip(nodes, slices, strict=True):
        if node.id not in op_ids or (node.ctrl_deps or node.parent) in op_ids:
            continue
        taken = list(_tensors(node.inputs))
        made = list(_tensors(node.outputs))
        # As with a cast to the dtype that the tensor has already.
        if made and set(made) <= set(taken) and not _writes(node, taken):
            continue
        arguments: str | None = ";".join(map(_number_text, _values(node.inputs)))
        for tensor in taken:
            value = current.setdefault(tensor, len(rows))
            rows.append((slice_id, value, False, tensor[3] == 1, arguments))
            arguments = None
        for tensor in made:
            current[tensor] = len(rows)
            rows.append((slice_id, len(rows), True, tensor[3] == 1, None))
    uses = pl.DataFrame(rows, TENSOR_USES, orient="row")
    return uses.drop_nulls("slice").sort("slice", maintain_order=True)


def _writes(node: _Node, taken: list[tuple[Any, ...]]) -> bool:
    """In place, or into the tensor given as `out`."""
    return node.name.endswith("_") or (len(taken) > 1 and node.name not in _CASTS)


def _values(listed: _Values | list[Any]) -> list[Any]:
    return listed.values if isinstance(listed, _Values) else listed


def _number_text(value: object) -> str:
    """As torch.profiler writes its Concrete Inputs."""
    items = value if isinstance(value, list) else [value]
    is_number = all(isinstance(item, int | float) or item in ("inf", "-inf") for item in items)
    return str(value) if is_number else ""


def _tensors(values: _Values | list[Any]) -> Iterator[tuple[Any, ...]]:
    """A tensor is its id, storage, offset, element count, element size and device."""
    for value in _values(values):
        match value:
            case [int(), int(), int(), int(), int(size), str()]:
                # An undefined tensor, such as an absent bias, has elements of no size.
                yield from [tuple(value)] if size else []
            case [list(), *_]:
                yield from _tensors(value)
