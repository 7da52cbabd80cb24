"""The path and predictions across ranks, on jobs whose result is known."""

import polars as pl
import pytest

import npulens as nl
from npulens.ranks import synthetic_pipeline
from tests.jobs import kernel, load_here, nccl, write_rank

NAME, RANK = pl.col("name"), pl.col("rank")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """Rank 1 is late by 200 µs at first, and then rank 0 by 100. Rank 1's clock is 7 ms ahead."""
    folder = tmp_path_factory.mktemp("job")
    for rank, (first_end, second_end) in enumerate([(100, 550), (300, 450)]):
        events = [kernel("first", 0, first_end), nccl(first_end, 350)]
        events += [kernel("second", 350, second_end), nccl(second_end, 600)]
        write_rank(folder / f"rank{rank}.json", events, rank, clock=7000 * rank)
    return load_here(folder)


def test_the_path_follows_whichever_rank_is_awaited(ranks):
    path = nl.critical_path(ranks)
    assert path.select("rank", "cause", pl.col("start_ns", "dur_ns") // 1000).rows() == [
        (1, "compute", 0, 300),
        (1, "communication", 300, 50),
        (0, "compute", 350, 200),
        (0, "communication", 550, 50),
    ]
    names = [ranks[rank].slices["name"][at] for rank, at in path["rank", "slice"].rows()]
    assert names[::2] == ["first", "second"]


@pytest.mark.parametrize(
    ("where", "scale", "predicted_us"),
    [
        (NAME == "absent", 0, 600),
        ((NAME == "first") & (RANK == 0), 0, 600),
        ((NAME == "first") & (RANK == 1), 0, 400),
        (NAME == "first", 0.5, 450),
        ((NAME == "second") & (RANK == 1), 3, 700),
        # Only the transfers go. The waiting is worked out again.
        (NAME.str.starts_with("nccl"), 0, 500),
    ],
)
def test_a_prediction_works_out_the_waiting_again(ranks, where, scale, predicted_us):
    assert nl.what_if(ranks, where, scale).rows() == [(None, 600_000, predicted_us * 1000)]


def test_wrong_questions_are_refused(ranks):
    for mistake, message in [
        (lambda: nl.what_if(ranks, pl.col("stage") == 1, 0), "Their columns are .* rank"),
        (lambda: nl.what_if(ranks, NAME == "first", -1), "scale must be"),
        (lambda: nl.critical_path(ranks, step=3), "no step 3"),
    ]:
        with pytest.raises(nl.InputError, match=message):
            mistake()


def test_a_pipeline_is_predicted_as_its_schedule_runs_after_the_change(tmp_path, monkeypatch):
    synthetic_pipeline.write_pipeline_job(tmp_path / "before", stages=4, replicas=1)
    monkeypatch.setattr(synthetic_pipeline, "_LOSS_BACKWARD", {})
    synthetic_pipeline.write_pipeline_job(tmp_path / "after", stages=4, replicas=1)
    before, after = load_here(tmp_path / "before"), load_here(tmp_path / "after")
    steps = nl.what_if(before, NAME == "LogSoftmaxGrad", 0)
    assert steps["predicted_ns"].sum() == pytest.approx(after.steps["dur_ns"].sum(), rel=0.001)
    assert steps["predicted_ns"].sum() < 0.9 * steps["measured_ns"].sum()
