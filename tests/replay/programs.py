"""Random training programs for the simulator. Times are in nanoseconds."""

import random
from dataclasses import dataclass

COMPUTE, SIDE, COMMUNICATION = 7, 8, 20
US = 1_000


@dataclass(frozen=True)
class Python:
    """Host work that launches nothing. Without a name it leaves no slice."""

    name: str | None
    ns: int


@dataclass(frozen=True)
class Launch:
    op: str
    host_ns: int
    task: str
    task_ns: int
    stream: int = COMPUTE


@dataclass(frozen=True)
class Record:
    event: int
    stream: int


@dataclass(frozen=True)
class StreamWait:
    event: int
    stream: int


@dataclass(frozen=True)
class Synchronize:
    """Waits for an event, or else a stream, or else the device."""

    op: str | None
    stream: int | None = None
    event: int | None = None


@dataclass(frozen=True)
class Backward:
    body: tuple


@dataclass(frozen=True)
class Program:
    steps: tuple
    seed: int
    queue_depth: int
    is_synchronised: bool
    # Whole microseconds and no latencies, so that many things happen at the very same time.
    is_idealised: bool = False


def random_program(seed, *, steps=3, side_stream=True):
    """One step several times, with noise. The host, compute or collectives may limit it."""
    shape = random.Random(seed)
    host_us, kernel_us = shape.choice([(25, 200), (60, 60), (150, 30), (40, 90), (90, 40)])
    collective_us = shape.choice([0.3, 1, 3, 8]) * max(host_us, kernel_us)
    style = shape.choice(["none", "blocking", "gradients", "gradients", "prefetch"])
    layers = shape.randint(6, 14)
    reads_at = shape.choice([None, None, shape.randrange(layers)])
    side_at = shape.choice([None, None, shape.randrange(layers - 1)]) if side_stream else None
    ending = shape.choice(["item", "item", "device", "event", None])
    loading_ns = shape.choice([20, 300, 1500]) * US
    noise, events = random.Random(seed + 1), iter(range(10**9))

    def step():
        sizes = random.Random(seed + 2)

        def about(us):
            return int(us * US * sizes.uniform(0.4, 1.6) * noise.uniform(0.95, 1.05))

        def op(name, stream=COMPUTE):
            launch = Launch(
                f"aten::{name}", about(host_us), f"{name}_kernel", about(kernel_us), stream
            )
            return [Python(None, about(host_us / 8)), launch]

        def on_other_stream(launch):
            ready, done = next(events), next(events)
            start = [Record(ready, COMPUTE), StreamWait(ready, launch.stream), launch]
            return [*start, Record(done, launch.stream)], StreamWait(done, COMPUTE)

        def collective():
            return on_other_stream(
                Launch(
                    "c10d::allreduce_",
                    about(host_us),
                    "collective",
                    about(collective_us),
                    COMMUNICATION,
                )
            )

        forward, backward, pending, joins = (
            [Python("DataLoader", loading_ns), *op("embedding")],
            [],
            [],
            [],
        )
        for layer in range(layers):
            if style == "prefetch":
                start, wait = collective()
                forward += [*start, *pending]
                pending = [wait]
            forward += [*op("mm"), *op("gelu"), *joins]
            joins = []
            if layer == side_at:
                start, wait = on_other_stream(op("dropout", SIDE)[1])
                forward, joins = [*forward, *start], [wait]
            if style == "blocking" and layer % 2:
                start, wait = collective()
                forward += [*start, wait]
            forward += op("add")
            if layer == reads_at:
                forward.append(Synchronize("aten::item", COMPUTE))
        forward += [*pending, *op("loss")]
        pending = []
        for layer in range(layers):
            backward += [*op("mm"), *op("gelu_backward")]
            if style == "gradients" and layer % 3 == 2:
                start, wait = collective()
                backward += start
                pending.append(wait)
        update = [*pending, *op("sgd"), *op("sgd")]
        last = next(events)
        endings = {
            "item": [Synchronize("aten::item", COMPUTE)],
            "device": [Synchronize(None)],
            "event": [Record(last, COMPUTE), Synchronize(None, event=last)],
            None: [],
        }
        return (
            *forward,
            Backward(tuple(backward)),
            *update,
            *endings[ending],
            Python(None, 30 * US),
        )

    depth = shape.choice([1024, 1024, 16])
    return Program(tuple(step() for _ in range(steps)), seed, depth, ending is not None)
