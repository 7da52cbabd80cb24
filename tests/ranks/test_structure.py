"""Groups, stages and links, where the captures say less than Ascend's metadata does."""

import polars as pl
import pytest

from npulens.ranks.synthetic_pipeline import write_pipeline_job
from tests.jobs import kernel, load_here, nccl, write_rank


def test_stages_are_inferred_without_metadata(tmp_path):
    write_pipeline_job(tmp_path, stages=4, replicas=1)
    stated = load_here(tmp_path)
    for path in tmp_path.glob("*/profiler_metadata.json"):
        path.unlink()
    inferred = load_here(tmp_path)
    assert inferred.stages.equals(stated.stages)
    assert inferred.groups.filter(name="pp")["ranks", "is_inferred"].rows() == [
        ([0, 1, 2, 3], True)
    ]
    assert any("Pipeline stages are inferred" in warning for warning in inferred.warnings)


def passed(way, start, end, **args):
    stated = {"Collective name": way, "In msg nelems": 1000, "dtype": "Float"}
    group = {"Process Group Name": "7", "Process Group Ranks": "[0, 1, 2]"}
    return nccl(start, end, kind="SendRecv") | {"args": stated | group | args}


@pytest.mark.parametrize("description", ["PIPELINE_MODEL_PARALLEL_GROUP", "undefined"])
def test_a_pipeline_in_kineto_traces(tmp_path, description):
    """One micro-batch goes through three stages and back. A pass takes 2 ms, and a send 0.1."""

    def call(way, start, end):
        return passed(way, start, end, **{"Process Group Description": description})

    def work(start):
        return kernel("gemm", start, start + 2000)

    first = [work(0), call("send", 2000, 2100), call("recv", 2100, 10400), work(10400)]
    middle = [call("recv", 0, 2100), work(2100), call("send", 4100, 4200)]
    middle += [call("recv", 4200, 8300), work(8300), call("send", 10300, 10400)]
    last = [call("recv", 0, 4200), work(4200), work(6200), call("send", 8200, 8300)]
    for rank, events in enumerate([first, middle, last]):
        write_rank(tmp_path / f"rank{rank}.json", events, rank, clock=50_000 * rank)
    ranks = load_here(tmp_path)
    assert ranks.stages.select("stage", pl.col("bubble_ns") // 1000).rows() == [
        (0, 8200),
        (1, 6000),
        (2, 4100),
    ]
    assert ranks.links["source", "target", "bytes"].rows() == [
        (source, target, 4000) for source, target in [(0, 1), (1, 0), (1, 2), (2, 1)]
    ]
    assert not ranks.lateness["stands_out"].any()
    # The middle stage waits least: 6 ms, and 2 ms more while the first stage ends the step.
    assert ranks.verdict.startswith("Filling and draining the pipeline takes 8 ms")
