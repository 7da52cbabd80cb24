"""Where each collective's time went, and the traffic between ranks.

Text exports have `communication.json` and `communication_matrix.json`; databases have the same
figures in `analysis.db`. Both give milliseconds and decimal megabytes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import msgspec
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import COLLECTIVES, TRAFFIC, conform
from npulens.readers.database.sqlite import is_database, open_database
from npulens.readers.settings import read_json

T = TypeVar("T")
# By step, then "p2p" or "collective", then "<op>@<group>".
_ByOp: TypeAlias = dict[str, dict[str, dict[str, T]]]

_PHASES = ("wait", "transit", "synchronization", "idle")
# SDMA repeats the traffic of the links inside a server.
_TRANSPORTS = ("RDMA", "HCCS", "PCIE", "SIO")
_TIMINGS = pl.Schema(
    dict.fromkeys(("step", "name", "group"), pl.String)
    | dict.fromkeys(("start_us", "elapse", "megabytes", *_PHASES), pl.Float64)
)
_LINKS = pl.Schema(
    dict.fromkeys(("step", "name", "group", "source_rank", "target_rank", "transport"), pl.String)
    | dict.fromkeys(("megabytes", "transit"), pl.Float64)
)


class _Transfer(msgspec.Struct):
    transport: str | None = msgspec.field(default=None, name="Transport Type")
    megabytes: float | None = msgspec.field(default=None, name="Transit Size(MB)")
    milliseconds: float | None = msgspec.field(default=None, name="Transit Time(ms)")


class _Op(msgspec.Struct):
    times: dict[str, float | None] = msgspec.field(name="Communication Time Info")
    transfers: dict[str, _Transfer] = msgspec.field(default={}, name="Communication Bandwidth Info")


def collective_type(column: str = "name") -> pl.Expr:
    """`allReduce`, from a name such as `hcom_allReduce__586_0_1`."""
    return pl.col(column).str.extract(r"^hcom_([A-Za-z]+)")


def read_timings(path: Path) -> pl.DataFrame:
    timings = _database_timings(path) if is_database(path) else _text_timings(path)
    return timings.with_columns(pl.col("step").str.extract(r"(\d{1,18})").cast(pl.Int64))


def _text_timings(path: Path) -> pl.DataFrame:
    rows = [
        (
            step,
            name,
            group,
            op.times.get("Start Timestamp(us)"),
            op.times.get("Elapse Time(ms)"),
            sum(sizes) if (sizes := _sizes(op)) else None,
            *(op.times.get(f"{phase.title()} Time(ms)") for phase in _PHASES),
        )
        for step, name, group, op in _entries(read_json(path, _ByOp[_Op]))
    ]
    return pl.DataFrame(rows, _TIMINGS, orient="row")


def _sizes(op: _Op) -> list[float]:
    return [link.megabytes or 0.0 for kind, link in op.transfers.items() if kind in _TRANSPORTS]


def _entries(table: _ByOp[T]) -> Iterator[tuple[str, str, str | None, T]]:
    for step, kinds in table.items():
        for ops in kinds.values():
            for key, entry in ops.items():
                name, _, group = key.partition("@")
                yield step, name, group or None, entry


def _database_timings(path: Path) -> pl.DataFrame:
    key = ["name", "group", "step"]
    sources = dict(zip(key, ("hccl_op_name", "group_name", "step"), strict=True))
    with open_database(path) as database:
        times = database.read(
            "CommAnalyzerTime",
            **{name: (source, "text") for name, source in sources.items()},
            start_us=("start_timestamp", "float"),
            elapse=("elapse_time", "float"),
            **{phase: (f"{phase}_time", "float") for phase in _PHASES},
        )
        transfers = database.read(
            "CommAnalyzerBandwidth",
            **{name: (source, "text") for name, source in sources.items()},
            transport=("transport_type", "text"),
            megabytes=("transit_size", "float"),
        )
    # A transport's total is repeated for each size of packet.
    sizes = (
        transfers.filter(pl.col("transport").is_in(_TRANSPORTS))
        .unique([*key, "transport"])
        .group_by(key)
        .agg(pl.col("megabytes").sum())
    )
    return times.join(sizes, on=key, how="left", nulls_equal=True).select(*_TIMINGS)


def with_timings(profile: Profile, timings: pl.DataFrame) -> Profile:
    """Starts are rounded in these tables, so an op takes the nearest row of its name."""
    rows = timings.drop_nulls("start_us").select(
        "name",
        listed_group="group",
        start_ns=(pl.col("start_us") * 1e3 - profile.origin_ns).cast(pl.Int64, strict=False),
        transit_bytes=_millions("megabytes"),
        **{f"{phase}_ns": _millions(phase) for phase in _PHASES},
    )
    collectives = (
        profile.collectives.drop(rows.columns[3:])
        .join_asof(
            rows.drop_nulls("start_ns").sort("start_ns"),
            on="start_ns",
            by="name",
            strategy="nearest",
            check_sortedness=False,
        )
        .with_columns(group=pl.coalesce("listed_group", "group"))
        .drop("listed_group")
    )
    return replace(profile, collectives=conform(collectives, COLLECTIVES))


def read_traffic(path: Path) -> pl.DataFrame:
    """The matrix of what each rank sent to each other, by step, group and type of collective."""
    if is_database(path):
        with open_database(path) as database:
            links = database.read(
                "CommAnalyzerMatrix",
                step=("step", "text"),
                name=("hccl_op_name", "text"),
                group=("group_name", "text"),
                source_rank=("src_rank", "text"),
                target_rank=("dst_rank", "text"),
                transport=("transport_type", "text"),
                megabytes=("transit_size", "float"),
                transit=("transit_time", "float"),
            )
    else:
        rows = [
            (step, name, group, *ranks.partition("-")[::2], *msgspec.structs.astuple(link))
            for step, name, group, op in _entries(read_json(path, _ByOp[dict[str, _Transfer]]))
            for ranks, link in op.items()
        ]
        links = pl.DataFrame(rows, _LINKS, orient="row")
    # The other entries, such as "allreduce-top1", are single ops already counted in the total.
    totals = links.filter(pl.col("name").str.ends_with("-total")).with_columns(
        pl.col("step", "source_rank", "target_rank").str.extract(r"(\d{1,18})").cast(pl.Int64),
        op_type=pl.col("name").str.strip_suffix("-total"),
        bytes=_millions("megabytes"),
        transit_ns=_millions("transit"),
    )
    return totals.select(*TRAFFIC).sort(*TRAFFIC)


def with_global_ranks(traffic: pl.DataFrame, group_ranks: Mapping[str, list[int]]) -> pl.DataFrame:
    """The matrix counts ranks within each group. Those of other groups stay as they are."""
    groups = pl.DataFrame(
        list(group_ranks.items()), {"group": pl.String, "members": pl.List(pl.Int64)}, orient="row"
    )
    members, ends = pl.col("members"), ("source_rank", "target_rank")
    # A number beyond the group's size shows that an export counts globally already.
    is_within = (pl.max_horizontal(ends) < members.list.len().fill_null(0)).all().over("group")
    return (
        traffic.join(groups, on="group", how="left", maintain_order="left")
        .with_columns(
            pl.when(is_within)
            .then(members.list.get(pl.col(end), null_on_oob=True))
            .otherwise(end)
            .alias(end)
            for end in ends
        )
        .drop("members")
    )


def _millions(column: str) -> pl.Expr:
    """Milliseconds as nanoseconds, or megabytes as bytes."""
    return (pl.col(column) * 1e6).round().cast(pl.Int64, strict=False)
