"""Spells a replayed run as the events of trace_view.json."""

from collections.abc import Iterator
from typing import Any

from .kernels import Kernel
from .overlap import LANES, overlap_lanes
from .recording import Event, Span
from .replay import (
    BACKWARD_THREAD,
    DEQUEUE_NS,
    ENQUEUE_NS,
    MAIN_THREAD,
    ORIGIN_NS,
    QUEUE_THREAD,
    HostSlice,
    Run,
    Task,
)
from .roofline import CLOCK_MHZ

NO_ID = 4294967295
STREAM = 2
_JOIN = ";\r\n"
_NESTING_MARGIN_NS = 800

# Other processes pack the OS pid, a sort index and the device (31 for the host) into their pid.
_PYTHON = MAIN_THREAD
_CANN = _PYTHON * 1024 + 7 * 32 + 31
_HARDWARE, _FREQUENCY, _HCCL, _OVERLAP = (_PYTHON * 1024 + index * 32 for index in (13, 14, 15, 30))

Place = tuple[int, int, int]
"""Process, thread and start in nanoseconds."""


def timestamp(time_ns: int) -> str:
    return f"{time_ns // 1000}.{time_ns % 1000:03d}"


def core_type(kernel: Kernel) -> str:
    return "AI_CORE" if kernel.on_cube else "AI_VECTOR_CORE"


def trace_events(run: Run, forward_backward_pairs: list[tuple[Span, Span]]) -> Iterator[Event]:
    for op in run.ops:
        yield _slice(op.span.name, _place(op), op.end_ns, _op_args(op), cat="cpu_op")
    for frame in run.frames:
        args = {key: value for key, value in frame.span.args.items() if key.startswith("Python")}
        yield _slice(frame.span.name, _place(frame), frame.end_ns, args, cat="python_function")
    replayed = {op.span: _place(op) for op in run.ops}
    for forward, backward in forward_backward_pairs:
        number = backward.args["Sequence number"]
        yield from _flow("fwdbwd", "fwdbwd", number, replayed[forward], replayed[backward])
    yield from _metadata()
    for task in run.tasks:
        yield from _queue_events(task)
        yield from _device_events(task)
    for number, wait in enumerate(run.waits, start=len(run.tasks) + 1):
        name = wait.span.name
        args = _cann_args(wait.thread, "ACL_RTS", "acl", name, "0", 2 * number)
        yield _slice(f"AscendCL@{name}", (_CANN, wait.thread, wait.start_ns), wait.end_ns, args)
    for lane, start_ns, end_ns in overlap_lanes(run.tasks).iter_rows():
        yield _slice(lane, (_OVERLAP, list(LANES).index(lane), start_ns), end_ns, {})
    for time_ns in (ORIGIN_NS, max(frame.end_ns for frame in run.frames)):
        yield _event("C", "AI Core Freq", (_FREQUENCY, 0, time_ns), args={"MHz": CLOCK_MHZ})


def _op_args(op: HostSlice) -> dict[str, Any]:
    recorded = op.span.args
    args = {
        "Sequence number": recorded.get("Sequence number", -1),
        "Fwd thread id": recorded.get("Fwd thread id", 0),
    }
    if kinds := recorded.get("Input type"):
        args["Input Dims"] = _JOIN.join(
            "" if kind == "TensorList" else ",".join(map(str, dims))
            for dims, kind in zip(recorded["Input Dims"], kinds, strict=True)
        )
        args["Input type"] = _JOIN.join(kind or "None" for kind in kinds)
    if op.stack:
        args["Call stack"] = _JOIN.join(op.stack)
    return args


def _queue_events(task: Task) -> Iterator[Event]:
    name = task.launcher.span.name
    args = {"correlation_id": task.number}
    enqueue = (_PYTHON, task.launcher.thread, task.enqueue_ns)
    dequeue = (_PYTHON, QUEUE_THREAD, task.dequeue_ns)
    yield _slice(f"Enqueue@{name}", enqueue, task.enqueue_ns + ENQUEUE_NS, args, cat="enqueue")
    yield _slice(f"Dequeue@{name}", dequeue, task.dequeue_ns + DEQUEUE_NS, args, cat="dequeue")
    yield from _flow("async_task_queue", "enqueue_to_dequeue", task.number, enqueue, dequeue)


