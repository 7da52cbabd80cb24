"""Matching: its speed on the recorded model families repeated, and its counts beside Insight's."""

import msgspec
import polars as pl

import npulens as nl
from npulens.advice.matching.ops.op_sequence import SearchedSequence
from npulens.advice.matching.ops.sites import find_sites
from npulens.advice.matching.ops.top_level import top_level_ops
from npulens.advice.rules.rulebook import rulebook
from tests.advice.families import APIS, BLOCKS, by_family, recording, trace
from tests.bench import inputs
from tests.bench.report import report, seconds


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
    report_accuracy("npulens", recording())
    report_accuracy("npulens, names only", recording(shapes=False, modules=False))
    report_accuracy("Insight's rules", recording(), rules="insight")
