"""Reads the single-threaded torch.profiler recording into trees of spans."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

Event = dict[str, Any]


@dataclass(eq=False)
class Span:
    """An op or a Python frame, with its recorded times."""

    name: str
    start_ns: int
    end_ns: int
    args: dict[str, Any]
    children: list[Span] = field(default_factory=list, repr=False)

    def walk(self) -> Iterator[Span]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class MemoryEvent:
    time_ns: int
    address: int
    change_bytes: int


@dataclass(frozen=True)
class Recording:
    steps: list[Span]
    frames: list[Span]
    memory: list[MemoryEvent]
    forward_backward_pairs: list[tuple[Span, Span]]


def read_recording(trace: str | bytes) -> Recording:
    events = json.loads(trace, parse_float=Decimal)["traceEvents"]

    def of(*categories: str) -> list[Event]:
        return [event for event in events if event.get("cat") in categories]

    steps = _nest(of("cpu_op", "user_annotation"))
    if not steps or not all(step.name.startswith("ProfilerStep#") for step in steps):
        raise ValueError("Expected ops, every one inside a ProfilerStep")
    op_at = {op.start_ns: op for step in steps for op in step.walk()}
    ends = {(flow["id"], flow["ph"]): op_at[_ns(flow["ts"])] for flow in of("fwdbwd")}
    memory = [
        MemoryEvent(_ns(event["ts"]), event["args"]["Addr"], event["args"]["Bytes"])
        for event in of("cpu_instant_event")
        if event["name"] == "[memory]"
    ]
    return Recording(
        steps=steps,
        # Frames partly overlap annotations, so they need a tree of their own.
        frames=_nest(of("python_function")),
        memory=sorted(memory, key=lambda event: event.time_ns),
        forward_backward_pairs=[
            (op, ends[flow_id, "f"]) for (flow_id, phase), op in ends.items() if phase == "s"
        ],
    )


def _ns(microseconds: Decimal) -> int:
    return int(microseconds * 1000)


def _nest(events: list[Event]) -> list[Span]:
    roots: list[Span] = []
    enclosing: list[Span] = []
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        span = Span(event["name"], _ns(event["ts"]), _ns(event["ts"] + event["dur"]), event["args"])
        while enclosing and enclosing[-1].end_ns <= span.start_ns:
            enclosing.pop()
        (enclosing[-1].children if enclosing else roots).append(span)
        enclosing.append(span)
    return roots