def _device_events(task: Task) -> Iterator[Event]:
    connection = 2 * task.number + 1
    args: dict[str, Any]
    if isinstance(task.work, Kernel):
        mode, api, item = "ACL_NN", task.work.launcher, task.name
        device = (_HARDWARE, STREAM, task.start_ns)
        args = {
            "Model Id": NO_ID,
            "Task Type": core_type(task.work),
            "Physic Stream Id": STREAM,
            "Task Id": task.number,
            "Batch Id": 0,
            "Subtask Id": NO_ID,
        }
    else:
        mode, api, item = "HOST_HCCL", "hcom_allReduce_", "hcom_allReduce_"
        device = (_HCCL, 0, task.start_ns)
        args = {
            "model id": NO_ID,
            "data_type": "FP32",
            "alg_type": "MESH-RING",
            "count": task.work.bucket.elements,
        }
    yield _slice(task.name, device, task.end_ns, {**args, "connection_id": connection})

    margin_ns, dequeue_end_ns = _NESTING_MARGIN_NS, task.dequeue_ns + DEQUEUE_NS
    call = (_CANN, QUEUE_THREAD, task.dequeue_ns + margin_ns)
    call_args = _cann_args(QUEUE_THREAD, mode, "acl", api, "0", connection - 1)
    yield _slice(f"AscendCL@{api}", call, dequeue_end_ns - margin_ns, call_args)
    launch = (_CANN, QUEUE_THREAD, task.dequeue_ns + 2 * margin_ns)
    launch_args = _cann_args(QUEUE_THREAD, "launch", "node", "0", item, connection)
    yield _slice("Node@launch", launch, dequeue_end_ns - 2 * margin_ns, launch_args)

    flow_id = str(connection << 32)
    yield from _flow("HostToDevice", f"HostToDevice{flow_id}", flow_id, launch, device)
    yield from _flow("async_npu", "torch_to_npu", task.start_ns, _place(task.launcher), device)


def _cann_args(
    thread: int, mode: str, level: str, api: str, item: str, connection: int
) -> dict[str, Any]:
    return {
        "Thread Id": thread,
        "Mode": mode,
        "level": level,
        "id": api,
        "item_id": item,
        "connection_id": connection,
    }


def _metadata() -> Iterator[Event]:
    host = {tid: f"Thread {tid}" for tid in (MAIN_THREAD, BACKWARD_THREAD, QUEUE_THREAD)}
    processes = [
        (_PYTHON, "Python", "CPU", host),
        (_CANN, "CANN", "CPU", {tid: host[tid] for tid in (MAIN_THREAD, QUEUE_THREAD)}),
        (_HARDWARE, "Ascend Hardware", "NPU 0", {STREAM: f"Stream {STREAM}"}),
        (_FREQUENCY, "AI Core Freq", "NPU 0", {}),
        (_HCCL, "HCCL", "NPU 0", {0: "Group 0 Communication"}),
        (_OVERLAP, "Overlap Analysis", "NPU 0", dict(enumerate(LANES))),
    ]
    for pid, name, label, threads in processes:
        rows: list[tuple[str, int, dict[str, Any]]] = [
            ("process_name", 0, {"name": name}),
            ("process_labels", 0, {"labels": label}),
            ("process_sort_index", 0, {"sort_index": 0 if pid == _PYTHON else pid % 1024 // 32}),
        ]
        for tid, thread_name in threads.items():
            rows.append(("thread_name", tid, {"name": thread_name}))
            rows.append(("thread_sort_index", tid, {"sort_index": tid}))
        for kind, tid, args in rows:
            yield {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}


def _place(host_slice: HostSlice) -> Place:
    return _PYTHON, host_slice.thread, host_slice.start_ns


def _event(phase: str, name: str, place: Place, **fields: Any) -> Event:
    pid, tid, time_ns = place
    return {"ph": phase, "name": name, "pid": pid, "tid": tid, "ts": timestamp(time_ns), **fields}


def _slice(name: str, place: Place, end_ns: int, args: dict[str, Any], **fields: Any) -> Event:
    return _event("X", name, place, dur=(end_ns - place[2]) / 1000, **fields, args=args)


def _flow(category: str, name: str, flow_id: int | str, start: Place, end: Place) -> list[Event]:
    start_binding = {} if category == "HostToDevice" else {"bp": "e"}
    return [
        _event("s", name, start, cat=category, id=flow_id, **start_binding),
        _event("f", name, end, cat=category, id=flow_id, bp="e"),
    ]
