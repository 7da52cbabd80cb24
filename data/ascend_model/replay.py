"""Plays host actions against three clocks: the caller, the task queue and the device streams."""

from dataclasses import dataclass, field

from .kernels import Kernel
from .program import BACKWARD_PREFIX, Action, AllReduce, Enter, Leave, Synchronize
from .recording import MemoryEvent, Span
from .roofline import all_reduce_ns, kernel_cost

ORIGIN_NS = 1_767_225_600 * 10**9  # 2026-01-01 UTC
MAIN_THREAD, BACKWARD_THREAD, QUEUE_THREAD = 1000, 1001, 1002

# Assumed host costs. The first two are paid on entry and again on exit.
FRAME_EDGE_NS = 450
OP_EDGE_NS = 1300
LAUNCHER_NS = 5500
ENQUEUE_NS = 2000
DEQUEUE_NS = 6000
HANDOVER_NS = 3000
MEMORY_EVENT_NS = 100


@dataclass
class HostSlice:
    span: Span
    thread: int
    start_ns: int
    end_ns: int = 0
    stack: tuple[str, ...] = ()
    """Enclosing Python frames, innermost first."""


@dataclass(frozen=True)
class Task:
    """A kernel or collective, with the host calls that led to it."""

    number: int
    step: int
    name: str
    work: Kernel | AllReduce
    launcher: HostSlice
    enqueue_ns: int
    dequeue_ns: int
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class MemoryChange:
    time_ns: int
    op_name: str
    event: MemoryEvent


@dataclass
class Run:
    ops: list[HostSlice] = field(default_factory=list)
    frames: list[HostSlice] = field(default_factory=list)
    steps: dict[int, HostSlice] = field(default_factory=dict)
    waits: list[HostSlice] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    memory: list[MemoryChange] = field(default_factory=list)


def replay(actions: list[Action]) -> Run:
    player = _Player()
    for action in actions:
        match action:
            case Enter():
                player.enter(action)
            case Leave():
                player.leave(action)
            case Kernel() | AllReduce():
                player.launch(action)
            case Synchronize():
                player.synchronize()
            case MemoryEvent():
                player.change_memory(action)
    return player.run


class _Player:
    def __init__(self) -> None:
        self.run = Run()
        self.open_ops: list[HostSlice] = []
        self.open_frames: list[HostSlice] = []
        self.host_ns = self.queue_ns = self.compute_ns = self.link_ns = ORIGIN_NS
        self.step = self.collectives = 0

    def enter(self, action: Enter) -> None:
        if action.is_frame:
            self.host_ns += FRAME_EDGE_NS
            self.open_frames.append(HostSlice(action.span, MAIN_THREAD, self.host_ns))
            self.run.frames.append(self.open_frames[-1])
            return
        self.host_ns += OP_EDGE_NS
        op = self._start(action.span)
        self.open_ops.append(op)
        self.run.ops.append(op)
        if op.span.name.startswith("ProfilerStep#"):
            self.step = int(op.span.name.partition("#")[2])
            self.run.steps[self.step] = op

    def leave(self, action: Leave) -> None:
        self.host_ns += FRAME_EDGE_NS if action.is_frame else OP_EDGE_NS
        (self.open_frames if action.is_frame else self.open_ops).pop().end_ns = self.host_ns

    def launch(self, work: Kernel | AllReduce) -> None:
        self.host_ns += OP_EDGE_NS
        launcher_name = work.launcher if isinstance(work, Kernel) else "HcclAllreduce"
        launcher = self._start(Span(launcher_name, 0, 0, {}))
        self.host_ns = launcher.end_ns = launcher.start_ns + LAUNCHER_NS
        self.run.ops.append(launcher)
        enqueue_ns = launcher.start_ns + (LAUNCHER_NS - ENQUEUE_NS) // 2
        dequeue_ns = max(self.queue_ns, enqueue_ns + ENQUEUE_NS + HANDOVER_NS)
        self.queue_ns = dequeue_ns + DEQUEUE_NS
        start_ns = max(self.queue_ns + HANDOVER_NS, self.compute_ns)
        if isinstance(work, Kernel):
            if launcher.thread == MAIN_THREAD:
                # What follows backward reads the reduced gradients.
                start_ns = max(start_ns, self.link_ns)
            name = work.name
            end_ns = self.compute_ns = start_ns + kernel_cost(work).duration_ns
        else:
            start_ns = max(start_ns, self.link_ns)
            # The id of a flow is its task's start, so no two tasks may share one.
            start_ns += 1
            name = f"hcom_allReduce__100_{self.collectives}_1"
            self.collectives += 1
            end_ns = self.link_ns = start_ns + all_reduce_ns(work.bucket.size_bytes)
        number = len(self.run.tasks) + 1
        self.run.tasks.append(
            Task(number, self.step, name, work, launcher, enqueue_ns, dequeue_ns, start_ns, end_ns)
        )

    def synchronize(self) -> None:
        wait = self._start(Span("aclrtSynchronizeStreamWithTimeout", 0, 0, {}))
        self.host_ns = wait.end_ns = max(self.host_ns, self.compute_ns) + HANDOVER_NS
        self.run.waits.append(wait)

    def change_memory(self, event: MemoryEvent) -> None:
        self.host_ns += MEMORY_EVENT_NS
        op_name = self.open_ops[-1].span.name if self.open_ops else ""
        self.run.memory.append(MemoryChange(self.host_ns, op_name, event))

    def _start(self, span: Span) -> HostSlice:
        spans = [span, *(op.span for op in self.open_ops)]
        if any(each.name.startswith(BACKWARD_PREFIX) for each in spans):
            return HostSlice(span, BACKWARD_THREAD, self.host_ns)
        names = (frame.span.name for frame in reversed(self.open_frames))
        stack = tuple(name for name in names if ".py(" in name)
        return HostSlice(span, MAIN_THREAD, self.host_ns, stack=stack)
