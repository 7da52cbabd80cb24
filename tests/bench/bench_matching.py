"""Matching: its speed on the recorded model families repeated, and its counts beside Insight's."""

import time

import msgspec
import polars as pl

import npulens as nl
from npulens.advice.advisors.kernel_sequences import kernel_sequences
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.sites import find_sites
from npulens.advice.matching.ops.top_level import top_level_ops
from npulens.advice.rules.rulebook import kernel_rules, rulebook
from tests.advice.families import APIS, BLOCKS, by_family, recording, trace
from tests.bench import inputs
from tests.bench.report import report, seconds
from tests.corpus import CORPUS

LAST_STAGE = CORPUS / "profiles/msinsight/qwen3_job/rank_2_ascend_pt/ASCEND_PROFILER_OUTPUT"


def repeated(copies):
    """The recordings one after another, with their shapes, modules and backward passes."""

    def write(path):
        events = trace()["traceEvents"]
        spans = [event for event in events if event["ph"] == "X"]
        period = max(event["ts"] + event["dur"] for event in spans) + 1
        moved = [e | {"ts": e["ts"] + copy * period} for copy in range(copies) for e in spans]
        path.write_bytes(msgspec.json.encode(moved))

    return nl.load(inputs.kept(f"families_{copies}.json", write), progress=False)


def seconds_per_million(profile, work):
    return min(seconds(work) for _ in range(3)) / top_level_ops(profile).height * 1e6


def report_speed():
    small, large = repeated(4), repeated(16)
    note = f"{top_level_ops(large).height:,} ops"
    rules = rulebook(None)
    finding = seconds_per_million(large, lambda: find_sites(SearchedSequence(large, rules), rules))
    report("Finding sites, per million top-level ops", finding, "s", at_most=1, note=note)
    whole = seconds_per_million(large, lambda: nl.matches(large))
    report("nl.matches with times, source and fit, per million", whole, "s", at_most=1)
    growth = whole / seconds_per_million(small, lambda: nl.matches(small))
    report("Time per op / that at a quarter of the size", growth, at_most=1.2)


def repeated_kernels(copies):
    """The last stage of the Qwen3 job, a second apart."""

    def write(path):
        table = pl.read_csv(LAST_STAGE / "kernel_details.csv", infer_schema=False)
        start = pl.col("Start Time(us)").str.strip_chars().cast(pl.Decimal(20, 3))
        pl.concat(table.with_columns(start + n * 10**6) for n in range(copies)).write_csv(path)

    return nl.load(inputs.kept(f"kernel_details_qwen3_{copies}.csv", write), progress=False)


def report_kernel_speed():
    def per_million(profile):
        started = time.process_time()
        kernel_sequences(profile, kernel_rules(None), pl.Series(dtype=pl.Int64))
        return (time.process_time() - started) / profile.kernels.height * 1e6

    profiles = repeated_kernels(25), repeated_kernels(100)
    small, large = (min(per_million(each) for _ in range(3)) for each in profiles)
    note = f"{profiles[1].kernels.height:,} kernels"
    report("Rules over kernels, CPU time per million kernels", large, "s", note=note)
    report("Time per kernel / that at a quarter of the size", large / small, at_most=1.2)


def report_accuracy(label, profile, **options):
    """A place is a run of overlapping rows. Places beyond a family's known count are wrong."""
    rows = by_family(profile, nl.matches(profile, **options))
    rows = rows.filter(pl.col("family").is_in(list(BLOCKS)), pl.col("api").is_in(APIS))
    end = pl.col("start_ns") + pl.col("dur_ns")
    is_new = (pl.col("start_ns") >= end.cum_max().shift()).fill_null(True)
    places = rows.group_by("family", "api").agg(is_new.sum())
    right = sum(min(count, BLOCKS[family][api]) for family, api, count in places.rows())
    blocks = sum(sum(counts.values()) for counts in BLOCKS.values())
    report(f"{label}: recall", 100 * right / blocks, "%", note=f"{right} of {blocks} blocks")
    report(f"{label}: precision", 100 * right / rows.height, "%", note=f"{rows.height} rows")


if __name__ == "__main__":
    report_speed()
    report_kernel_speed()
    report_accuracy("npulens", recording())
    report_accuracy("npulens, names only", recording(shapes=False, modules=False))
    report_accuracy("Insight's rules", recording(), rules="insight")
