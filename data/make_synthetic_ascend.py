"""Build samples/synthetic_ascend_pt from samples/llama_cpu.json.gz. Every time is modelled."""

import gzip
import json
from pathlib import Path
from typing import Any

from ascend_model.device_tables import kernel_details, step_trace_time
from ascend_model.memory_tables import device_memory, memory_record, operator_memory
from ascend_model.program import gradients, host_actions
from ascend_model.recording import Recording, read_recording
from ascend_model.replay import ORIGIN_NS, Run, replay
from ascend_model.trace_view import trace_events

SAMPLES = Path(__file__).parent / "samples"


def profiler_info(run: Run) -> dict[str, Any]:
    end_ns = max(frame.end_ns for frame in run.frames)
    return {
        "synthetic": True,
        "config": {
            "common_config": {
                "activities": ["ProfilerActivity.CPU", "ProfilerActivity.NPU"],
                "schedule": {
                    "wait": 0,
                    "active": len(run.steps),
                    "warmup": min(run.steps),
                    "repeat": 1,
                    "skip_first": 0,
                },
                "record_shapes": True,
                "profile_memory": bool(run.memory),
                "with_stack": True,
                "with_flops": False,
                "with_modules": True,
            },
            "experimental_config": {
                "_profiler_level": "Level1",
                "_aic_metrics": "ACL_AICORE_PIPE_UTILIZATION",
                "_l2_cache": False,
                "_export_type": ["text"],
            },
        },
        "start_info": {"syscnt_enable": True, "freq": 100, "start_cnt": 0, "start_monotonic": 0},
        "end_info": {"collectionTimeEnd": end_ns, "MonotonicTimeEnd": end_ns - ORIGIN_NS},
        "rank_id": 0,
        # The release whose export format the files follow.
        "cann_version": "9.1.0",
    }


def write_export(folder: Path, recording: Recording) -> None:
    run = replay(host_actions(recording))
    tables = {
        "kernel_details": (kernel_details(run), "N/A"),
        "step_trace_time": (step_trace_time(run), ""),
    }
    if recording.memory:
        # The weights and AdamW's two moments exist before the recording starts.
        weights = gradients(recording.steps[0]).values()
        memory = device_memory(run, resident_bytes=3 * sum(each.size_bytes for each in weights))
        tables["memory_record"] = memory_record(memory), ""
        tables["operator_memory"] = operator_memory(memory), ""

    output = folder / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True, exist_ok=True)
    info = json.dumps(profiler_info(run), indent=4)
    (folder / "profiler_info_0.json").write_bytes(f"{info}\n".encode())
    trace = json.dumps(list(trace_events(run, recording.forward_backward_pairs)))
    (output / "trace_view.json.gz").write_bytes(gzip.compress(trace.encode(), mtime=0))
    for name, (table, missing) in tables.items():
        table.write_csv(output / f"{name}.csv", line_terminator="\r\n", null_value=missing)


def main() -> None:
    trace = gzip.decompress((SAMPLES / "llama_cpu.json.gz").read_bytes())
    write_export(SAMPLES / "synthetic_ascend_pt", read_recording(trace))


if __name__ == "__main__":
    main()
