import pytest

import npulens as nl
from npulens.ranks import synthetic_pipeline
from tests.jobs import load_here, write_late_job


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """The last stage loses its loss, which takes 5 ms in each of eight micro-batches."""
    folder = tmp_path_factory.mktemp("jobs")
    synthetic_pipeline.write_pipeline_job(folder / "before", stages=2, replicas=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic_pipeline, "_LOSS", {})
        patch.setattr(synthetic_pipeline, "_LOSS_BACKWARD", {})
        synthetic_pipeline.write_pipeline_job(folder / "after", stages=2, replicas=1)
    return load_here(folder / "before"), load_here(folder / "after")


def test_the_change_is_placed_in_its_stage(jobs):
    comparison = nl.compare(*jobs)
    step, *parts = comparison.breakdown.to_dicts()
    assert (step["part"], step["verdict"]) == ("step", "faster")
    assert step["change_ns"] == pytest.approx(-40e6, rel=0.01)
    assert sum(part["after_ns"] for part in parts) == pytest.approx(step["after_ns"], abs=2)
    assert comparison.verdict.startswith("Faster: ")
    computing = comparison.stages.filter(part="computing")
    assert computing["stage", "change_ns", "verdict"].rows() == [
        (0, 0, "noise"),
        (1, -40_000_000, "faster"),
    ]
    bubble = comparison.stages.filter(stage=0, part="bubble")
    assert bubble["before_ns"].item() == jobs[0].stages["bubble_ns"][0]
    assert bubble["change_ns"].item() == pytest.approx(-40e6, rel=0.01)
    assert comparison.findings.filter(advisor="uneven_stages")["status"].to_list() == ["gone"]
    assert comparison.warnings == []


def test_a_job_equals_itself(jobs):
    comparison = nl.compare(jobs[0], jobs[0])
    assert comparison.verdict.startswith("No clear change")
    assert set(comparison.findings["status"]) == {"kept"}


def test_unlike_jobs_are_compared_with_warnings(jobs, tmp_path):
    comparison = nl.compare(jobs[0], load_here(write_late_job(tmp_path)))
    assert comparison.verdict.startswith("The noise is unknown")
    for words in ("2 ranks and 3 ranks", "2 stages and 1 stage", "synthetic", "only one step"):
        assert any(words in warning for warning in comparison.warnings)
    assert comparison.stages.filter(stage=1)["after_ns"].is_null().all()
    assert "The noise is unknown" in comparison._repr_mimebundle_()[0]["text/html"]


def test_a_job_is_not_compared_with_a_profile(jobs):
    with pytest.raises(nl.InputError, match="One of the runs is not a job"):
        nl.compare(jobs[0], jobs[1][0])
