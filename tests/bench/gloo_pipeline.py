"""A real gloo job of four processes: two pipeline stages by two replicas, with sleeps for work."""

import os
import subprocess
import sys
import time
from pathlib import Path

STAGES, REPLICAS, MICRO_BATCHES = 2, 2, 4
FORWARD_S, BACKWARD_S, UPDATE_S = 0.02, 0.04, 0.01
SLOW_STAGE = 1


def record(folder: Path, delay_ms: float, steps: int = 5) -> Path:
    """Each forward pass of the slow stage takes `delay_ms` longer."""
    folder.mkdir()
    command = [sys.executable, __file__, str(folder), str(delay_ms), str(steps)]
    processes = [
        subprocess.Popen([*command, str(rank)], stderr=subprocess.PIPE, text=True)
        for rank in range(STAGES * REPLICAS)
    ]
    try:
        for process in processes:
            _, errors = process.communicate(timeout=300)
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()
    return folder


def run(folder: Path, delay_s: float, steps: int, rank: int) -> None:
    # The store is a file, and gloo binds to 127.0.0.1 alone.
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    import torch
    import torch.distributed as dist
    from torch.profiler import ProfilerActivity, profile, record_function, schedule

    torch.set_num_threads(1)
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=STAGES * REPLICAS)
    stage, peer = rank // REPLICAS, (rank + REPLICAS) % (STAGES * REPLICAS)
    replicas = [dist.new_group([first, first + 1]) for first in (0, REPLICAS)][stage]
    activations, gradients = torch.zeros(4096), torch.zeros(65536)

    def work(name: str, seconds: float) -> None:
        with record_function(name):
            time.sleep(seconds)

    def step() -> None:
        for _ in range(MICRO_BATCHES):
            if stage == 1:
                dist.recv(activations, peer)
            work("forward", FORWARD_S)
            if stage == SLOW_STAGE and delay_s:
                work("planted_delay", delay_s)
            if stage == 0:
                dist.send(activations, peer)
        for _ in range(MICRO_BATCHES):
            if stage == 0:
                dist.recv(activations, peer)
            work("backward", BACKWARD_S)
            if stage == 1:
                dist.send(activations, peer)
        dist.all_reduce(gradients, group=replicas)
        work("update", UPDATE_S)

    with profile(
        activities=[ProfilerActivity.CPU],
        schedule=schedule(wait=0, warmup=2, active=steps, repeat=1),
        on_trace_ready=lambda done: done.export_chrome_trace(str(folder / f"rank{rank}.json")),
    ) as profiler:
        for _ in range(2 + steps):
            step()
            profiler.step()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    run(Path(sys.argv[1]), float(sys.argv[2]) / 1000, *map(int, sys.argv[3:]))
