"""Loading, against `json.load` of the same file. Each figure is taken in a process of its own.

`--huge` adds a 4 GB trace, which is made for the run and then deleted.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import npulens as nl
from tests.bench import inputs
from tests.bench.report import report

_MEASURED = """
import json, sys, time
{setup}
path = sys.argv[1]
started, started_cpu = time.perf_counter(), time.process_time()
result = {work}
wall_s, cpu_s = time.perf_counter() - started, time.process_time() - started_cpu
peak_kb = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(json.dumps([wall_s, cpu_s, int(peak_kb) * 1024]), flush=True)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int

    def __str__(self):
        return f"{self.wall_s:.2f} s ({self.cpu_s:.2f} s of CPU)"


def measure(path, work, setup=""):
    code = _MEASURED.format(setup=setup, work=work)
    return Cost(*json.loads(subprocess.check_output([sys.executable, "-c", code, path])))


def load(path):
    return measure(path, "load(path, progress=False)", "from npulens import load")


def first_load(path):
    nl.clear_cache()
    return load(path)


def report_memory(what, cost, text_bytes):
    note = f"{cost.peak_bytes / 1e6:,.0f} MB"
    report(f"{what}: peak memory / text", cost.peak_bytes / text_bytes, at_most=2.5, note=note)


def against_json_load(what, path):
    baseline = measure(path, "json.load(open(path, encoding='utf-8'))")
    first, again = first_load(path), load(path)
    for when, cost, target in (("first load", first, 0.5), ("opening it again", again, 0.04)):
        ratio = cost.wall_s / baseline.wall_s
        report(f"{what}: {when} / json.load", ratio, at_most=target, note=f"{cost} / {baseline}")
    report_memory(what, first, path.stat().st_size)
    return first


def report_growth(what, larger, smaller):
    report(
        f"{what}: time", larger.wall_s / smaller.wall_s, at_most=12, note=f"{larger} / {smaller}"
    )
    note = f"{larger.peak_bytes / 1e6:,.0f} MB / {smaller.peak_bytes / 1e6:,.0f} MB"
    report(f"{what}: memory", larger.peak_bytes / smaller.peak_bytes, at_most=12, note=note)


def write_gzipped(target):
    with inputs.large_trace().open("rb") as text, gzip.open(target, "wb", 1) as packed:
        shutil.copyfileobj(text, packed)


def main():
    large = against_json_load("Ascend", inputs.large_trace())
    against_json_load("Kineto", inputs.kineto_trace())
    gzipped = first_load(inputs.kept("ascend_200.json.gz", write_gzipped))
    report_memory("Ascend, gzipped", gzipped, inputs.large_trace().stat().st_size)
    report_growth("Ten times the events", large, first_load(inputs.tenth_trace()))
    if "--huge" in sys.argv:
        huge = inputs.ascend_trace(2000)
        try:
            # Or the kernel would still be writing it out during the load.
            os.sync()
            growth = first_load(huge), first_load(inputs.large_trace())
            report_growth("Ten times again, 4.4 GB", *growth)
        finally:
            huge.unlink()
            nl.clear_cache()


if __name__ == "__main__":
    main()
