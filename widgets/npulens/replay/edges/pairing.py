"""Which record each stream wait belongs to, where events have no ids."""

from collections import defaultdict

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints
from npulens.replay.graph import Flags
from npulens.replay.tasks import NO_TASK, Tasks

ROUNDING_NS = 1_000
# How many records back a wait's own is looked for.
_REACH = 64


def pair_waits(waits: pl.DataFrame, records: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    """Give each wait the `source` of a record of another lane that was issued and ended before it.

    A wait that blocked has the record that ended last. Any other has the newest that no wait has
    yet, and such waits then take theirs in order: a program may start several collectives before
    it waits for the first. Each choice depends on the ones before it.
    """
    source = as_ints(records["source"])
    records = records.with_columns(
        issued_ns=tasks.issued[source], lane=tasks.lane[source], step=tasks.column("step", source)
    ).sort("issued_ns", "source", "end_ns")
    issued, ended = as_ints(records["issued_ns"]), records["end_ns"].to_list()
    lanes, sources, steps = (records[name].to_list() for name in ("lane", "source", "step"))
    waits = waits.sort("lane", "end_ns", "issued_ns")
    newest = issued.searchsorted(as_ints(waits["issued_ns"]), "right") - 1
    is_input = tasks.column("cause", as_ints(waits["target"])).eq_missing("communication")
    taken: defaultdict[int, set[int]] = defaultdict(set)
    chosen, is_loose = np.full(waits.height, NO_TASK), np.zeros(waits.height, bool)
    rows = waits.select("lane", "end_ns", "blocked_from_ns", newest=newest, is_input=is_input)
    for wait, (lane, end_ns, blocked_from_ns, last, takes_newest) in enumerate(rows.iter_rows()):
        options = [
            record
            for record in range(last, max(last - _REACH, -1), -1)
            if lanes[record] != lane and ended[record] <= end_ns + ROUNDING_NS
        ]
        if not options:
            continue
        record = max(options, key=ended.__getitem__)
        if blocked_from_ns is None or ended[record] < blocked_from_ns:
            record = options[0]
            if not takes_newest:
                free = (each for each in options if sources[each] not in taken[lane])
                found = next((each for each in free if steps[each] == steps[record]), None)
                record, is_loose[wait] = (record, False) if found is None else (found, True)
        chosen[wait] = sources[record]
        taken[lane].add(sources[record])
    return _in_order(waits, chosen, is_loose, tasks)


def _in_order(waits: pl.DataFrame, source: Ints, is_loose: Flags, tasks: Tasks) -> pl.DataFrame:
    rows = waits.with_columns(
        source=source,
        is_loose=is_loose,
        source_lane=tasks.column("lane", source),
        step=tasks.column("step", source),
    ).filter(pl.col("source") != NO_TASK)
    in_order = pl.col("source").sort().over("lane", "source_lane", "step", "is_loose")
    return rows.with_columns(source=pl.when("is_loose").then(in_order).otherwise("source"))
