"""Makes a job with one late rank out of copies of an Ascend trace. None of it is a measurement."""

import gzip
import os
from bisect import bisect_left
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from npulens.errors import InputError
from npulens.ranks.synthetic_pipeline import write_pipeline_job
from npulens.samples import sample_path

Event: TypeAlias = dict[str, Any]

_STALL = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
_RANKS_PER_HOST = 4
_HOST_SKEW_US = 7_300
_TICK_US = Decimal("0.001")


def write_sample_job(folder: str | os.PathLike[str], *, stages: int = 1) -> Path:
    """Write a synthetic job of eight ranks into a new or empty folder, and return that.

    Each rank is the `synthetic_ascend` sample. Rank 5 waits 3 ms for data in each step, and the
    clock of ranks 4 to 7 is 7.3 ms ahead.

    With 2 or 4 `stages` it is a pipeline instead, made of kernel and communication tables. Its
    last stage has more work than the others, and its gradient reduction is not overlapped.
    """
    if stages not in (1, 2, 4):
        raise InputError(f"The sample job has 1, 2 or 4 stages, not {stages!r}.")
    target = Path(folder).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is not an empty folder. Give a new one.")
    if stages > 1:
        write_pipeline_job(target, stages=stages, replicas=8 // stages)
        return target
    trace = sample_path("synthetic_ascend") / "ASCEND_PROFILER_OUTPUT/trace_view.json.gz"
    write_job([gzip.decompress(trace.read_bytes())], target, ranks=8, late_rank=5, delay_us=3000)
    return target


def write_job(
    traces: Sequence[bytes], folder: Path, *, ranks: int, late_rank: int, delay_us: int
) -> None:
    """The ranks take the traces in turn, and each host's clock is ahead of the last one's."""
    decode = msgspec.json.Decoder(float_hook=Decimal).decode
    encode = msgspec.json.Encoder(decimal_format="number").encode
    sources = [decode(trace) for trace in traces]

    @cache
    def trace_of(source: int, is_late: bool, host: int) -> bytes:
        return encode(_delayed(sources[source], is_late, delay_us, host * _HOST_SKEW_US))

    for rank in range(ranks):
        trace = trace_of(rank % len(sources), rank == late_rank, rank // _RANKS_PER_HOST)
        output = folder / f"rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT"
        output.mkdir(parents=True)
        (output / "trace_view.json").write_bytes(trace)
        settings = {"synthetic": True, "rank_id": rank}
        (output.parent / f"profiler_info_{rank}.json").write_bytes(encode(settings))


def _delayed(events: list[Event], is_late: bool, delay_us: int, skew_us: int) -> list[Event]:
    """The late rank stops as each step begins, and the others wait for it."""
    pids = {e["args"]["name"]: e["pid"] for e in events if e["name"] == "process_name"}
    steps = sorted((e for e in events if e["name"].startswith("ProfilerStep#")), key=_start_us)
    begins = [_start_us(step) for step in steps]
    stops = {} if is_late else _waiting_stops(events, begins, pids["Ascend Hardware"])

    def place(event: Event) -> Event:
        if "ts" not in event:
            return event
        own = stops.get(event["pid"], begins)

        def moved(time_us: Decimal) -> Decimal:
            return time_us + delay_us * bisect_left(own, time_us) + skew_us

        start = _start_us(event)
        placed = event | {"ts": str(moved(start))}
        # A kernel that has begun runs on.
        if "dur" in event and event["pid"] != pids["Ascend Hardware"]:
            placed["dur"] = moved(start + Decimal(event["dur"])) - moved(start)
        return placed

    # The profiler's own summary lanes would no longer be true.
    kept = [place(event) for event in events if event["pid"] != pids["Overlap Analysis"]]
    stalls = [place(step) | {"name": _STALL, "dur": delay_us, "args": {}} for step in steps]
    return kept + stalls if is_late else kept


def _waiting_stops(
    events: list[Event], begins: list[Decimal], kernels_pid: int
) -> dict[int, list[Decimal]]:
    """When each process of a punctual rank stops, in each step.

    The step's first collective waits, then the kernels that need the last one, and then the host.
    """
    calls = sorted((e for e in events if e["name"].startswith("hcom_")), key=_start_us)
    syncs = [_end_us(e) for e in events if "Synchronize" in e["name"] and "dur" in e]
    by_step = groupby(calls, lambda call: bisect_left(begins, _start_us(call)))
    spans = [(_start_us(own[0]), _end_us(own[-1])) for _, run in by_step if (own := list(run))]
    of_kernels = [end - _TICK_US for _, end in spans]
    of_host = [min((t - _TICK_US for t in syncs if t > end), default=end) for end in of_kernels]
    return {event["pid"]: of_host for event in events} | {
        kernels_pid: of_kernels,
        calls[0]["pid"]: [start for start, _ in spans],
    }


def _end_us(event: Event) -> Decimal:
    return _start_us(event) + Decimal(event["dur"])


def _start_us(event: Event) -> Decimal:
    return Decimal(event["ts"])
