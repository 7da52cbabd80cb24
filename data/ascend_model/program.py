"""Turns the recording into the ordered actions that the host of an NPU run would take."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from .kernels import Kernel, Tensor, kernel_for
from .recording import MemoryEvent, Recording, Span

BUCKET_BYTES = 12 * 2**20
BACKWARD_PREFIX = "autograd::engine::evaluate_function: "
_ACCUMULATE = "torch::autograd::AccumulateGrad"
# Innermost ops that launch nothing. Any other one needs a kernel rule.
_NO_KERNEL = {
    f"aten::{name}"
    for name in (
        *("as_strided", "view", "_unsafe_view", "_reshape_alias"),
        *("to", "detach", "empty", "empty_strided"),
    )
}


@dataclass(frozen=True)
class Enter:
    span: Span
    is_frame: bool = False


@dataclass(frozen=True)
class Leave:
    is_frame: bool = False


@dataclass(frozen=True)
class AllReduce:
    bucket: Tensor


@dataclass(frozen=True)
class Synchronize:
    pass


Action = Enter | Leave | Kernel | AllReduce | Synchronize | MemoryEvent
# The recorded time only orders the actions; the replay gives them new times.
Timed = Iterator[tuple[int, Action]]


def host_actions(recording: Recording) -> list[Action]:
    ops = (item for step in recording.steps for item in _op_actions(step, _buckets(step)))
    frames = (item for frame in recording.frames for item in _frame_actions(frame))
    memory = ((event.time_ns, event) for event in recording.memory)
    return [action for _, action in heapq.merge(frames, ops, memory, key=lambda item: item[0])]


def gradients(step: Span) -> dict[Span, Tensor]:
    """Each parameter's gradient, by the autograd node that completes it."""
    return {
        node: Tensor(tuple(node.children[0].args["Input Dims"][0]))
        for node in step.walk()
        if node.name == BACKWARD_PREFIX + _ACCUMULATE
    }


def _buckets(step: Span) -> dict[Span, Tensor]:
    """Gradient buckets, by the autograd node that fills them."""
    buckets = {}
    completed = gradients(step)
    bucket = Tensor((0,))
    for count, (node, gradient) in enumerate(completed.items(), start=1):
        bucket = Tensor((bucket.elements + gradient.elements,))
        if bucket.size_bytes >= BUCKET_BYTES or count == len(completed):
            buckets[node], bucket = bucket, Tensor((0,))
    return buckets


def _frame_actions(frame: Span) -> Timed:
    yield frame.start_ns, Enter(frame, is_frame=True)
    for child in frame.children:
        yield from _frame_actions(child)
    yield frame.end_ns, Leave(is_frame=True)


def _op_actions(op: Span, buckets: dict[Span, Tensor], in_optimizer: bool = False) -> Timed:
    yield op.start_ns, Enter(op)
    if in_optimizer and not any(op.args["Input Dims"]):
        # AdamW keeps its step counters on the host, so reading one does not wait for the device.
        pass
    elif kernel := kernel_for(op):
        # The op's children belong to the CPU implementation and are left out.
        yield op.end_ns, kernel
    elif op.name == "aten::_local_scalar_dense":
        yield op.end_ns, Synchronize()
    elif op.name.startswith("aten::") and not op.children and op.name not in _NO_KERNEL:
        raise ValueError(f"No kernel rule for {op.name}: add one to kernels.py")
    else:
        for child in op.children:
            yield from _op_actions(child, buckets, in_optimizer or op.name.startswith("Optimizer."))
    if op in buckets:
        inputs = {"Input Dims": [[], []], "Input type": ["TensorList", "Scalar"]}
        yield op.end_ns, Enter(Span("c10d::allreduce_", op.end_ns, op.end_ns, inputs))
        yield op.end_ns, AllReduce(buckets[op])
        yield op.end_ns, Leave()
    yield op.end_ns, Leave()
