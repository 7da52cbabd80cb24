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
from tests.bench.tiled_database import large_database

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
_INTERRUPTED = """
import signal, sys, time
from npulens import load
signal.signal(signal.SIGALRM, signal.default_int_handler)
due = time.perf_counter() + float(sys.argv[2])
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[2]))
try:
    load(sys.argv[1])
    signal.setitimer(signal.ITIMER_REAL, 0)
except KeyboardInterrupt:
    print(time.perf_counter() - due)
"""
_ONE_CORE = "import os; os.sched_setaffinity(0, {0})"


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int

    def __str__(self):
        return f"{self.wall_s:.2f} s ({self.cpu_s:.2f} s of CPU)"


def measure(path, work, setup=""):
    code = _MEASURED.format(setup=setup, work=work)
    return Cost(*json.loads(subprocess.check_output([sys.executable, "-c", code, path])))


def load(path, options="", before=""):
    return measure(path, f"load(path, {options})", f"{before}\nfrom npulens import load")


def first_load(path, options="", before=""):
    nl.clear_cache()
    return load(path, options, before)


def report_memory(what, cost, text_bytes):
    note = f"{cost.peak_bytes / 1e6:,.0f} MB"
    report(f"{what}: peak memory / text", cost.peak_bytes / text_bytes, at_most=1.2, note=note)


def against_json_load(what, path):
    baseline = measure(path, "json.load(open(path, encoding='utf-8'))")
    first, again = first_load(path), load(path)
    for when, cost, target in (("first load", first, 0.3), ("opening it again", again, 0.04)):
        ratio = cost.wall_s / baseline.wall_s
        report(f"{what}: {when} / json.load", ratio, at_most=target, note=f"{cost} / {baseline}")
    report_memory(what, first, path.stat().st_size)
    return first


def report_time(what, cost, other, **target):
    report(what, cost.wall_s / other.wall_s, note=f"{cost} / {other}", **target)


def report_one_step(whole):
    step, idle = (
        first_load(inputs.large_trace(), "steps=100"),
        measure("", "0", "from npulens import load"),
    )
    report_time("One step of 200 / all: time", step, whole, at_most=0.5)
    note = (
        f"{step.peak_bytes / 1e6:,.0f} MB, of which the imports take {idle.peak_bytes / 1e6:,.0f}"
    )
    report(
        "One step of 200 / all: memory", step.peak_bytes / whole.peak_bytes, at_most=0.25, note=note
    )


def report_interrupts(what, path, whole):
    """A load is interrupted at five points, each time in a new process."""
    delays_s = []
    for share in (0.1, 0.3, 0.5, 0.7, 0.85):
        nl.clear_cache()
        command = [sys.executable, "-c", _INTERRUPTED, path, str(share * whole.wall_s)]
        delays_s.append(float(subprocess.check_output(command) or 0))
    report(f"{what}: from an interrupt to the stop, at worst", max(delays_s), "s", at_most=1)


def report_growth(what, larger, smaller):
    report_time(f"{what}: time", larger, smaller, at_most=11)
    note = f"{larger.peak_bytes / 1e6:,.0f} MB / {smaller.peak_bytes / 1e6:,.0f} MB"
    report(f"{what}: memory", larger.peak_bytes / smaller.peak_bytes, at_most=11, note=note)


def write_gzipped(target):
    with inputs.large_trace().open("rb") as text, gzip.open(target, "wb", 1) as packed:
        shutil.copyfileobj(text, packed)


def main():
    large = against_json_load("Ascend", inputs.large_trace())
    against_json_load("Kineto", inputs.kineto_trace())
    against_json_load("Varied", inputs.varied_trace())
    one_core = first_load(inputs.large_trace(), before=_ONE_CORE)
    report_time("First load on one core / on all", one_core, large)
    report_one_step(large)
    report_interrupts("Ascend", inputs.large_trace(), large)
    report_time(
        "The same steps from a database / from JSON", first_load(large_database()), large, at_most=1
    )
    gzipped = first_load(inputs.kept("ascend_200.json.gz", write_gzipped))
    report_memory("Ascend, gzipped", gzipped, inputs.large_trace().stat().st_size)
    report_growth("Ten times the events", large, first_load(inputs.tenth_trace()))
    if "--huge" in sys.argv:
        huge = inputs.ascend_trace(2000)
        try:
            # Or the kernel would still be writing it out during the load.
            os.sync()
            cost = first_load(huge)
            report_growth("Ten times again, 4.4 GB", cost, first_load(inputs.large_trace()))
            report_interrupts("4.4 GB", huge, cost)
            report("4.4 GB: peak memory", cost.peak_bytes / 1e9, "GB", at_most=3)
        finally:
            huge.unlink()
            nl.clear_cache()


if __name__ == "__main__":
    main()
