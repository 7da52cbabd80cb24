"""Builds small traces that can be worked out by hand. Times are in microseconds."""

import json
import tempfile
from pathlib import Path

import npulens as nl


def span(name, ts, dur, *, cat="cpu_op", pid=1, tid=1, **args):
    event = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}
    return event | ({"cat": cat} if cat else {})


def flow(cat, flow_id, source, target):
    """The two events of a flow between the starts of two spans."""
    return [
        {"ph": ph, "cat": cat, "id": flow_id} | {key: end[key] for key in ("pid", "tid", "ts")}
        for ph, end in (("s", source), ("f", target))
    ]


def process(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "args": {"name": name}}


def ops(names, *, tid=1, start=0):
    """Top-level ops of 5 µs, one every 10 µs."""
    return [
        span(name if "::" in name else f"aten::{name}", start + 10 * index, 5, tid=tid)
        for index, name in enumerate(names.split())
    ]


def launch(correlation, ts, kernel_ts, kernel_dur, *, name="kernel", tid=1):
    """A Kineto launch call and its kernel."""
    return [
        span("cudaLaunchKernel", ts, 1, cat="cuda_runtime", tid=tid, correlation=correlation),
        span(name, kernel_ts, kernel_dur, cat="kernel", pid=0, tid=7, correlation=correlation),
    ]


def allocation(ts, address, size, total):
    sizes = {"Addr": address, "Bytes": size, "Total Allocated": total, "Total Reserved": 8192}
    args = sizes | {"Device Type": 1, "Device Id": 0}
    return {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts, "args": args}


def load_text(text, name="trace.json"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return nl.load(path, cache=False)


def load_events(events):
    return load_text(json.dumps(events))


def by_name(profile, column):
    return dict(profile.slices.select("name", column).iter_rows())


def id_of(profile, name):
    return profile.slices.filter(name=name)["id"].item()
