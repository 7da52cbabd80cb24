import base64
import re

import pytest

import npulens as nl
from npulens.ranks.synthetic_pipeline import write_pipeline_job
from npulens.views.cluster import pipeline
from tests.jobs import kernel, load_here, nccl, write_job, write_late_job


def test_state_is_checked_and_read_back(tmp_path):
    view = nl.explore(load_here(write_late_job(tmp_path)))
    assert view.arrivals["rank"].to_list() == [0, 2, 1]
    for trait, value in [("stacked", [9]), ("collective", 2), ("align_on", "steps")]:
        with pytest.raises(nl.InputError):
            setattr(view, trait, value)
    view.align_on = "recorded"
    assert view.arrivals["rank"].to_list() == [0, 1, 2]


def test_it_links_to_a_view_of_its_stack_and_has_that_selections_columns(tmp_path):
    view = nl.explore(load_here(write_late_job(tmp_path)))
    timeline = nl.Timeline(view.ranks.stack([0, 1]))
    nl.link(view, timeline)
    assert view.window == timeline.window == (0, 1_000_000)
    assert view.selection.drop("rank").schema == timeline.selection.schema


def test_no_cause_is_shown_for_a_rank_far_less_late_than_the_last(tmp_path):
    job = [[kernel("gemm", 0, end), nccl(end, 500)] for end in (100, 100, 101, 400)]
    view = nl.explore(load_here(write_job(tmp_path, *job)))
    assert view.arrivals.drop_nulls("doing")["rank"].to_list() == [2, 3]
    assert view._source.arrivals(0, view.align_on).drop_nulls("doing")["rank"].to_list() == [3]


def test_the_snapshot_names_the_late_rank_and_draws_every_cell(tmp_path):
    html = nl.explore(load_here(write_late_job(tmp_path)))._repr_mimebundle_()[0]["text/html"]
    assert "Rank 1 is late" in html
    svg = base64.b64decode(re.search('base64,([^"]+)', html)[1]).decode()
    assert len(re.findall(r"M\d+ \d+h", svg)) == 3 * 3


def test_a_job_without_device_work_still_shows_and_saves(tmp_path):
    view = nl.explore(load_here(write_job(tmp_path, [], [])))
    view.stacked = [0, 1]
    assert "no rank can be called late" in view._repr_mimebundle_()[0]["text/html"]
    assert view.save(tmp_path / "job.html").is_file()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    write_pipeline_job(folder, stages=2, replicas=2)
    return folder


@pytest.fixture(scope="module")
def staged(folder):
    return load_here(folder)


def test_the_group_filter_is_read_back(staged):
    view = nl.explore(staged)
    view.group = "dp"
    assert view.links["source", "target"].rows() == [(0, 1), (1, 0), (2, 3), (3, 2)]
    view.group_id = view.links["group_id"][-1]
    assert view.collectives["op_type", "step"].rows() == [("allReduce", 1), ("allReduce", 2)]
    view.group = "pp"
    assert (view.group_id, view.links.height) == (None, 4)
    with pytest.raises(nl.InputError, match="No group has the name 'tp'"):
        view.group = "tp"


def test_a_large_job_is_charted_one_pipeline_at_a_time(staged, monkeypatch):
    assert [chart["ranks"] for chart in pipeline.charts_of(staged)] == [[0, 1, 2, 3]]
    monkeypatch.setattr(pipeline, "_MOST_ROWS", 3)
    monkeypatch.setattr(pipeline, "_MOST_SAVED_SPANS", 1)
    first, second = pipeline.charts_of(staged)
    assert sorted([first["ranks"], second["ranks"]]) == [[0, 2], [1, 3]]
    assert (first["is_saved"], second["is_saved"]) == (True, False)
    assert nl.critical_path(staged)["rank"].mode()[0] in first["ranks"]


def test_the_still_picture_has_the_verdict_the_stages_and_every_missing_rank(folder):
    ranks = load_here([folder / "rank0_ascend_pt", folder / "rank2_ascend_pt"])
    html = nl.explore(ranks)._repr_mimebundle_()[0]["text/html"]
    assert html.index("Stage 1 sets the pace") < html.index("Missing ranks: 1, 3. The world size")
    svg = base64.b64decode(re.search('base64,([^"]+)', html)[1]).decode()
    assert all(text in svg for text in ("Stage 1, rank 2", "forward", "backward", "wait"))
