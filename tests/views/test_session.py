"""What the views of one profile share, and what they send."""

import gc
import json
import weakref

import comm
import ipywidgets
import polars as pl
import pytest

import npulens as nl
from npulens.model.step_selection import only_steps
from npulens.views.core import profile_data
from npulens.views.core.models import bundle
from tests.corpus import QWEN, needs_corpus
from tests.traces import load_events, ops

PANELS = [
    *(nl.Timeline, nl.MatchPanel, nl.DetailsPanel),
    *(nl.OperatorTable, nl.FlameGraph, nl.MemoryPanel),
]
NEG_RULE = {"name": "neg", "api": "my.neg", "pattern": "neg"}
ABS_RULE = {"name": "abs", "api": "my.abs", "pattern": "abs"}


@pytest.fixture
def path(tmp_path):
    """Named after the test, so that no other test's view has the same profile."""
    path = tmp_path / f"{tmp_path.name}.json"
    path.write_text(json.dumps(ops("neg pow mean add rsqrt mul abs " * 2)))
    return path


@pytest.fixture
def sent(monkeypatch):
    """The size of each message to the browser, as in a new kernel."""
    bundle().close()
    sizes = []

    def publish(_comm, _kind, data=None, buffers=None, **_):
        sizes.append(len(json.dumps(data)) + sum(map(len, buffers or [])))

    monkeypatch.setattr(comm.DummyComm, "publish_msg", publish)
    return sizes


def click(view, **traits):
    """As the browser changes them."""
    for name, value in traits.items():
        view._connection.states[name].set_state({name: value})


def is_open(reference):
    model = f"IPY_MODEL_{reference.removeprefix('anywidget:')}"
    return isinstance(ipywidgets.widget_serialization["from_json"](model, None), ipywidgets.Widget)


@pytest.mark.parametrize("name", ["synthetic_ascend", pytest.param("qwen", marks=needs_corpus)])
def test_six_linked_panels_send_at_most_3_mb(name, sent):
    profile = nl.load(QWEN) if name == "qwen" else nl.sample(name)
    profile.warnings.append("Unlike the profile of any open view.")
    panels = [panel(profile) for panel in PANELS]
    nl.link(*panels)
    assert len(bundle().data) + len(panels[0]._summary) < sum(sent) <= 3_000_000


def test_matches_are_found_once_for_each_set_of_rules(path, monkeypatch):
    calls, matches = [], profile_data.matches
    monkeypatch.setattr(
        profile_data, "matches", lambda *a, **k: calls.append(1) or matches(*a, **k)
    )
    views = [panel(path) for panel in (*PANELS, nl.explore, nl.AdvicePanel)]
    assert len(calls) == 1
    views += [nl.Timeline(path, rules=rules) for rules in (NEG_RULE, [dict(NEG_RULE)])]
    assert len(calls) == 2
    assert [view.matches.height for view in views[-3:]] == [2, 4, 4]


def test_findings_are_ranked_once_for_all_pictures_and_panels(path, monkeypatch):
    calls, ranked = [], profile_data.ranked
    monkeypatch.setattr(profile_data, "ranked", lambda *given: calls.append(1) or ranked(*given))
    for view in (nl.explore(path), nl.AdvicePanel(path)):
        assert "npu_rms_norm" in view._repr_mimebundle_()[0]["text/html"]
        assert view._source.answers()["advice"]()["count"] > 0
    assert len(calls) == 1


def test_an_edited_rule_file_is_read_again(path):
    rules = path.with_suffix(".toml")
    rules.write_text('[[rule]]\nname = "a"\napi = "my.a"\npattern = "neg"')
    before = nl.MatchPanel(path, rules=rules)
    rules.write_text('[[rule]]\nname = "a"\napi = "my.b"\npattern = "neg"')
    after = nl.MatchPanel(path, rules=rules)
    assert [view.matches["api"][0] for view in (before, after)] == ["my.a", "my.b"]


@pytest.mark.parametrize("cache", [True, False])
def test_two_loads_of_one_capture_share_a_selection(path, cache):
    timeline, details = nl.Timeline(path), nl.DetailsPanel(nl.load(path, cache=cache))
    nl.link(timeline, details)
    click(timeline, _selected={"kind": "slice", "id": 4})
    assert details.selection["name"].to_list() == ["aten::rsqrt"]


