"""Hardware counters, under the names that a trace gives them."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import polars as pl

from npulens.model.tables import COUNTERS, distinct_rows
from npulens.readers.database.sqlite import Database, Kind


class _Counter(NamedTuple):
    table: str
    column: str
    process: str
    # Each `{}` takes one of `labels`.
    name: str
    series: str
    scale: float = 1
    labels: tuple[tuple[str, Kind], ...] = ()


_MIB = 2**-20
_OWNER: tuple[tuple[str, Kind], ...] = (("type", "string_id"),)
_HBM: tuple[tuple[str, Kind], ...] = (("hbmId", "int"), ("type", "string_id"))
_LLC: tuple[tuple[str, Kind], ...] = (("llcId", "int"), ("mode", "string_id"))
_ACC: tuple[tuple[str, Kind], ...] = (("accId", "int"),)
_SOC = "SOC_BANDWIDTH_LEVEL"
_COUNTERS = (
    _Counter("AICORE_FREQ", "freq", "AI Core Freq", "AI Core Freq", "MHz"),
    _Counter("NPU_MEM", "hbm", "NPU MEM", "{}/HBM", "KB", 2**-10, _OWNER),
    _Counter("NPU_MEM", "ddr", "NPU MEM", "{}/DDR", "KB", 2**-10, _OWNER),
    _Counter("HBM", "bandwidth", "HBM", "HBM {}/{}", "MB/s", _MIB, _HBM),
    _Counter("DDR", "read", "DDR", "DDR/Read", "MB/s", _MIB),
    _Counter("DDR", "write", "DDR", "DDR/Write", "MB/s", _MIB),
    _Counter("LLC", "throughput", "LLC", "LLC {} {}/Throughput", "Throughput(MB/s)", _MIB, _LLC),
    _Counter("LLC", "hitRate", "LLC", "LLC {} {}/Hit Rate", "Hit Rate(%)", 1, _LLC),
    _Counter("ACC_PMU", "readBwLevel", "Acc PMU", "read_bandwidth {}", "value", 1, _ACC),
    _Counter("ACC_PMU", "writeBwLevel", "Acc PMU", "write_bandwidth {}", "value", 1, _ACC),
    _Counter("ACC_PMU", "readOstLevel", "Acc PMU", "read_ost {}", "value", 1, _ACC),
    _Counter("ACC_PMU", "writeOstLevel", "Acc PMU", "write_ost {}", "value", 1, _ACC),
    _Counter(_SOC, "l2BufferBwLevel", "Stars Soc Info", "L2 Buffer Bw Level", "L2 Buffer Bw Level"),
    _Counter(_SOC, "mataBwLevel", "Stars Soc Info", "Mata Bw Level", "Mata Bw Level"),
)


def read_counters(database: Database, origin_ns: int) -> pl.DataFrame:
    samples = pl.concat(
        samples
        for _, counters in groupby(_COUNTERS, attrgetter("table"))
        for samples in _samples(database, list(counters))
    )
    if samples["device"].n_unique() > 1:
        of_device = pl.format("{} (NPU {})", "process", "device")
        samples = samples.with_columns(process=pl.coalesce(of_device, "process"))
    return (
        samples.select(*COUNTERS)
        .drop_nulls()
        .with_columns(pl.col("time_ns") - origin_ns)
        .sort("time_ns", "process", "name")
    )


def _samples(database: Database, counters: list[_Counter]) -> Iterator[pl.DataFrame]:
    """Of the counters of one table, which have the same labels."""
    labels = {source[0]: source for source in counters[0].labels}
    values: dict[str, tuple[str, Kind]] = {c.column: (c.column, "float") for c in counters}
    rows = database.read(
        counters[0].table,
        time_ns=("timestampNs", "int"),
        device=("deviceId", "int"),
        **values,
        **labels,
    )
    words = [
        pl.col(name).cast(pl.String).str.to_titlecase().replace("App", "APP").fill_null("?")
        for name in labels
    ]
    distinct, position = distinct_rows(rows.select("device", *labels))
    for counter in counters:
        name = pl.format(counter.name, *words) if labels else pl.lit(counter.name)
        yield rows.select(
            "time_ns",
            "device",
            value=pl.col(counter.column) * counter.scale,
            process=pl.lit(counter.process),
            name=distinct.with_columns(name=name)["name"].gather(position),
            series=pl.lit(counter.series),
        )
