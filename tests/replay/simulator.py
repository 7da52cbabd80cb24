"""Runs a program on a modelled host and device. It shares nothing with the replay that it checks.

There is a main thread, an autograd thread, on Ascend a launch thread, and streams behind a queue of
limited depth. Every latency has noise, which is the same in each run of a program.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field

MAIN, AUTOGRAD, LAUNCHER = 100, 101, 102
US = 1_000


@dataclass
class Span:
    name: str
    thread: int
    start: int
    end: int


@dataclass
class Call:
    """A runtime call, and what it did on the device."""

    instruction: object
    call: Span
    op: Span | None = None
    enqueue: Span | None = None
    dequeue: Span | None = None
    device: tuple[int, int] | None = None


@dataclass
class Run:
    ops: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    # From when both host and device are done with the step before, until both are done with this.
    step_ns: list = field(default_factory=list)
    blocked_launches: int = 0


def simulate(program, scales=None, *, has_launch_thread=False):
    """`scales` has a factor by name of op or task, and under "host" one for all the host."""
    return _Machine(program, scales or {}, has_launch_thread).run()


class _Machine:
    def __init__(self, program, scales, has_launch_thread):
        self.program, self.scales, self.has_launch_thread = program, scales, has_launch_thread
        self.noise = random.Random(program.seed)
        self.now, self.thread, self.factor = 0, MAIN, scales.get("host", 1)
        self.launcher_free = 0
        self.stream_free, self.events, self.task_ends = defaultdict(int), {}, []
        self.result = Run()

    def run(self):
        previous_end = 0
        for number, step in enumerate(self.program.steps):
            start = self.now
            self.execute(step)
            self.result.ops.append(Span(f"ProfilerStep#{number}", MAIN, start, self.now))
            end = max([self.now, *self.task_ends])
            self.result.step_ns.append(end - max(start, previous_end))
            previous_end = end
            self.now += 5 * US
        return self.result

    def latency(self, us):
        return 0 if self.program.is_idealised else int(us * US * self.noise.uniform(0.8, 1.2))

    def length(self, ns, factor):
        return round((round(ns, -3) if self.program.is_idealised else ns) * factor)

    def work(self, ns):
        self.now += self.length(ns, self.factor)

    def execute(self, instructions):
        for each in instructions:
            name = getattr(each, "op", None) or getattr(each, "name", None)
            self.factor = self.scales.get(name, self.scales.get("host", 1))
            start = self.now
            call = getattr(self, type(each).__name__.lower())(each)
            self.factor = self.scales.get("host", 1)
            op = name and Span(name, self.thread, start, self.now)
            self.result.ops += [op] if op else []
            if call:
                call.op = op
                self.result.calls.append(call)

    def python(self, instruction):
        self.work(instruction.ns)

    def backward(self, instruction):
        self.work(40 * US)
        self.thread, start = AUTOGRAD, self.now
        self.execute(instruction.body)
        name = "autograd::engine::evaluate_function: Backward0"
        self.result.ops.append(Span(name, AUTOGRAD, start, self.now))
        self.thread = MAIN
        self.work(40 * US)

    def submit(self, instruction, us, not_before=0):
        """Make a runtime call, by way of the launch thread if there is one."""
        own_ns, waking_ns = self.latency(us) or us * US, self.latency(4)
        if not self.has_launch_thread:
            start = self.now
            self.now = max(start, not_before)
            self.work(own_ns)
            return Call(instruction, Span("", self.thread, start, self.now))
        enqueue = Span("", self.thread, self.now, self.now + round(3 * US * self.factor))
        self.now = enqueue.end
        factor = self.scales.get("host", 1)
        start = max(enqueue.end + waking_ns, self.launcher_free + round(US * factor))
        called = start + round(2 * US * factor)
        end = max(called, not_before) + round(own_ns * factor)
        self.launcher_free = end + round(US * factor)
        dequeue = Span("", LAUNCHER, start, self.launcher_free)
        return Call(instruction, Span("", LAUNCHER, called, end), enqueue=enqueue, dequeue=dequeue)

    def launch(self, instruction):
        self.work(instruction.host_ns * 0.8)
        depth = self.program.queue_depth
        has_room = sorted(self.task_ends)[-depth] if len(self.task_ends) >= depth else 0
        call = self.submit(instruction, 6, has_room)
        self.result.blocked_launches += has_room > call.call.start + 20 * US
        self.work(instruction.host_ns * 0.2)
        start = max(
            call.call.end + self.latency(5),
            self.stream_free[instruction.stream] + self.latency(1.5),
        )
        end = start + self.length(instruction.task_ns, self.scales.get(instruction.task, 1))
        self.stream_free[instruction.stream] = end
        self.task_ends.append(end)
        call.device = (start, end)
        return call

    def record(self, instruction):
        self.work(2 * US)
        call = self.submit(instruction, 2)
        done = max(call.call.end + self.latency(2), self.stream_free[instruction.stream])
        self.events[instruction.event] = self.stream_free[instruction.stream] = done
        call.device = (done, done)
        return call

    def streamwait(self, instruction):
        self.work(2 * US)
        call = self.submit(instruction, 2)
        start = max(call.call.end + self.latency(2), self.stream_free[instruction.stream])
        end = max(start, self.events[instruction.event] + self.latency(2))
        self.stream_free[instruction.stream] = end
        call.device = (start, end)
        return call

    def synchronize(self, instruction):
        self.work(8 * US)
        self.now = start = max(self.now, self.launcher_free)
        if instruction.event is not None:
            done = self.events[instruction.event]
        elif instruction.stream is not None:
            done = self.stream_free[instruction.stream]
        else:
            done = max(self.stream_free.values())
        self.work(self.latency(4))
        self.now = max(self.now, done + self.latency(7))
        call = Call(instruction, Span("", self.thread, start, self.now))
        self.work(4 * US)
        return call
