"""64 ranks made from two real AlexNet ranks, and a synthetic pipeline of 1,024 ranks on Dask.

`python -m tests.bench.bench_ranks 1024` runs only the pipeline, at that size and at 64 ranks.
"""

import gc
import os
import pickle
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import dask
import psutil
from distributed import Client, LocalCluster

import npulens as nl
from npulens.ranks.synthetic import write_job
from npulens.ranks.synthetic_pipeline import write_pipeline_job
from tests.bench.inputs import kept
from tests.bench.report import report
from tests.corpus import ALEXNET

RANKS, LATE_RANK, DELAY_US = 64, 37, 40_000
STAGES, FEW_RANKS, MANY_RANKS = 4, 64, 1024


def make_job(folder):
    paths = sorted(ALEXNET.parent.glob("*/ASCEND_PROFILER_OUTPUT/trace_view.json"))
    traces = [path.read_bytes() for path in paths]
    write_job(traces, folder, ranks=RANKS, late_rank=LATE_RANK, delay_us=DELAY_US)


def resident_mb():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def measured(work):
    """The result, the seconds it took, and the megabytes by which this process grew."""
    before_mb, started = resident_mb(), time.perf_counter()
    result = work()
    return result, time.perf_counter() - started, resident_mb() - before_mb


def copies_of_alexnet():
    job = kept("job", make_job)
    # Or a lone worker would take both cores.
    os.environ["POLARS_MAX_THREADS"] = "1"

    def read(path, workers):
        ranks = nl.load_ranks(path, workers=workers, cache=False, progress=False)
        return ranks, ranks.lateness

    # Loads the libraries, whose memory is no part of a job's.
    read(ALEXNET.parent, 1)
    (ranks, lateness), one_s, grown_mb = measured(lambda: read(job, 1))
    _, two_s, _ = measured(lambda: read(job, 2))
    _, _, profiles_mb = measured(lambda: [nl.load(p, cache=False) for p in ranks.captures["path"]])

    named = lateness["rank"][0]
    print(f"Delayed rank {LATE_RANK}, named {named}: {'met' if named == LATE_RANK else 'MISSED'}")
    note = f"{one_s:.1f} s / {two_s:.1f} s"
    report("Two workers against one", one_s / two_s, at_least=1.6, note=note)
    summaries_mb = len(pickle.dumps(ranks._summaries)) / 1e6
    note = f"{grown_mb:.0f} MB / {profiles_mb:.0f} MB; the summaries are {summaries_mb:.1f} MB"
    report("Memory against loading every rank", grown_mb / profiles_mb, at_most=0.1, note=note)
    report("Cost per rank, on one core", one_s / RANKS, "s")


def pipeline_job(count):
    make = partial(write_pipeline_job, stages=STAGES, replicas=count // STAGES)
    return kept(f"pipeline_{count}", make)


def diagnosed(job, client):
    """The seconds that each part takes."""
    clock = [time.perf_counter()]
    ranks = nl.load_ranks(job, executor=client, cache=False, progress=False)
    clock.append(time.perf_counter())
    assert ranks.verdict.startswith(f"Stage {STAGES - 1} sets the pace"), ranks.verdict
    clock.append(time.perf_counter())
    assert nl.critical_path(ranks)["dur_ns"].sum() == ranks.steps["dur_ns"].sum()
    clock.append(time.perf_counter())
    view = nl.explore(ranks)
    view._repr_mimebundle_()
    view.save(Path(tempfile.gettempdir(), "npulens-bench", f"{job.name}.html"))
    clock.append(time.perf_counter())
    parts = ("load", "verdict", "path", "view and page")
    return {part: end - start for part, start, end in zip(parts, clock, clock[1:], strict=False)}


def on_dask(count):
    """Wall time by part, processor time with the workers', and this process's peak megabytes."""
    warm_up, job = pipeline_job(2 * STAGES), pipeline_job(count)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    # It samples by the wall clock, so on a busy machine it would cost more than the tasks.
    dask.config.set({"distributed.worker.profile.enabled": False})
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:

        def processor_s():
            return time.process_time() + sum(client.run(time.process_time).values())

        diagnosed(warm_up, client)
        before_s = processor_s()
        parts = diagnosed(job, client)
        used_s = processor_s() - before_s
    return parts, used_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def pipeline_on_dask(count):
    os.environ["POLARS_MAX_THREADS"] = "1"
    runs = []
    for size in (FEW_RANKS, count):
        # A process of its own, so that the peak is this job's. It also holds the scheduler.
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            parts, used_s, peak_mb = fresh.submit(on_dask, size).result()
        runs.append((sum(parts.values()) / size, used_s / size))
        note = ", ".join(f"{part} {seconds:.1f} s" for part, seconds in parts.items())
        report(f"{size:,} synthetic ranks on two Dask workers", sum(parts.values()), "s", note=note)
    for what, few_s, many_s in zip(("Time", "Processor time"), *runs, strict=True):
        title = f"{what} per rank, {count:,} ranks against {FEW_RANKS}"
        report(title, many_s / few_s, at_most=1.3, note=f"{many_s:.2f} s / {few_s:.2f} s")
    report(f"Peak memory of the caller at {count:,} ranks", peak_mb, "MB", at_most=1000)


if __name__ == "__main__":
    if not sys.argv[1:]:
        copies_of_alexnet()
    pipeline_on_dask(int(sys.argv[1]) if sys.argv[1:] else MANY_RANKS)
