"""Makes a pipeline-parallel job from a model of its schedule. None of it is a measurement."""

from collections import defaultdict, deque
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from npulens.readers.metadata import group_hash

_STEPS, _MICRO_BATCHES, _LAYERS = 2, 8, 2
_START_US, _PAUSE_US = 1_700_000_000_000_000, 2
_BYTES_PER_US = 20_000
_ACTIVATION_BYTES, _GRADIENT_BYTES = 8_000_000, 240_000_000
# Kernels and their microseconds: for one layer, and for the loss that only the last stage has.
_FORWARD = {"RmsNorm": 100, "FlashAttentionScore": 500, "MatMulV2": 1300, "SwiGlu": 98}
_BACKWARD = {
    "SwiGluGrad": 98,
    "MatMulV2": 2600,
    "FlashAttentionScoreGrad": 1100,
    "RmsNormGrad": 200,
}
_LOSS, _LOSS_BACKWARD = {"MatMulV2": 1500, "LogSoftmaxV2": 500}, {"LogSoftmaxGrad": 3000}
_UPDATE = {"ApplyAdamW": 3000}


class _Task(NamedTuple):
    op_type: str
    dur_us: int
    # A call's group, the stage at the other end of a send, and what this rank sends.
    group: str | None = None
    peer: int | None = None
    bytes: int = 0


class _Run(NamedTuple):
    step: int
    task: _Task
    start_us: int
    end_us: int


def write_pipeline_job(folder: Path, *, stages: int, replicas: int) -> None:
    """Kernel tables, communication tables and metadata, with ranks in Megatron's order."""
    for stage, runs in enumerate(_simulated(stages)):
        for replica in range(replicas):
            rank = stage * replicas + replica
            groups = {
                "pp": (f"group_name_{replica}", list(range(replica, stages * replicas, replicas))),
                "dp": (
                    f"group_name_{replicas + stage}",
                    list(range(stage * replicas, (stage + 1) * replicas)),
                ),
            }
            _write_rank(folder / f"rank{rank}_ascend_pt", rank, runs, groups)


def _step(stage: int, stages: int) -> list[_Task]:
    """Megatron's one-forward-one-backward schedule, and then the gradients and the update."""
    is_last = stage == stages - 1

    def kernels(*parts: dict[str, int]) -> list[_Task]:
        return [_Task(*kernel) for part in parts for kernel in part.items()]

    def exchange(peer: int, *, sends: bool) -> list[_Task]:
        transit_us, size = _ACTIVATION_BYTES // _BYTES_PER_US, _ACTIVATION_BYTES * sends
        return [_Task("batchSendRecv", transit_us, "pp", peer, size)] if 0 <= peer < stages else []

    forward = kernels(*[_FORWARD] * _LAYERS, *[_LOSS] * is_last)
    backward = kernels(*[_LOSS_BACKWARD] * is_last, *[_BACKWARD] * _LAYERS)
    receive, receive_back = exchange(stage - 1, sends=False), exchange(stage + 1, sends=False)
    send, send_back = exchange(stage + 1, sends=True), exchange(stage - 1, sends=True)
    ahead = stages - 1 - stage
    reduce = _Task("allReduce", _GRADIENT_BYTES // _BYTES_PER_US, "dp", None, _GRADIENT_BYTES)
    return [
        *(receive + forward + send) * ahead,
        *receive,
        *(forward + send + backward + send_back) * (_MICRO_BATCHES - ahead),
        *(receive_back + backward + send_back) * ahead,
        reduce,
        *kernels(_UPDATE),
    ]


def _simulated(stages: int) -> list[list[_Run]]:
    """One pipeline. A transfer begins once both stages have reached it."""
    left = [
        deque((step, task) for step in range(1, _STEPS + 1) for task in _step(stage, stages))
        for stage in range(stages)
    ]
    runs: list[list[_Run]] = [[] for _ in left]
    now_us = [_START_US] * stages
    while any(left):
        for stage, tasks in enumerate(left):
            while tasks:
                peer = tasks[0][1].peer
                if peer is not None and left[peer][0][1].peer != stage:
                    break
                together = [stage] if peer is None else [stage, peer]
                end_us = max(now_us[each] for each in together) + tasks[0][1].dur_us
                for each in together:
                    runs[each].append(_Run(*left[each].popleft(), now_us[each], end_us))
                    now_us[each] = end_us + _PAUSE_US
    return runs


def _write_rank(
    folder: Path, rank: int, runs: list[_Run], groups: dict[str, tuple[str, list[int]]]
) -> None:
    serials: dict[str, count[int]] = defaultdict(count)
    rows: list[tuple[object, ...]] = []
    timings: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    matrix: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for step, task, start_us, end_us in runs:
        if task.group is None:
            rows.append((step, task.op_type, task.op_type, "AI_CORE", 2, start_us, task.dur_us))
            continue
        key, ranks = groups[task.group]
        hashed, place = group_hash(key), ranks.index(rank)
        name = f"hcom_{task.op_type}__{hashed[-3:]}_{next(serials[key])}_1"
        rows.append((step, name, None, "COMMUNICATION", None, start_us, end_us - start_us))
        kind = "collective" if task.peer is None else "p2p"
        times = {
            "Start Timestamp(us)": start_us,
            "Elapse Time(ms)": (end_us - start_us) / 1e3,
            "Transit Time(ms)": task.dur_us / 1e3,
        }
        timings[f"step{step}"][kind][f"{name}@{hashed}"] = {
            "Communication Time Info": times,
            "Communication Bandwidth Info": {"HCCS": {"Transit Size(MB)": task.bytes / 1e6}},
        }
        if task.bytes:
            target = (place + 1) % len(ranks) if task.peer is None else task.peer
            links = matrix[f"step{step}"][kind][f"{task.op_type.lower()}-total@{hashed}"]
            link = links.setdefault(f"{place}-{target}", {"Transport Type": "HCCS"})
            amounts = {"Transit Size(MB)": task.bytes / 1e6, "Transit Time(ms)": task.dur_us / 1e3}
            link |= {column: link.get(column, 0) + more for column, more in amounts.items()}

    output = folder / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    columns = ["Step Id", "Name", "Type", "Accelerator Core", "Stream ID"]
    table = pl.DataFrame(rows, [*columns, "Start Time(us)", "Duration(us)"], orient="row")
    table.write_csv(output / "kernel_details.csv")
    stages, replicas = (len(groups[name][1]) for name in ("pp", "dp"))
    metadata = {
        "distributed_args": {
            "world_size": stages * replicas,
            "pipeline_model_parallel_size": stages,
            "data_parallel_size": replicas,
        },
        "parallel_group_info": {
            key: {"group_name": name, "group_rank": ranks.index(rank), "global_ranks": ranks}
            for name, (key, ranks) in groups.items()
        },
    }
    for path, content in {
        output / "communication.json": timings,
        output / "communication_matrix.json": matrix,
        folder / "profiler_metadata.json": metadata,
        folder / f"profiler_info_{rank}.json": {"synthetic": True, "rank_id": rank},
    }.items():
        path.write_bytes(msgspec.json.encode(content))
