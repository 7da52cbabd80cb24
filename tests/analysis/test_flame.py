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


def test_pruning_for_the_browser_keeps_the_total(synthetic, monkeypatch):
    monkeypatch.setattr(groupings, "MAX_FLAME_NODES", 20)
    scope = {"startNs": 0, "endNs": synthetic.duration_ns + 1, "isStep": False}
    nodes = groupings.Groupings(synthetic, nl.matches(synthetic)).flame("flame/ops", scope)["nodes"]
    assert nodes.height == 20
    assert nodes["device_ns"].sum() == synthetic.kernels["dur_ns"].sum()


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
