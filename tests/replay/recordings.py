"""A simulated run as the trace that each profiler would write."""

from tests.replay import programs as p
from tests.replay.simulator import simulate
from tests.traces import flow, load_events, process, span

# `waits` is what shows a stream's waits: rows on the device, the host's calls alone, or nothing.
FORMATS = {
    "kineto": {"waits": "rows"},
    "kineto without cuda_sync": {"waits": "calls"},
    "kineto without waits": {"waits": None},
    "ascend": {"waits": "rows"},
    "ascend without event tasks": {"waits": "calls"},
    "ascend level0": {"waits": "rows", "has_runtime": False},
}
_PYTHON, _HARDWARE, _HCCL, _CANN = 1, 2, 3, 4


def run_as(form, program, scales=None):
    return simulate(program, scales, has_launch_thread=form.startswith("ascend"))


def events_of(form, program):
    write = _ascend if form.startswith("ascend") else _kineto
    return list(write(run_as(form, program), **FORMATS[form]))


def recorded(form, program):
    return load_events(events_of(form, program))


def _timed(name, start_ns, end_ns, **fields):
    return span(name, 1000 + start_ns / 1000, (end_ns - start_ns) / 1000, **fields)


def _on_host(what, name=None, **fields):
    return _timed(name or what.name, what.start, what.end, tid=what.thread, **fields)


def _scope(instruction):
    if instruction.event is not None:
        return "Event"
    return "Device" if instruction.stream is None else "Stream"


def _kineto(run, waits):
    yield from map(_on_host, run.ops)
    records = {}
    for number, each in enumerate(run.calls, 1):
        what, call = each.instruction, each.call
        ids = {"correlation": number}
        if isinstance(what, p.Record):
            records[what.event] = {
                "wait_on_stream": what.stream,
                "wait_on_cuda_event_record_corr_id": number,
            }
        if isinstance(what, p.Launch):
            name = "ncclDevKernel_AllReduce_Sum_f32" if what.task == "collective" else what.task
            yield _on_host(call, "cudaLaunchKernel", cat="cuda_runtime", **ids)
            yield _timed(name, *each.device, cat="kernel", pid=0, tid=what.stream, **ids)
            continue
        if isinstance(what, p.Synchronize):
            name, row = (
                f"cuda{_scope(what)}Synchronize",
                f"{_scope(what)} Sync".replace("Device", "Context"),
            )
        elif waits is None:
            continue
        elif isinstance(what, p.Record):
            name, row = "cudaEventRecord", None
        else:
            name, row = "cudaStreamWaitEvent", "Stream Wait Event"
        yield _on_host(call, name, cat="cuda_runtime", **ids)
        if row and waits == "rows":
            ids |= records.get(what.event, {}) | {"stream": what.stream or -1}
            yield _timed(
                row, call.start, call.end, cat="cuda_sync", pid=0, tid=ids["stream"], **ids
            )


def _ascend(run, waits, has_runtime=True):
    names = {_PYTHON: "Python", _HARDWARE: "Ascend Hardware", _HCCL: "HCCL", _CANN: "CANN"}
    yield from (process(pid, name) for pid, name in names.items())
    yield {
        "ph": "M",
        "name": "thread_name",
        "pid": _HCCL,
        "tid": 0,
        "args": {"name": "Group 0 Communication"},
    }
    yield from map(_on_host, run.ops)
    for number, each in enumerate(run.calls, 1):
        what = each.instruction
        if isinstance(what, p.Synchronize):
            name = f"AscendCL@aclrtSynchronize{_scope(what)}"
        else:
            name = {p.Launch: "Node@launch", p.Record: "AscendCL@aclrtRecordEvent"}.get(
                type(what), "AscendCL@aclrtStreamWaitEvent"
            )
            enqueue = _on_host(each.enqueue, "Enqueue", cat="enqueue")
            dequeue = _on_host(each.dequeue, "Dequeue@op", cat="dequeue")
            yield from (enqueue, dequeue, *flow("async_task_queue", number, enqueue, dequeue))
        call = _on_host(each.call, name, cat=None, pid=_CANN, connection_id=number)
        if has_runtime:
            yield call
        if isinstance(what, p.Launch):
            task = _ascend_task(what, each.device, number)
            yield from (task, *flow("async_npu", number, _on_host(each.op), task))
            yield from flow("HostToDevice", number, call, task)
        elif each.device and waits == "rows":
            name = "EVENT_RECORD" if isinstance(what, p.Record) else "EVENT_WAIT"
            kind = {"Task Type": f"{name}_SQE"}
            yield _timed(name, *each.device, cat=None, pid=_HARDWARE, tid=what.stream, **kind)


def _ascend_task(launch, times, number):
    if launch.task == "collective":
        return _timed(f"hcom_allReduce__1_{number}_1", *times, cat=None, pid=_HCCL, tid=0)
    kind = {"Task Type": "AI_CORE"}
    return _timed(launch.task, *times, cat=None, pid=_HARDWARE, tid=launch.stream, **kind)
