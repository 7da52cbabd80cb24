"""64 ranks made from the two real AlexNet ranks, one of them delayed on purpose."""

import gc
import os
import pickle
import time

import psutil

import npulens as nl
from npulens.ranks.synthetic import write_job
from tests.bench.inputs import kept
from tests.bench.report import report
from tests.corpus import ALEXNET

RANKS, LATE_RANK, DELAY_US = 64, 37, 40_000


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


def main():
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
    report("Estimate, not measured: 1,024 such ranks on 32 workers", one_s / RANKS * 1024 / 32, "s")


if __name__ == "__main__":
    main()
