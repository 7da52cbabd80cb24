"""The verdict, the path and the predictions, as views give them to the browser and to Python."""

import threading

import polars as pl
import pytest
from bs4 import BeautifulSoup

import npulens as nl
from npulens import wire
from npulens.errors import InputError
from npulens.replay import steps
from npulens.views.advice import findings
from npulens.views.core import base
from npulens.views.path.marks import PathMarks
from tests.traces import launch, load_events, ops
from tests.views.test_snapshot import html_of, labels_of
from tests.waiting_step import TWO_STEPS


@pytest.fixture
def explorer():
    view = nl.explore(load_events(TWO_STEPS))
    yield view
    view.close()


def first_id(view, name):
    return view.profile.slices.filter(name=name).sort("start_ns")["id"][0]


def predicted_us(prediction):
    return (prediction["predicted_ns"] / 1000).to_list()


def test_the_verdict_and_the_path_follow_the_picked_step(explorer):
    assert "750 µs mean step" in explorer.verdict
    assert explorer.critical_path["dur_ns"].sum() == 1_500_000
    explorer._scope = {"startNs": 0, "endNs": 1_000_000, "isStep": True}
    assert explorer.verdict.startswith("Limited by compute")
    assert explorer.critical_path.equals(nl.critical_path(explorer.profile, step=1))
    html = html_of(explorer)
    assert BeautifulSoup(html, "html.parser").find_all("p")[1].text == explorer.verdict
    assert {"Critical path", "compute 60%", "host 40%"} <= set(labels_of(html))


def test_a_host_op_takes_its_kernel_along_and_a_wait_has_no_work(explorer):
    explorer._selected = {"kind": "slice", "id": first_id(explorer, "aten::mm")}
    assert predicted_us(explorer.what_if(0.5)) == [1000 - 50 - 300, 500]
    explorer._selected = {"kind": "slice", "id": first_id(explorer, "aten::item")}
    assert predicted_us(explorer.what_if(0)) == [1000, 500]


def test_a_range_changes_only_the_work_inside_it(explorer):
    # The last 200 µs of the kernel, and the first 100 µs of the op after it.
    explorer._selected = {"kind": "range", "startNs": 500_000, "endNs": 800_000}
    assert predicted_us(explorer.what_if(0.5)) == [850, 500]


def test_a_search_and_a_highlight_change_every_hit(explorer):
    explorer._query = {"kind": "text", "text": "GEMM"}
    assert predicted_us(explorer.what_if(0)) == [400, 400]
    explorer.zoom_to(pl.col("name") == "gemm")
    explorer.highlight(pl.col("name") == "aten::sort")
    assert predicted_us(explorer.what_if(0.5)) == [700, 450]
    assert predicted_us(explorer.what_if(0.5, of="highlight")) == [850, 350]


def test_a_match_changes_its_ops():
    explorer = nl.explore(load_events(ops("pow mean add rsqrt mul neg")))
    explorer._selected = {"kind": "match", "index": 0}
    assert explorer.what_if(0).rows() == [(None, 55_000, 30_000)]


def test_a_what_if_needs_a_subject_and_a_scale(explorer):
    with pytest.raises(InputError, match="no selection or highlight"):
        explorer.what_if(0.5)
    explorer.highlight(pl.col("name") == "gemm")
    with pytest.raises(InputError, match="scale must be"):
        explorer.what_if(-1)


def test_ticked_findings_are_replayed_together(synthetic):
    explorer = nl.explore(synthetic)

    def saved_ns(*rows):
        explorer._options = {"advice.ticked": list(rows)}
        assert explorer.findings["is_ticked"].arg_true().to_list() == list(rows)
        return (explorer.prediction["measured_ns"] - explorer.prediction["predicted_ns"]).sum()

    alone = explorer.findings["saving_ns"].drop_nulls()
    assert [saved_ns(), saved_ns(1)] == [0, alone[1]]
    assert alone[0] <= saved_ns(*range(len(alone))) < alone.sum()


def test_merged_marks_are_few_and_cover_what_the_path_covers(synthetic):
    marks, path = PathMarks(synthetic), nl.critical_path(synthetic)
    exact = marks.block(0, synthetic.duration_ns)
    assert exact["resolution_ns"] == 0
    assert exact["marks"]["slice"].to_list() == path["slice"].to_list()
    merged = marks.block(0, synthetic.duration_ns, most_marks=100)["marks"]
    assert 20 < merged.height <= 100 < path.height
    ends = merged["start_ns"] + merged["dur_ns"]
    assert (merged["start_ns"][1:] == ends[:-1]).all()
    assert merged["start_ns"][0] == path["start_ns"][0]
    assert ends[-1] == path["start_ns"][-1] + path["dur_ns"][-1]


def test_a_merged_mark_has_the_cause_that_takes_most_of_it():
    # Kernels of 3 µs between gaps of 1 µs, and then the other way round.
    starts = [(4 * index, 3 if index < 100 else 1) for index in range(200)]
    profile = load_events([launch(ts + 1, 0, ts, dur)[1] for ts, dur in starts])
    marks = PathMarks(profile).block(0, profile.duration_ns, most_marks=20)["marks"]
    assert marks["cause"].rle().struct.field("value").to_list() == ["compute", "unexplained"]


def test_the_first_picture_of_a_large_profile_waits_for_no_replay(monkeypatch):
    monkeypatch.setattr(findings, "_MOST_SLICES_AT_ONCE", 2)
    profile = load_events(ops("neg exp abs cos sin"))
    with monkeypatch.context() as patch:
        patch.setattr(steps, "Replay", None)
        explorer = nl.explore(profile)
        assert "come after its picture" in html_of(explorer)
    published = []
    monkeypatch.setattr(base, "publish_display_data", lambda data, *_, **__: published.append(data))
    explorer._reply(None, {"id": "1", "question": "advice", "arguments": {}}, None)
    base._BACKGROUND.submit(int).result()
    assert explorer.verdict in published[0]["text/html"]


def test_other_questions_are_answered_while_a_replay_runs(explorer, monkeypatch):
    replies, may_finish = {}, threading.Event()
    monkeypatch.setattr(
        explorer._connection.own,
        "send",
        lambda reply, buffers=None: buffers and replies.update({reply["id"]: buffers[0]}),
    )
    base._BACKGROUND.submit(may_finish.wait, 30)
    for question in ("diagnosis", "summary"):
        explorer._reply(None, {"id": question, "question": question, "arguments": {}}, None)
    assert list(replies) == ["summary"]
    may_finish.set()
    base._BACKGROUND.submit(int).result()
    assert replies["diagnosis"] == wire.encode(explorer._source.answers()["diagnosis"]())
