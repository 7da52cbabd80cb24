import polars as pl
import pytest

import npulens as nl
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.jobs import kernel, load_here, write_job, write_late_job, write_rank
from tests.traces import span

WORK = [kernel("gemm", 0, 10)]


def files_by_rank(ranks):
    return dict(ranks.captures.select("rank", pl.col("path").str.extract("[^/]*$", 0)).rows())


def test_metadata_beats_names_and_names_beat_order(tmp_path):
    write_rank(tmp_path / "host_a/rank7.json", WORK, rank=1)
    write_rank(tmp_path / "host_b/rank-2.pt.trace.json", WORK)
    write_rank(tmp_path / "some.trace.json", WORK)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "rank_table.json").write_text("{}")
    ranks = load_here(tmp_path)
    assert files_by_rank(ranks) == {
        0: "some.trace.json",
        1: "rank7.json",
        2: "rank-2.pt.trace.json",
    }
    assert ranks.warnings == [
        "Captures that state no rank are numbered in order: some.trace.json as 0."
    ]
    assert ranks[2].capture.rank == 2


@pytest.mark.parametrize(
    "name", ["rank{}/trace_100.json", "rank_id_{}.json", "{}/trace_100.json", "100/trace_{}.json"]
)
def test_a_step_number_in_a_name_is_not_the_rank(tmp_path, name):
    for rank in (2, 3):
        write_rank(tmp_path / name.format(rank), WORK)
    ranks = load_here(tmp_path)
    assert (list(ranks), ranks.warnings) == ([2, 3], [])


def test_two_recordings_of_one_rank_are_not_two_ranks(tmp_path):
    for step in (5, 10):
        write_rank(tmp_path / f"trace_{step}.json", WORK, rank=0, clock=step)
    assert files_by_rank(load_here(tmp_path)) == {0: "trace_10.json"}


def test_names_that_state_ranks_settle_a_clash_in_the_metadata(tmp_path):
    for rank in (0, 1):
        write_rank(tmp_path / f"rank{rank}.json", WORK, rank=0)
    assert list(load_here(tmp_path)) == [0, 1]


def test_a_warning_that_ranks_share_is_given_once(tmp_path):
    for path in (tmp_path / f"rank{rank}/trace.json" for rank in (0, 1)):
        write_rank(path, WORK * 3)
        path.write_text(path.read_text()[:-20])
    ranks = load_here(tmp_path)
    shared = [f"Ranks 0, 1: {warning}" for warning in ranks[0].warnings]
    assert ranks.warnings == ranks.stack(ranks).warnings == shared != []


def test_the_latest_capture_of_a_rank_is_used(tmp_path):
    write_rank(tmp_path / "a.trace.json", WORK, rank=0, clock=500)
    write_rank(tmp_path / "b.trace.json", WORK, rank=0)
    ranks = load_here(tmp_path)
    assert files_by_rank(ranks) == {0: "a.trace.json"}
    assert "leaves out b.trace.json" in ranks.warnings[0]


def test_a_damaged_rank_is_reported_and_the_others_load(tmp_path):
    write_job(tmp_path, WORK, WORK, WORK)
    (tmp_path / "rank-1.json").write_text("oops")
    ranks = load_here(tmp_path)
    assert list(ranks) == [0, 2]
    assert ranks.failures["path"].to_list() == [str(tmp_path / "rank-1.json")]
    assert [text.split(".")[0] for text in ranks.warnings] == ["rank-1", "Missing ranks: 1"]
    with pytest.raises(nl.InputError, match="has no rank 1"):
        ranks[1]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(nl.InputError, match="holds no capture"):
        load_here(tmp_path)
    (tmp_path / "rank0.json").write_text("oops")
    with pytest.raises(nl.InputError, match=r"No capture in .* could be read"):
        load_here(tmp_path)


