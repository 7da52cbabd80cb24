"""The job's critical path in outline: from each step's end, back to whichever rank was awaited."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import polars as pl

# A rank's own work, the part of a call after all had arrived, and waiting for a rank not read.
LegKind: TypeAlias = Literal["work", "transfer", "absent"]
LEGS = pl.Schema(
    {"step": pl.Int64(), "rank": pl.Int64(), "kind": pl.String()}
    | dict.fromkeys(("start_ns", "end_ns", "call", "lane", "point_ns"), pl.Int64())
    | {"follows_join": pl.Boolean()}
)
_Row: TypeAlias = dict[str, Any]


def legs_of(calls: pl.DataFrame, steps: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Legs that tile each step. `ends` has the bound that ends each.

    A leg of work is the rank's own path back from the point at `lane`, `point_ns` and
    `follows_join`. Any other lies in a `call`.
    """
    rows = [
        leg | {"step": step}
        for (step, start_ns, dur_ns), end in zip(steps.rows(), ends.to_dicts(), strict=True)
        for leg in _walked(calls, end, start_ns, start_ns + dur_ns)
        if leg["end_ns"] > leg["start_ns"]
    ]
    return pl.DataFrame(rows, LEGS).sort("start_ns")


def _walked(calls: pl.DataFrame, point: _Row, start_ns: int, now_ns: int) -> Iterator[_Row]:
    def back_to(time_ns: int, kind: LegKind, rank: int, **place: object) -> _Row:
        """Time never runs forward, even where the clocks disagree."""
        nonlocal now_ns
        end_ns, now_ns = now_ns, max(min(time_ns, now_ns), start_ns)
        return {"rank": rank, "kind": kind, "start_ns": now_ns, "end_ns": end_ns, **place}

    seen: set[int | None] = {None}
    while now_ns > start_ns:
        after = point["after"]
        call = None if after in seen else calls.row(after, named=True)
        seen.add(after)
        yield back_to(
            call["end_ns"] if call else start_ns,
            "work",
            point["rank"],
            lane=point["lane"],
            point_ns=point["time_ns"],
            follows_join=point["follows_join"],
        )
        if call is None:
            return
        has_waited = call["waiting_ns"] > 0 and call["awaited"] is not None
        last = calls.row(call["awaited"], named=True) if has_waited else call
        point = last | {"time_ns": last["start_ns"]}
        if has_waited and last["is_buffered"]:
            point |= {"time_ns": last["end_ns"], "after": last["call"]}
        if call["moving_ns"] < call["rest_ns"]:
            yield back_to(call["end_ns"] - call["moving_ns"], "transfer", call["rank"], call=after)
            yield back_to(point["time_ns"], "absent", call["rank"], call=after)
        elif last["is_buffered"]:
            yield back_to(point["time_ns"], "transfer", call["rank"], call=after)
        else:
            # The transfer is the call of the rank that came last, which holds no waiting.
            yield back_to(last["end_ns"], "transfer", call["rank"], call=after)
            yield back_to(point["time_ns"], "transfer", last["rank"], call=last["call"])
