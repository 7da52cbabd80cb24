"""Builds small jobs that can be worked out by hand. Times are in microseconds."""

import json
from concurrent.futures import ThreadPoolExecutor

import npulens as nl
from tests.traces import span


def kernel(name, start, end):
    return span(name, start, end - start, cat="kernel", pid=0, tid=7)


def nccl(start, end, group="0", kind="AllReduce"):
    event = kernel(f"ncclKernel_{kind}_RING", start, end) | {"tid": 8}
    return event | {"args": {"Process Group Name": group} if group else {}}


def write_rank(path, events, rank=None, clock=0):
    trace = {} if rank is None else {"distributedInfo": {"rank": rank}}
    moved = [event | {"ts": event["ts"] + clock} for event in events]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(trace | {"traceEvents": moved}))


def write_job(folder, *ranks, clocks=()):
    for rank, events in enumerate(ranks):
        steps = [span("ProfilerStep#1", 0, 1000), *events]
        write_rank(folder / f"rank-{rank}.json", steps, rank, dict(clocks).get(rank, 0))
    return folder


def write_late_job(folder):
    """Rank 1 reads a file for 300 µs, and the clock of rank 2 is 5 ms ahead."""
    on_time = [kernel("gemm", 0, 100), nccl(100, 450), nccl(500, 520)]
    late = [kernel("gemm", 0, 100), span("read_file", 100, 300), nccl(400, 450), nccl(500, 520)]
    return write_job(folder, on_time, late, on_time, clocks={2: 5000})


def load_here(path):
    """Without the second that it takes to start a process."""
    return nl.load_ranks(path, executor=_THREAD, progress=False)


_THREAD = ThreadPoolExecutor(1)
