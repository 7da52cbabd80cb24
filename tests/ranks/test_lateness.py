import polars as pl
import pytest

import npulens as nl
from npulens.ranks.lateness import per_rank
from npulens.ranks.matching import match_collectives
from npulens.views.cluster.source import longest_waits
from tests.corpus import CORPUS, needs_corpus
from tests.jobs import kernel, load_here, nccl, write_job, write_late_job
from tests.traces import span


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return load_here(write_late_job(tmp_path_factory.mktemp("job")))


def test_the_late_rank_is_named_in_spite_of_a_skewed_clock(ranks):
    assert ranks.captures["clock_offset_ns"].to_list() == [0, 0, -5_000_000]
    assert ranks.collectives.select("waiting_ns", "transfer_ns", "last_rank", "doing").rows() == [
        (300_000, 50_000, 1, "device idle, host in read_file"),
        (0, 20_000, None, None),
    ]
    assert ranks.lateness.select("rank", "late_ns", "waiting_ns", "stands_out").rows() == [
        (1, 300_000, 0, True),
        (0, 0, 300_000, False),
        (2, 0, 300_000, False),
    ]
    assert "Rank 1 is late by 0.30 ms" in repr(ranks)


def test_recorded_clocks_blame_the_skewed_rank(ranks):
    assert ranks.aligned("recorded").lateness["rank"][0] == 2


@pytest.mark.parametrize("on", [2, "steps", True])
def test_an_unknown_alignment_is_refused(ranks, on):
    with pytest.raises(nl.InputError, match="id of a collective"):
        ranks.aligned(on)


def test_aligning_on_one_collective_follows_a_drifting_clock(tmp_path):
    steady = [nccl(start, start + 10) for start in (100, 200, 300)]
    drifting = [nccl(start, start + 10) for start in (101, 202, 303)]
    ranks = load_here(write_job(tmp_path, steady, drifting))
    assert ranks.captures["clock_offset_ns"][1] == -2000
    assert ranks.aligned(2).captures["clock_offset_ns"][1] == -3000
    assert "No rank stands out" in repr(ranks)


def test_a_delay_is_traced_through_another_group(tmp_path):
    slow = [kernel("gemm", 0, 300), nccl(300, 310, "tp")]
    between = [kernel("gemm", 0, 100), nccl(100, 310, "tp"), nccl(310, 320, "dp")]
    waiting = [kernel("gemm", 0, 100), nccl(100, 320, "dp")]
    apart = [kernel("gemm", 0, 100)]
    ranks = load_here(write_job(tmp_path, slow, between, waiting, apart, clocks={1: 70, 2: 900}))
    assert ranks.captures["clock_offset_ns"].to_list() == [0, -70_000, -900_000, 0]
    assert ranks.alignment.endswith("ties these ranks to it: 3.")
    assert ranks.collectives.select("group", "last_rank", "doing").rows() == [
        ("tp", 0, "computing, longest kernel gemm"),
        ("dp", 1, "in another collective, ncclKernel_AllReduce_RING"),
    ]
    assert ranks.lateness.filter(rank=3)["late_ns"].item() is None


def test_a_cause_that_recurs_under_new_numbers_adds_up(ranks):
    cause = "in another collective, hcom_allGather__586"
    doing = [f"{cause}_1_1", f"{cause}_2_1", "computing"]
    arrivals = ranks.arrivals.head(3).with_columns(
        rank=pl.lit(1, pl.Int64),
        late_ns=pl.Series([20, 20, 30]),
        own_late_ns=0,
        doing=pl.Series(doing),
        source=pl.lit("a.py:1"),
    )
    assert per_rank(arrivals, ranks.captures)["doing"][0] == cause


def test_order_matches_nothing_where_counts_differ(tmp_path):
    ranks = load_here(write_job(tmp_path, [nccl(0, 9), nccl(20, 29)], [nccl(20, 29)]))
    assert ranks.collectives.is_empty()
    assert ranks.warnings == ["Left out, as no other rank has the same: 3 collectives."]
    assert "no rank can be called late" in repr(ranks)


