"""The critical path against HolisticTraceAnalysis's, on the traces that HTA tests its own with."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import npulens as nl
from tests.bench.bench_peers import installed
from tests.bench.report import report
from tests.corpus import CORPUS

_HTA = "HolisticTraceAnalysis==0.5.0"
# HTA lists JupyterLab and pytest too. It is older than pandas 3.
_ITS_NEEDS = ("--no-deps", "pandas<2.3", "numpy", "python-dateutil", "six", "pytz", "tzdata")
_MORE_NEEDS = (
    "networkx",
    "plotly",
    "narwhals",
    "packaging",
    "pydot",
    "pyparsing",
    "psutil",
    "pyyaml",
)
# The second run of this block is the one that HTA's tests analyse.
_MEASURED = "[param|pytorch.model.alex_net|0|0|0|measure|forward]"


def with_a_step(path):
    """The trace with one `ProfilerStep`, so that both tools explain the same span."""
    trace = json.loads(gzip.decompress(path.read_bytes()))
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    if measured := [event for event in spans if event["name"] == _MEASURED]:
        max(measured, key=lambda event: event["ts"])["name"] = "ProfilerStep#1"
    elif not any(event["name"].startswith("ProfilerStep") for event in spans):
        host = [event for event in spans if event["cat"] in ("cpu_op", "cuda_runtime")]
        start = min(event["ts"] for event in host)
        end = max(event["ts"] + event["dur"] for event in host)
        step = {"name": "ProfilerStep#1", "cat": "user_annotation", "args": {}}
        trace["traceEvents"].append(host[0] | step | {"ts": start - 1, "dur": end - start + 2})
    return json.dumps(trace)


def theirs(folder):
    packages = installed(_HTA, *_ITS_NEEDS, *_MORE_NEEDS)
    # -S keeps our own packages out of its sight.
    command = [sys.executable, "-S", Path(__file__).with_name("hta_path.py"), folder]
    environment = os.environ | {"PYTHONPATH": str(packages)}
    printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(printed.splitlines()[-1])


def ours(path):
    started = time.process_time()
    profile = nl.load(path, cache=False)
    segments = nl.critical_path(profile)
    cpu_s = time.process_time() - started
    on_device = segments.filter(pl.col("cause").is_in(["compute", "communication", "copy"]))
    return {
        "cpu_s": cpu_s,
        "step_us": profile.steps["dur_ns"].sum() / 1000,
        "path_us": segments["dur_ns"].sum() / 1000,
        "device_us": on_device["dur_ns"].sum() / 1000,
        "correlations": [profile.args(task)["correlation"] for task in on_device["slice"]],
    }


def compare(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        path.write_text(with_a_step(source))
        # The first run pays for the imports, which are left out of HTA's time too.
        ours(path)
        our, their = ours(path), theirs(folder)
    name = source.parent.name
    for key, what in (("cpu_s", "CPU time"), ("path_us", "path"), ("device_us", "device work")):
        note = f"{their[key]:,.6g} / {our[key]:,.6g} {key.split('_')[1]}"
        report(f"{name}: {what}, HTA / ours", their[key] / max(our[key], 1e-9), note=note)
    our_tasks, their_tasks = set(our["correlations"]), set(their["correlations"])
    note = f"HTA has {len(their_tasks)}, we {len(our_tasks)}; the step is {our['step_us']:,g} us"
    report(f"{name}: tasks on both paths", len(our_tasks & their_tasks), "", note=note)


if __name__ == "__main__":
    for trace in sorted(CORPUS.glob("profiles/hta/critical_path/*/*.json.gz")):
        compare(trace)
