import base64
import re

import pytest

import npulens as nl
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
