"""A second simulator, as plain as a script that writes traces by hand.

It has no noise and no launch thread, times are whole microseconds that often tie, and its traces
hold as little as they can. `Style` lists the conventions in which such scripts differ.
"""

import random
from dataclasses import dataclass

import polars as pl

import npulens as nl
from tests.traces import flow, load_events, process, span

COMPUTE, COMMUNICATION = 7, 20
_HOST, _DEVICE, _HCCL, _CANN = 100, 0, 300, 400
# What selects slices, what the simulator calls them, and the scales to try.
_CHANGES = {
    "_kernel$": (["mm_kernel", "add_kernel"], (0, 0.5, 3)),
    "^mm_kernel": (["mm_kernel"], (0.25,)),
    "^nccl|^hcom_": (["collective"], (0, 0.5, 3)),
    "^aten::(mm|add)": (["aten::mm", "aten::add"], (0, 0.5, 4)),
    "^load": (["load"], (0,)),
}


@dataclass(frozen=True)
class Style:
    is_ascend: bool = False
    # The part of an op that its launch call takes. Ascend's traces may have no calls.
    call: tuple[float, float] | None = (0.8, 1)
    # A task can start this long after "call start", "call end" or "op end".
    ready_at: str = "call end"
    latency_us: int = 5
    between_ops_us: int = 0
    between_tasks_us: int = 0
    waking_us: int = 0
    # A stream's wait leaves "rows" on the device, host "calls" alone, or nothing.
    waits: str | None = None
    # The host's wait leaves a "call" in its op, a "bare call", or only the "op".
    sync: str = "call"
    # Launch calls follow their ops on another thread, with no queue recorded between the two.
    has_launch_thread: bool = False


def random_style(seed):
    choose = random.Random(seed).choice
    is_ascend = choose([False, True])
    call = choose([(0.8, 1), (0.2, 0.4), (0.5, 0.9), (0, 1), *[None] * is_ascend])
    return Style(
        is_ascend,
        call,
        ready_at=choose(["call end", "call end", "call start", "op end"]),
        latency_us=choose([0, 2, 5, 10]),
        between_ops_us=choose([0, 0, 3, 10]),
        between_tasks_us=choose([0, 0, 1]),
        waking_us=choose([0, 0, 3, 10]),
        waits=choose([None, None, "rows", "calls"] if call else [None, "rows"]),
        sync=choose(["call", "call", "bare call", "op"] if call else ["op", "call"]),
        has_launch_thread=is_ascend and choose([False, False, bool(call)]),
    )