def test_matching_without_groups_is_flagged(tmp_path):
    ranks = load_here(write_job(tmp_path, [nccl(0, 9, None)], [nccl(5, 9, None)]))
    assert ranks.collectives["last_rank"].to_list() == [1]
    assert "do not name their process groups" in ranks.warnings[0]


def test_a_job_on_cpus_is_judged_by_its_gloo_calls(tmp_path):
    def gloo(start):
        return span("gloo:all_reduce", start, 450 - start, cat="user_annotation", tid=2)

    ranks = load_here(write_job(tmp_path, [gloo(100)], [span("read_file", 0, 390), gloo(400)]))
    assert ranks.collectives.select("step", "waiting_ns", "last_rank", "doing").rows() == [
        (1, 300_000, 1, "host in read_file")
    ]


@pytest.mark.parametrize("stem", ["hcom_allReduce_", "hcom_allReduce_AicpuKernel"])
def test_hccl_names_tell_groups_apart_where_no_table_does(stem):
    calls = pl.DataFrame(
        {"rank": range(4), "name": [f"{stem}_{group}_0_1" for group in (503, 503, 612, 612)]}
    ).with_columns(op_type=pl.lit("allReduce"), group=pl.lit(None, pl.String), step=1)
    calls = calls.with_columns(elements=8, is_on_host=False)
    origins = calls.select("rank", origin_ns=0)
    assert match_collectives(calls, origins, pytest.fail)["collective"].to_list() == [0, 0, 1, 1]


def test_the_sample_job_shows_what_was_planted(tmp_path):
    job = nl.write_sample_job(tmp_path)
    ranks = load_here([job / "rank0_ascend_pt", job / "rank5_ascend_pt"])
    latest = ranks.lateness.row(0, named=True)
    assert (latest["rank"], latest["late_ns"], ranks.is_synthetic) == (5, 6_000_000, True)
    assert "DataLoader" in latest["doing"]
    assert nl.matches(ranks).filter(rank=5).drop("rank").equals(nl.matches(ranks[5]))
    assert nl.matches(ranks.stack([0, 5])).height == nl.matches(ranks).height > 0
    with pytest.raises(nl.InputError, match="not an empty folder"):
        nl.write_sample_job(tmp_path)


def test_calls_that_did_not_run_together_are_not_matched(tmp_path):
    shared = [nccl(start, start + 50) for start in (100, 200, 300)]
    ranks = load_here(
        write_job(tmp_path, [*shared, nccl(400, 450, "1")], [*shared, nccl(9000, 9050, "1")])
    )
    assert ranks.collectives["group"].to_list() == ["0"] * 3
    assert ["did not run at the same time: 2" in each for each in ranks.warnings] == [True]


def test_sends_with_no_known_peer_are_counted_and_make_no_pipeline(tmp_path):
    ranks = load_here(write_job(tmp_path, *[[nccl(100, 200, kind="SendRecv")]] * 3))
    assert ["3 of 3 sends and receives" in each for each in ranks.warnings] == [True]
    assert ranks.stages["stage"].to_list() == [0, 0, 0]


def test_when_most_ranks_are_late_they_are_all_named(tmp_path):
    on_time = [kernel("gemm", 0, 100), nccl(100, 450)]
    late = [kernel("gemm", 0, 100), span("read_file", 100, 300), nccl(400, 450)]
    ranks = load_here(write_job(tmp_path, on_time, late, late, late))
    assert ranks.lateness.select("rank", "late_ns", "times_last", "doing", "stands_out").rows() == [
        *((rank, 300_000, 1, "device idle, host in read_file", True) for rank in (1, 2, 3)),
        (0, 0, 0, None, False),
    ]


@needs_corpus
def test_sampled_traces_match_only_the_calls_that_both_kept():
    ranks = load_here(CORPUS / "profiles/hta/trace_filter")
    assert ranks.collectives["step", "op_type"].rows() == [
        (step, op_type) for step in (551, 552) for op_type in ("AllReduce", "AllGather")
    ]
    # The two ranks share a clock, so true pairs need next to no alignment.
    assert ranks.captures["clock_offset_ns"].abs().max() < 100_000
    assert longest_waits(ranks)["name"][0].startswith("AllReduce · ncclKernel_SendRecv")
