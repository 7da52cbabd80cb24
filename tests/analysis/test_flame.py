import polars as pl
import pytest

import npulens as nl
from npulens.views.core import groupings
from tests.traces import launch, load_events, span

EVENTS = [
    span("nn.Module: Net_0", 0, 100, cat="python_function"),
    span("net.py(3): forward", 1, 98, cat="python_function"),
    span("nn.Module: Linear_0", 5, 40, cat="python_function"),
    span("nn.Module: Linear_1", 50, 40, cat="python_function"),
    *(span("aten::linear", start, 30) for start in (10, 55)),
    span("aten::mm", 15, 20),
    span("aten::mm", 200, 5),
    *launch(1, 16, 300, 7),
]


def tree(**options):
    rows = nl.flame_tree(load_events(EVENTS), **options).iter_rows()
    return {" ".join(path): (host // 1000, device // 1000) for path, host, device in rows}


def test_ops_merge_by_path():
    assert tree() == {"aten::linear": (60, 7), "aten::linear aten::mm": (20, 7), "aten::mm": (5, 0)}


def test_bottom_up_starts_from_own_time():
    assert tree(bottom_up=True) == {
        "aten::linear": (40, 0),
        "aten::mm": (25, 7),
        "aten::mm aten::linear": (20, 7),
    }


def test_modules_skip_functions_merge_instances_and_end_in_their_ops():
    assert tree(over="modules") == {
        "Net": (100, 7),
        "Net Linear": (80, 7),
        "Net Linear aten::linear": (60, 7),
    }


def test_a_window_cuts_the_slices_at_its_edges():
    assert tree(window=(30_000, 60_000)) == {
        "aten::linear": (15, 0),
        "aten::linear aten::mm": (5, 0),
    }


def test_device_work_outside_the_tree_has_roots_of_its_own():
    unlaunched = launch(3, 0, 400, 11)[1]
    profile = load_events([*EVENTS, *launch(2, 201, 320, 3), unlaunched])
    for over in ("ops", "modules", "frames"):
        rows = nl.flame_tree(profile, over=over)
        assert rows.filter(pl.col("path").list.len() == 1)["device_ns"].sum() == 21_000
    assert rows.filter(pl.col("path").list.first().str.starts_with("(")).rows() == [
        (["(launched outside Python frames)"], 0, 3_000),
        (["(launched outside Python frames)", "kernel"], 0, 3_000),
        (["(no launcher recorded)"], 0, 11_000),
        (["(no launcher recorded)", "kernel"], 0, 11_000),
    ]


def test_paths_come_sorted_in_both_directions(llama):
    for bottom_up in (False, True):
        rows = nl.flame_tree(llama, bottom_up=bottom_up)
        assert rows.equals(rows.sort("path"))


def test_a_deep_stack_gives_a_row_for_each_level_and_bottom_up_says_where_it_stops(monkeypatch):
    profile = load_events([span(f"op{level}", level, 4000 - 2 * level) for level in range(2000)])
    rows = nl.flame_tree(profile)
    assert rows["host_ns"].to_list() == list(range(4_000_000, 0, -2000))
    assert rows["path"][-1].to_list() == [f"op{level}" for level in range(2000)]
    monkeypatch.setattr("npulens.analysis.flame._MOST_NAMES", 10_000)
    with pytest.warns(UserWarning, match="longest bottom-up paths are left out"):
        rows = nl.flame_tree(profile, bottom_up=True)
    assert (rows["path"].list.len().max(), rows["host_ns"].unique().item()) == (3, 2000)


def test_pruning_for_the_browser_keeps_the_total(synthetic, monkeypatch):
    monkeypatch.setattr(groupings, "MAX_FLAME_NODES", 20)
    scope = {"startNs": 0, "endNs": synthetic.duration_ns + 1, "isStep": False}
    nodes = groupings.Groupings(synthetic, nl.matches(synthetic)).flame("flame/ops", scope)["nodes"]
    assert nodes.height == 20
    work = (synthetic.kernels, synthetic.collectives)
    assert nodes["device_ns"].sum() == sum(table["dur_ns"].sum() for table in work)


def test_figures_draw_the_same_numbers_and_keep_names_literal(synthetic):
    bars = nl.flame_figure(load_events(EVENTS)).data[0]
    assert list(zip(bars.text, bars.y, bars.base, strict=True)) == [
        ("aten::linear", 0, 0),
        ("aten::mm", 1, 0),
        ("aten::mm", 0, 0.06),
    ]
    assert list(nl.timeline_figure(load_events([span("<b>", 0, 1)])).data[0].text) == ["&lt;b&gt;"]
    muls = synthetic.slices.filter(pl.col("name") == "aten::mul").height
    assert len(nl.duration_figure(synthetic, "aten::mul").data[0].x) == muls
    with pytest.raises(nl.InputError, match="no step 9"):
        nl.flame_figure(synthetic, step=9)


def test_a_figure_with_nothing_to_draw_says_why():
    with pytest.raises(nl.InputError, match="no ops that launched kernels"):
        nl.flame_figure(load_events([span("aten::mul", 0, 5)]), device_time=True)