def test_wrong_arguments_are_named(tmp_path):
    ranks = load_here(write_job(tmp_path, WORK))
    for mistake, message in [
        (lambda: ranks[[0, 1]], "has no rank"),
        (lambda: nl.breakdown([ranks]), "not a list"),
        (lambda: ranks.stack(0), "list of ranks"),
        (lambda: nl.ClusterView(ranks[0]), "not a Profile"),
        (lambda: nl.ClusterView(ranks, rules="absent.toml"), "no rule file"),
        (lambda: nl.compare(ranks, ranks[0]), "one rank of each"),
    ]:
        with pytest.raises(nl.InputError, match=message):
            mistake()


def test_stacked_ranks_share_an_axis_and_no_ids(tmp_path):
    ranks = load_here(write_late_job(tmp_path))
    stack = ranks.stack([1, 2])
    assert stack.slices["id"].to_list() == list(range(9))
    assert stack.steps.select("step", "start_ns", "dur_ns").rows() == [(1, 0, 1_000_000)]
    shown = stack.slices[stack.collectives["slice"]].join(
        stack.tracks, left_on="track", right_on="id"
    )
    assert sorted(shown.select(pl.col("process").str.head(6), "device", "start_ns").rows()) == [
        ("Rank 1", 0, 400_000),
        ("Rank 1", 0, 500_000),
        ("Rank 2", 1, 100_000),
        ("Rank 2", 1, 500_000),
    ]


@needs_corpus
def test_real_ranks_agree_with_the_profilers_own_tables():
    ranks = load_here(ALEXNET.parent)
    assert (list(ranks), ranks.missing) == ([0, 1], [2, 3, 4, 5, 6, 7])
    assert ["2 to 7. The world size is at least 8." in each for each in ranks.warnings] == [True]
    for row in nl.breakdown(ranks).iter_rows(named=True):
        folder = ALEXNET.parent / f"rank{row['rank']}_ascend_pt/ASCEND_PROFILER_OUTPUT"
        table = pl.read_csv(folder / "step_trace_time.csv")
        expected = table.select("Computing", "Communication(Not Overlapped)", "Free").row(0)
        ours = [row[f"{part}_ns"] / 1e3 for part in ("computing", "exposed_communication", "free")]
        assert ours == pytest.approx(expected, abs=1)
    first = ranks.collectives.row(0, named=True)
    assert first["last_rank"] == 1
    # The other 73 ms were spent waiting for ranks that are missing.
    assert first["transfer_ns"] == ranks[1].collectives["transit_ns"][0] < 300_000
    assert first["waiting_ns"] == pytest.approx(ranks[0].collectives["wait_ns"][0], rel=0.01)


@needs_corpus
def test_frames_and_links_of_database_ranks_are_those_of_each_alone():
    ranks = load_here(CORPUS / "profiles/msinsight/pytorch/db/level2")
    alone, stack = ranks[1], ranks.stack([0, 1])
    of_host = pl.col("area") == "host"
    shared = nl.advise(ranks).filter(of_host, pl.col("ranks").list.contains(1))
    assert sorted(shared["title"]) == sorted(nl.advise(alone).filter(of_host)["title"]) != []
    literal = nl.matches(ranks, rules="insight").filter(rank=1).drop("rank")
    assert literal.equals(nl.matches(alone, rules="insight"))
    held = nl.peak_allocations(stack, device="Rank 1 · NPU:1")
    assert held["bytes"].sum() == nl.peak_allocations(alone)["bytes"].sum() > 0
    first_id = stack.slices.height - alone.slices.height
    moved = stack.kernels.filter(pl.col("slice") >= first_id)
    assert (moved["launcher"] - first_id).equals(alone.kernels["launcher"])
    launcher = moved["launcher"].drop_nulls()[0]
    assert stack.call_stack(launcher) == alone.call_stack(launcher - first_id) != []


def test_stacked_ranks_reach_no_threshold_together(tmp_path):
    calls = [span("aclopCompileAndExecute", 10 * n, 5, cat="cuda_runtime") for n in range(20)]
    stack = load_here(write_job(tmp_path, calls[1:], calls[1:], calls)).stack([0, 1, 2])
    assert nl.advise(stack).filter(advisor="operator_compilation")["count"].to_list() == [20]