def random_step(seed):
    """Instructions, each the name of a method of `Run` and its arguments."""
    rng = random.Random(seed)
    host_us, kernel_us = rng.choice([(20, 200), (50, 100), (100, 100), (100, 30), (40, 400)])

    def ops(count):
        return [
            ("op", rng.choice(["mm", "add"]), *(rng.randint(us // 2, us * 3 // 2) for us in costs))
            for costs in [(host_us, kernel_us)] * count
        ]

    def collective():
        return ("collective", rng.choice([2, 5, 12]) * max(host_us, kernel_us))

    middle = rng.choice(
        [
            ops(12),
            [*ops(5), ("sync", "stream"), *ops(7)],
            [*ops(4), collective(), *ops(8)],
            [*ops(4), collective(), *ops(5), ("wait",), *ops(3)],
            [*ops(3), collective(), *ops(3), collective(), *ops(3), ("wait",), *ops(3)],
            [*ops(5), collective(), ("wait",), *ops(7)],
            [*ops(12), collective()],
        ]
    )
    return [("python", "load", rng.choice([1, 5]) * host_us), *ops(6), *middle, ("sync", "device")]


class Run:
    """`scales` has a factor for each name that is to change. Gives `events` and `step_us`."""

    def __init__(self, step, style, scales=None, steps=2):
        self.style, self.scales = style, scales or {}
        self.now, self.count, self.launcher_free = 1_000, 0, 0
        self.free = {COMPUTE: 0, COMMUNICATION: 0}
        self.events, self.step_us = _ascend_names() if style.is_ascend else [], []
        for number in range(steps):
            start = self.now
            for name, *arguments in step:
                self.now += style.between_ops_us
                getattr(self, name)(*arguments)
            self._on_host(f"ProfilerStep#{number}", start, self.now, "user_annotation")
            self.step_us.append(self.now - start)

    def python(self, name, us):
        start, self.now = self.now, self.now + us * self.scales.get(name, 1)
        return self._on_host(name, start, self.now)

    def op(self, name, host_us, kernel_us):
        self._launch(f"aten::{name}", host_us, f"{name}_kernel", kernel_us, COMPUTE)

    def collective(self, us):
        self._wait(COMMUNICATION, COMPUTE)
        self._launch("c10d::allreduce_", 20, "collective", us, COMMUNICATION)

    def wait(self):
        self._wait(COMPUTE, COMMUNICATION)

    def sync(self, scope):
        done = self.free[COMPUTE] if scope == "stream" else max(self.free.values())
        start, self.now = self.now, max(self.now + 2, done + self.style.waking_us)
        if self.style.sync != "bare call":
            self._on_host("aten::item", start, self.now)
        if self.style.sync != "op":
            scope = scope.capitalize()
            self._call(f"cuda{scope}Synchronize", f"aclrtSynchronize{scope}", start, self.now)

    def _launch(self, op_name, host_us, name, us, stream):
        style, start = self.style, self.now
        op = self.python(op_name, host_us)
        called = [start + (self.now - start) * share for share in style.call or (0, 1)]
        if style.has_launch_thread:
            called = [max(self.now + 1, self.launcher_free) + us for us in (0, 4)]
            self.launcher_free = called[1]
        ready = {"call start": called[0], "call end": called[1], "op end": self.now}[
            "call end" if style.has_launch_thread else style.ready_at
        ]
        begun = max(ready + style.latency_us, self.free[stream] + style.between_tasks_us)
        self.free[stream] = begun + us * self.scales.get(name, 1)
        call = self._call("cudaLaunchKernel", "Node@launch", *called, is_kept=bool(style.call))
        task = self._task(name, begun, self.free[stream] - begun, stream)
        if style.is_ascend:
            self.events += flow("async_npu", self.count, op, task)
        if style.call:
            category = "HostToDevice" if style.is_ascend else "ac2g"
            self.events += flow(category, self.count, call, task)

    def _task(self, name, start, us, stream):
        if not self.style.is_ascend:
            name = name.replace("collective", "ncclDevKernel_AllReduce_Sum_f32")
            fields = {"cat": "kernel", "correlation": self.count, "stream": stream}
        elif name == "collective":
            name, fields = f"hcom_allReduce__1_{self.count}_1", {"cat": None, "pid": _HCCL}
        else:
            kind = name if name.startswith("EVENT") else "AI_CORE"
            fields = {"cat": None, "Task Type": kind}
        self.events.append(span(name, start, us, **{"pid": _DEVICE, "tid": stream} | fields))
        return self.events[-1]

    def _wait(self, stream, other):
        start, done = max(self.now, self.free[stream]), max(self.now, self.free[other])
        self.free[stream] = max(self.free[stream], self.free[other])
        times = self.now, self.now + 2
        self.now += 2
        if not self.style.waits:
            return
        has_calls = bool(self.style.call)
        self._call("cudaEventRecord", "aclrtRecordEvent", times[0], times[0] + 1, has_calls)
        self._call("cudaStreamWaitEvent", "aclrtStreamWaitEvent", times[0] + 1, times[1], has_calls)
        if self.style.waits == "rows" and self.style.is_ascend:
            self._task("EVENT_RECORD", done, 0, other)
            self._task("EVENT_WAIT", start, max(done - start, 0), stream)
        elif self.style.waits == "rows":
            ids = {"stream": stream, "wait_on_stream": other, "correlation": self.count}
            ids |= {"wait_on_cuda_event_record_corr_id": self.count - 1, "tid": stream}
            row = span("Stream Wait Event", times[0] + 1, 1, cat="cuda_sync", pid=_DEVICE, **ids)
            self.events.append(row)

    def _call(self, cuda_name, cann_name, start, end, is_kept=True):
        self.count += 1
        if self.style.is_ascend:
            name = cann_name if "@" in cann_name else f"AscendCL@{cann_name}"
            fields = {"cat": None, "pid": _CANN, "connection_id": self.count}
        else:
            name = cuda_name
            fields = {"cat": "cuda_runtime", "pid": _HOST, "correlation": self.count}
        thread = _HOST + (self.style.has_launch_thread and name == "Node@launch")
        call = span(name, start, end - start, tid=thread, **fields)
        self.events += [call] * is_kept
        return call

    def _on_host(self, name, start, end, category="cpu_op"):
        category = "cpu_op" if self.style.is_ascend else category
        self.events.append(span(name, start, end - start, cat=category, pid=_HOST, tid=_HOST))
        return self.events[-1]


def _ascend_names():
    names = {_HOST: "Python", _DEVICE: "Ascend Hardware", _HCCL: "HCCL", _CANN: "CANN"}
    group = {"ph": "M", "name": "thread_name", "pid": _HCCL, "tid": COMMUNICATION}
    return [
        *(process(pid, name) for pid, name in names.items()),
        group | {"args": {"name": "Group 0 Communication"}},
    ]


def errors(step, style):
    """For each change, the worst error of a step against the changed program run again."""
    profile, found = load_events(Run(step, style).events), {}
    for pattern, (names, scales) in _CHANGES.items():
        for scale in scales:
            predicted = nl.what_if(profile, pl.col("name").str.contains(pattern), scale)
            rerun = Run(step, style, dict.fromkeys(names, scale)).step_us
            pairs = zip(predicted["predicted_ns"], rerun, strict=True)
            found[pattern, scale] = max((ns / 1000 / us - 1 for ns, us in pairs), key=abs)
    return found
