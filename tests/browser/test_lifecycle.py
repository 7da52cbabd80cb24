"""Views beside each other, and views whose cell, page or kernel goes away."""

import json
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerPage, explore, explore_events, span_of
from tests.traces import ops

TIMELINE_ALONE = ".npulens:has([data-npulens=timeline])"


@pytest.fixture
def trace(lab):
    (lab.home / "trace.json").write_text(json.dumps(ops("pow mean add rsqrt mul neg " * 3)))
    return "'trace.json'"


@contextmanager
def kernel_held(lab):
    """The kernel runs one cell from before the block starts until after it ends."""
    flag = lab.home / "held"
    wait = "while flag.exists(): time.sleep(0.05)"
    lab.kernel.execute(
        f"import pathlib, time; flag = pathlib.Path({str(flag)!r}); flag.touch()\n{wait}"
    )
    while not flag.exists():
        lab.page.wait_for_timeout(50)
    try:
        yield
    finally:
        flag.unlink()


def reload(lab):
    lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    lab.page.reload()


def test_linked_panels_follow_each_other_while_the_kernel_is_busy(lab, trace):
    output = lab.run_cell(
        f"p = nl.load({trace}); timeline, panel = nl.Timeline(p), nl.MatchPanel(p); "
        "nl.link(timeline, panel); display(timeline, panel)"
    )
    view = ExplorerPage(output, root=TIMELINE_ALONE)
    match = output.locator(".npl-row[data-npulens=match]").last
    with kernel_held(lab):
        window = view.after(match.click)
    assert window[0] < span_of(match)[0] < window[1]
    lab.expect_python("timeline.window, panel.window", (window, window))
    lab.expect_python("timeline.selection.height", 5)
    assert view.after(lambda: lab.python(run="panel.window = (1, 2000)")) == (1, 2000)


def test_jslink_ties_the_window_to_another_widget(lab, trace):
    output = lab.run_cell(
        f"import ipywidgets; explorer = nl.explore({trace}); "
        "slider = ipywidgets.IntRangeSlider(min=-10**6, max=10**6); "
        "ipywidgets.jslink((explorer, 'window'), (slider, 'value')); explorer"
    )
    view = ExplorerPage(output)
    lab.expect_python("slider.value", view.after(view.groups.first.click))
    assert view.after(lambda: lab.python(run="slider.value = (1, 2000)")) == (1, 2000)


def test_two_explorers_do_not_interfere(lab, trace):
    output = lab.run_cell(f"a, b = nl.explore({trace}), nl.explore({trace}); display(a, b)")
    first, second = (ExplorerPage(output, root=f".npulens >> nth={n}") for n in (0, 1))
    whole = second.painted()
    zoomed = first.after(first.groups.first.click)
    lab.expect_python("a.window, b.window, b.selection.height", (zoomed, whole, 0))
    assert second.painted() == whole


def test_python_highlights_and_zooms(lab, trace):
    view = explore(lab, trace)
    lab.python(run="import polars as pl; explorer.highlight(pl.col('name') == 'aten::neg')")
    expect(view.root.locator(".npl-hits")).to_have_text("3 found")
    zoom = "explorer.zoom_to(pl.col('id') == 1)"
    assert view.after(lambda: lab.python(run=zoom)) == (9_000, 16_000)
    expect(view.canvas.locator(".npl-selected")).to_have_count(1)


def test_rerunning_a_cell_frees_its_view_unless_a_variable_holds_it(lab, trace):
    """This rests on JupyterLab's `cellId` and on IPython's `user_ns_hidden`."""
    explore_events(lab, ops("abs " * 18))
    lab.python(run="import gc, weakref; old = weakref.ref(explorer.profile)")
    # A new recording. Another load of the same one would be the same profile.
    explore_events(lab, ops("neg " * 18))
    lab.python(run="gc.collect(); kept = [explorer]")
    assert lab.python("old() is None")
    view = explore(lab, trace)
    assert lab.python("kept[0].profile.slices.height") == 18
    lab.python(run="explorer.close()")
    expect(view.root).to_have_count(0)


def test_a_reload_restores_the_window_and_selection(lab, trace):
    # The rerun closes this view, but not the box around it.
    lab.run_cell(f"import ipywidgets; ipywidgets.VBox([nl.Timeline({trace})])")
    view = explore(lab, trace)
    window = view.after(view.groups.first.click)
    lab.expect_python("explorer.window", window)
    reload(lab)
    view = ExplorerPage(lab.page)
    assert view.painted() == window
    expect(view.canvas.locator(".npl-selected")).to_have_count(6)


def test_linked_views_come_back_after_the_first_is_closed(lab, trace):
    output = lab.run_cell(
        f"first, timeline, panel = (view({trace}) for view in (nl.FlameGraph, nl.Timeline, "
        "nl.MatchPanel)); display(timeline, panel)"
    )
    view = ExplorerPage(output, root=TIMELINE_ALONE)
    link = "first.window = (1, 2000); nl.link(first, timeline, panel); first.close()"
    lab.python(run=link)
    expect(view.timeline).to_have_attribute("data-end-ns", "2000")
    reload(lab)
    view = ExplorerPage(lab.page, root=TIMELINE_ALONE)
    assert view.painted() == (1, 2000)
    window = view.after(lab.page.locator(".npl-row[data-npulens=match]").last.click)
    lab.expect_python("timeline.window, timeline.selection.height", (window, 5))
    expect(lab.page.locator(".npulens")).to_have_count(2)


def test_a_silent_kernel_shows_a_notice_and_its_late_reply_moves_nothing(lab):
    view = explore_events(lab, ops("neg " * 40_000))
    stall = """
import threading
answered, answers = threading.Event(), explorer._source.answers()
def late_block(**request):
    answered.wait(4)
    answered.set()
    return answers["block"](**request)
explorer._source.answers = lambda: answers | {"block": late_block}
explorer.window = (0, 50_000)
"""
    lab.python(run=stall)
    expect(view.root.get_by_role("alert")).to_contain_text("busy or has stopped")
    expect(view.canvas.locator("path.js-fill").first).to_be_visible()
    view.timeline.press("0")
    expect(view.root.get_by_role("alert")).to_have_count(0)
    assert view.painted() == (0, 399_995_000)


def test_panels_side_by_side_share_the_width(lab, trace):
    panels = f"nl.OperatorTable({trace}), nl.FlameGraph({trace})"
    output = lab.run_cell(f"import ipywidgets; ipywidgets.HBox([{panels}])")
    expect(output.locator(".npulens")).to_have_count(2)
    left, right = (view.bounding_box()["width"] for view in output.locator(".npulens").all())
    assert left == pytest.approx(right, abs=1)
    assert left > lab.page.viewport_size["width"] / 3


def test_a_view_that_is_slow_to_start_still_hears_the_kernel(lab, trace):
    delay = "await new Promise((resume) => setTimeout(resume, 2100));"
    output = lab.run_cell(
        f"Slow = type('Slow', (nl.Explorer,), {{'_esm': {delay!r} + str(nl.Explorer._esm)}}); "
        f"explorer = Slow({trace}); explorer.markers = {{'early': 5}}; explorer"
    )
    view = ExplorerPage(output)
    expect(view.root.get_by_label("Marker name")).to_have_value("early")
    assert view.after(lambda: lab.python(run="explorer.window = (1, 2000)")) == (1, 2000)
    view.tab("Operators")
    expect(view.root.locator(".npl-operator-table")).to_contain_text("aten::rsqrt")
    # anywidget logs that it gave up on the view's own model.
    assert all("Failed to initialize" in error for error in lab.errors)
    lab.errors.clear()