def test_different_profiles_share_only_the_window(path, synthetic):
    first = nl.Timeline(path)
    path.write_text(path.read_text().replace("rsqrt", "trunc"))
    views = [first, *map(nl.Timeline, [path, only_steps(synthetic, 3), synthetic])]
    nl.link(*views)
    for view in views[::2]:
        view.zoom_to(pl.col("id") == 4)
    assert {view.window for view in views} == {views[2].window}
    assert [view.selection.height for view in views] == [1, 0, 1, 0]


def test_views_that_are_not_linked_keep_their_own_state(path):
    first, second = nl.Timeline(path), nl.Timeline(path)
    first.zoom_to(pl.col("id") == 4)
    first.highlight(pl.col("id") == 4)
    assert (second.window, second.selection.height) == ((0, 135_000), 0)
    assert second._source.answers()["marked"]().is_empty()


@pytest.mark.parametrize("order", [1, -1])
def test_linked_views_take_the_rules_that_one_was_given(path, order):
    timeline, panel = nl.Timeline(path), nl.MatchPanel(path, rules=NEG_RULE)
    nl.link(*[timeline, panel][::order])
    click(panel, _selected={"kind": "match", "index": 0})
    assert (
        timeline.selection["name"].to_list() == panel.selection["name"].to_list() == ["aten::neg"]
    )
    assert timeline.matches.equals(panel.matches)
    assert timeline._summary == panel._summary


def test_a_selected_match_keeps_its_slices_when_the_rules_change(path):
    timeline, panel = nl.Timeline(path), nl.MatchPanel(path, rules=NEG_RULE)
    click(timeline, _selected={"kind": "match", "index": 0})
    nl.link(timeline, panel)
    assert panel.selection["id"].to_list() == timeline.selection["id"].to_list() == [1, 2, 3, 4, 5]


def test_views_with_rules_of_their_own_are_not_linked(path):
    first, second = nl.Timeline(path, rules=NEG_RULE), nl.MatchPanel(path, rules=ABS_RULE)
    first.window = (1, 2)
    with pytest.raises(nl.InputError, match="different rules"):
        nl.link(first, second)
    assert second.window != first.window


def test_linking_joins_the_views_that_were_linked_before(path):
    a, b, c, d = views = [nl.Timeline(path) for _ in range(4)]
    nl.link(a, b)
    nl.link(c, d)
    b.markers = {"here": 5}
    nl.link(b, d)
    nl.link(d, a)
    seen = []
    a.observe(lambda change: seen.append(change.new), "window")
    click(c, window=[3, 9])
    assert seen == [(3, 9)]
    assert [(view.window, view.markers) for view in views] == [((3, 9), {"here": 5})] * 4


def test_a_change_from_the_browser_is_not_sent_back_as_news(path, monkeypatch):
    first, second = nl.Timeline(path), nl.Timeline(path)
    nl.link(first, second)
    methods = []
    channel = second._connection.states["window"].comm
    monkeypatch.setattr(channel, "send", lambda data, **_: methods.append(data["method"]))
    click(first, window=[3, 9])
    assert methods == ["echo_update"]


def test_models_and_data_last_until_their_last_view_is_closed(path):
    first, second = nl.Timeline(path), nl.MatchPanel(path)
    nl.link(first, second)
    wiring = second._connection.own.wiring
    needed = [wiring["summary"], *wiring["states"].values()]
    profile = weakref.ref(first.profile)
    first.close()
    assert all(map(is_open, needed))
    click(second, window=[3, 9])
    assert second.window == (3, 9)
    with pytest.raises(nl.InputError, match="closed"):
        nl.link(first, second)
    second.close()
    gc.collect()
    assert not any(map(is_open, needed))
    assert is_open(second._bundle)
    assert profile() is None


def test_a_view_made_after_all_widgets_were_closed_has_its_code():
    nl.Timeline(load_events(ops("gelu")))
    ipywidgets.Widget.close_all()
    assert is_open(nl.Timeline(load_events(ops("gelu")))._bundle)
