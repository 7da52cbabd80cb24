from pathlib import Path

import numpy as np
import polars as pl
import pytest

import npulens as nl
from npulens.sharing.page import Page
from npulens.sharing.parts import cost
from npulens.sharing.recording import record
from npulens.sharing.thinning import by_importance, thinned
from npulens.views.core.base import View
from npulens.views.core.questions import Questions
from tests.sharing.pages import limit_leaving, manifest_of, unpack
from tests.traces import load_events, ops, span

NO_FINDINGS = pl.DataFrame(
    schema={"kind": pl.String, "start_ns": pl.Int64, "dur_ns": pl.Int64, "slices": pl.List(int)}
)


GREETINGS = Questions()


class Greeter:
    def summary(self):
        return {}

    @GREETINGS.declare(recorded=True)
    def plain(self):
        return 1

    @GREETINGS.declare(recorded=lambda _: [{"to": "you"}])
    def listed(self, to):
        return to

    @GREETINGS.declare()
    def live_only(self):
        return 2

    def answers(self):
        return GREETINGS.answers(self)

    def recorded(self):
        return GREETINGS.recorded(self)


def test_a_page_holds_the_answers_that_are_declared_as_recorded(tmp_path):
    path = View(Greeter()).save(tmp_path / "page.html")
    assert set(manifest_of(path)[0]["answers"]) == {'["plain",{}]', '["listed",{"to":"you"}]'}


def test_a_long_trace_fits_its_limit_and_keeps_the_saved_window(tmp_path):
    starts = np.random.default_rng(0).integers(10_000, 19_000, 40_000).cumsum() / 1000
    profile = load_events([span(f"op{i % 50}", ts, 1 + ts % 7) for i, ts in enumerate(starts)])
    explorer = nl.explore(profile)
    explorer.window = tuple(profile.slices["start_ns"][[30_000, 30_100]])
    max_mb = limit_leaving(250_000)
    path = explorer.save(tmp_path / "page.html", max_mb=max_mb)
    assert 0.95 * max_mb < path.stat().st_size / 1e6 <= max_mb
    slices = unpack(path, "slices")
    kept = slices["id_step"].cumsum()[slices["is_kept"] == 1]
    assert slices["count"].sum() == 40_000
    assert set(range(30_000, 30_101)) <= set(kept)
    assert (unpack(path, "details index")[30_000:30_101] >= 0).all()
    assert f"{len(kept):,} of 40,000 slices" in manifest_of(path)[0]["notes"][0]


def test_many_views_of_a_thinned_profile_fit_together():
    profile = load_events([span(f"op{i}", 10 * i, 1 + i % 7) for i in range(5000)])
    views = [nl.Timeline(profile) for _ in range(12)]
    answers_bytes = cost(*record(views[:1], 0)[0].all_parts(), views=len(views))
    page = Page(limit_leaving(answers_bytes + 60_000))
    recordings = record(views, page.room_bytes)
    assert "thinned" in recordings[-1].notes[0]
    assert len(page.html(recordings, "study")) <= page.max_mb * 1e6


def test_a_parent_is_more_important_than_its_children(synthetic):
    findings = nl.matches(synthetic).select("start_ns", "dur_ns", "slices", kind="api")
    order = by_importance(synthetic, [(5_000_000, 6_000_000)], findings)
    turn = np.argsort(order)
    nested = synthetic.slices.drop_nulls("parent")
    assert (turn[nested["parent"]] < turn[nested["id"]]).all()


def test_each_kind_of_finding_comes_before_the_repeats_of_another():
    profile = load_events(ops("add " * 100))
    rows = [("common", i * 10_000, 5000, [i]) for i in range(50, 99)] + [
        ("rare", 990_000, 5000, [99])
    ]
    order = by_importance(profile, [], pl.DataFrame(rows, NO_FINDINGS.schema, orient="row"))
    assert {50, 99} <= set(order[:3])


def test_runs_of_dropped_slices_stop_at_a_kept_one():
    profile = load_events([span("a", 0, 1), span("b", 2, 3), *ops("c d", start=10)])
    slices = profile.slices.with_columns(row="depth", count=pl.lit(1, pl.Int32))
    marks = thinned(slices, np.array([2]), 1).select("name", "start_ns", "dur_ns", "count")
    assert marks.rows() == [
        ("b", 0, 5000, 2),
        ("aten::c", 10_000, 5000, 1),
        ("aten::d", 20_000, 5000, 1),
    ]


@pytest.mark.parametrize(
    ("name", "max_mb", "message"),
    [
        ("trace.json", 25, r"ends in \.html"),
        ("missing/page.html", 25, "no folder"),
        ("page.html", 0, "above 0"),
        ("page.html", 0.1, "Allow it at least"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_leaves_no_file(tmp_path, name, max_mb, message):
    with pytest.raises(nl.InputError, match=message):
        nl.explore(load_events(ops("add"))).save(tmp_path / name, max_mb=max_mb)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_leaves_the_old_page(tmp_path, monkeypatch):
    def fill_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "page.html"
    path.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(nl.InputError, match="No space left"):
        View(Greeter()).save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_saving_over_a_page_keeps_its_mode_and_a_link_to_it(tmp_path):
    page, link = tmp_path / "page.html", tmp_path / "latest.html"
    page.write_text("old")
    page.chmod(0o600)
    link.symlink_to(page.name)
    View(Greeter()).save(link)
    assert link.is_symlink()
    assert page.read_text().startswith("<!doctype html>")
    assert page.stat().st_mode & 0o777 == 0o600


def test_a_link_does_not_lead_a_page_over_a_profile(tmp_path):
    (tmp_path / "trace.json").write_text("[]")
    (tmp_path / "page.html").symlink_to("trace.json")
    with pytest.raises(nl.InputError, match=r"a link to .*trace\.json"):
        View(Greeter()).save(tmp_path / "page.html")
    assert (tmp_path / "trace.json").read_text() == "[]"
