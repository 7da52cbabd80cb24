"""The critical path and predicted savings of every step, against `json.load` of the same file."""

import json
import statistics
import sys

import polars as pl

import npulens as nl
from npulens.replay.change import Change
from npulens.replay.steps import replay_of
from tests.bench import inputs
from tests.bench.report import report, seconds

_FINDINGS = 50


def changes_like_findings(profile):
    """Each frequent op and kernel twice as fast, as the advisors would ask."""
    common = (
        profile.slices.group_by("name").agg("id", pl.len()).sort("len", "name", descending=True)
    )
    return [Change.scale(ids, 0.5) for ids in common["id"].head(_FINDINGS)]


def diagnosis_seconds(profile):
    changes = changes_like_findings(profile)
    path_s = seconds(lambda: (nl.critical_path(profile), replay_of(profile).verdict))
    return path_s, seconds(lambda: replay_of(profile).savings(changes))


def main(tiles=200):
    small, large = (inputs.ascend_trace(count) for count in (tiles // 10, tiles))
    json_s = seconds(lambda: json.loads(large.read_bytes()))
    # One-time costs, such as imports, would make the small run look slow and the ratio good.
    diagnosis_seconds(nl.load(small))
    small_s = sum(diagnosis_seconds(nl.load(small)))
    profile = nl.load(large)
    path_s, savings_s = diagnosis_seconds(profile)
    note = f"{path_s:.2f} s and {savings_s:.2f} s against {json_s:.1f} s"
    what = f"Path, verdicts and {_FINDINGS} savings of {tiles} steps / json.load"
    report(what, (path_s + savings_s) / json_s, at_most=1, note=note)
    report("The same for ten times the steps", (path_s + savings_s) / small_s, at_most=11)

    fresh = nl.load(large)
    advice_s = seconds(lambda: (nl.critical_path(fresh), nl.advise(fresh)))
    report("Path and nl.advise / json.load", advice_s / json_s, at_most=1, note=f"{advice_s:.2f} s")

    selections = {
        "collectives": pl.col("name").str.starts_with("hcom_"),
        "every aten op": pl.col("name").str.starts_with("aten::"),
    }
    for name, where in selections.items():
        runs = [
            seconds(lambda where=where: nl.what_if(profile, where, 0.5, step=tiles // 2))
            for _ in range(5)
        ]
        report(
            f"One what-if on one step: {name}", statistics.median(runs) * 1000, "ms", at_most=200
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
