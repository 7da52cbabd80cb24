import pytest

import npulens as nl
from npulens.views.advice.findings import advice_list
from npulens.views.core.level_of_detail import RowIndex
from npulens.views.core.profile_data import data_of
from npulens.views.details.describe import SliceDetails
from tests.traces import flow, launch, load_events, load_text, ops, span


@pytest.mark.parametrize("window", [(5, 5), (1,), None, ("a", "b"), (0, float("nan")), (0, 2**60)])
def test_a_bad_window_is_refused(window):
    explorer = nl.explore(load_events(ops("gelu")))
    with pytest.raises(nl.InputError):
        explorer.window = window
    assert explorer.window == (0, 5_000)


def test_the_ids_of_tracks_are_not_taken_for_slices():
    explorer = nl.explore(load_events(ops("gelu neg")))
    tracks = explorer.profile.tracks
    with pytest.raises(nl.InputError, match="These are tracks"):
        explorer.zoom_to(tracks)
    explorer.zoom_to(explorer.profile.slices.tail(1).join(tracks, left_on="track", right_on="id"))
    assert explorer.selection["name"].to_list() == ["aten::neg"]


def test_a_failed_request_is_answered_too(monkeypatch):
    explorer, sent = nl.explore(load_events(ops("gelu"))), []
    monkeypatch.setattr(explorer._connection.own, "send", sent.append)
    with pytest.raises(KeyError):
        explorer._reply(explorer, {"id": "1", "question": "nonsense", "arguments": {}}, [])
    assert sent == [{"id": "1", "error": "KeyError: 'nonsense'"}]


def test_a_kernels_route_runs_from_its_op_through_the_queue(synthetic):
    kernel = synthetic.kernels["slice"][0]
    (record,) = SliceDetails(synthetic, RowIndex(synthetic)).describe([kernel])["records"]
    tracks = synthetic.slices[record["routes"][0]]["track"]
    kinds = ["host_ops", "task_queue", "task_queue", "runtime", "device_stream"]
    assert synthetic.tracks[tracks]["kind"].to_list() == kinds


def test_a_backward_kernel_shows_the_source_of_its_forward_op():
    forward = span("aten::mul", 0, 5, **{"Call stack": "net.py(12): forward"})
    backward = span("MulBackward0", 10, 9, tid=2)
    events = [forward, backward, span("aten::mul", 11, 5, tid=2), *launch(1, 12, 30, 2, tid=2)]
    profile = load_events(events + flow("fwdbwd", 1, forward, backward))
    details = SliceDetails(profile, RowIndex(profile)).describe(profile.kernels["slice"])
    assert [(r["source"], r["is_backward"]) for r in details["records"]] == [("net.py:12", True)]


def test_a_profile_whose_clocks_are_years_apart_opens():
    profile = load_events([span("aten::mul", 1, 5), span("aten::neg", 6 * 10**13 + 1, 5)])
    assert nl.explore(profile).window == (0, 6 * 10**16 + 5_000)


@pytest.mark.parametrize("scope", [{"window": (9, 1)}, {"window": (2**60, 2**61)}, {"step": "1"}])
def test_statistics_refuse_a_scope_that_could_only_be_empty(scope):
    with pytest.raises(nl.InputError):
        nl.operator_stats(load_events([span("ProfilerStep#1", 0, 5)]), **scope)


def test_an_argument_too_large_for_a_float_has_details():
    profile = load_text('[{"ph": "X", "name": "a", "ts": 0, "dur": 1, "args": {"eps": 1e999}}]')
    (record,) = SliceDetails(profile, RowIndex(profile)).describe([0])["records"]
    assert record["args"] == [("eps", "inf")]


def test_a_closed_view_cannot_be_saved(tmp_path):
    explorer = nl.explore(load_events(ops("gelu")))
    explorer.close()
    with pytest.raises(nl.InputError, match="closed"):
        explorer.save(tmp_path / "page.html")


def test_a_finding_selects_all_its_slices(synthetic):
    listed = advice_list(data_of(synthetic, None))["findings"]
    expected = nl.advise(synthetic)["slices"].fill_null([]).list.len().to_list()
    assert [len(each["occurrences"][0]["slices"]) for each in listed] == expected
    assert max(expected) > 20


@pytest.mark.parametrize("view", [nl.explore, nl.Timeline])
def test_what_is_no_profile_is_named(view):
    with pytest.raises(nl.InputError, match="not a NoneType"):
        view(None)
