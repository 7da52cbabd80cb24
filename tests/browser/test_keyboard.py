"""After a click anywhere in any view, keys stay out of the notebook, where `d d` deletes a cell."""

import ipywidgets
import pytest
from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import explore_events
from tests.jobs import write_late_job
from tests.traces import ops

WIDGETS = [
    name
    for name in nl.__all__
    if isinstance(member := getattr(nl, name), type) and issubclass(member, ipywidgets.DOMWidget)
]
# A widget that is not listed here takes a profile.
ARGUMENTS = {
    "ClusterView": ["'keyboard_job'"],
    "Comparison": ["sample, sample"],
    "GraphView": ["nl.sample_graph()"],
    "JobComparison": ["'keyboard_job', 'keyboard_job'"],
    "PlatformInspector": ["sample", "'910B3'"],
    "ReduceExplainer": ["[4096, 3], 1, 'fp16'"],
}
VIEWS = [f"{name}({each})" for name in WIDGETS for each in ARGUMENTS.get(name, ["sample"])]

# One point for each kind of thing on show. Controls outside rows may open menus or download.
POINTS = """(area) => {
    const { left, top, width, height } = area.getBoundingClientRect();
    const points = {};
    const add = (x, y, name) => {
        const hit = document.elementFromPoint(x, y);
        if (!area.contains(hit)) return;
        const control = hit.closest("button, input, select, label");
        if (control && !control.matches(":disabled, .npl-row")) return;
        if (control) name ??= control.disabled ? "disabled" : "row";
        name ??= hit.closest(".js-plotly-plot") ? "plot" : hit.closest("svg, canvas")?.tagName;
        points[name ?? "text"] ??= [x, y];
    };
    for (const share of [0.5, 0.25, 0.75, 0.1, 0.9]) {
        for (const across of [0.3, 0.6, 0.9]) add(left + width * across, top + height * share);
    }
    for (const element of area.querySelectorAll(":disabled, svg, canvas, button.npl-row")) {
        const box = element.getBoundingClientRect();
        add(box.left + box.width / 2, box.top + box.height / 2);
    }
    const scroller = [...area.querySelectorAll("div")]
        .filter((each) => each.scrollHeight > each.clientHeight)
        .find((each) => getComputedStyle(each).overflowY === "auto");
    const edge = scroller?.getBoundingClientRect();
    if (edge) add(edge.right - 3, edge.top + 9, "scrollbar");
    return points;
}"""
FOCUS_CELL = "jupyterapp.shell.currentWidget.content.activeCell.node.focus({preventScroll: true})"


def assert_keys_stay(lab, root, cause):
    assert root.evaluate("root => root.contains(document.activeElement)"), cause
    lab.page.keyboard.type("dd")
    assert root.count() == 1, cause


def click_everything(lab, root, area):
    expect(area).not_to_contain_text("Loading")
    area.scroll_into_view_if_needed()
    lab.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    points = area.evaluate(POINTS)
    assert points
    # Rows last, since one may lead to another tab.
    for kind in sorted(points, key=lambda kind: kind == "row"):
        lab.page.evaluate(FOCUS_CELL)
        lab.page.mouse.click(*points[kind])
        assert_keys_stay(lab, root, kind)
    return set(points)


@pytest.fixture(scope="module")
def subjects(running_lab):
    write_late_job(running_lab.home / "keyboard_job")
    running_lab.python(run="import npulens as nl; sample = nl.sample('synthetic_ascend')")


@pytest.mark.parametrize("view", VIEWS)
def test_a_click_anywhere_takes_the_keys(lab, subjects, view):
    root = lab.run_cell(f"nl.{view}").locator(".npulens").first
    expect(root).to_be_visible()
    kinds = click_everything(lab, root, root)
    for tab in root.get_by_role("tab").all():
        tab.click()
        kinds |= click_everything(lab, root, root.get_by_role("tabpanel"))
    if view.startswith("Explorer"):
        assert kinds >= {"plot", "svg", "text", "scrollbar", "disabled", "row"}


@pytest.mark.parametrize("change", ["remove()", "disabled = true", "style.display = 'none'"])
def test_the_view_keeps_the_keys_when_the_clicked_control_goes(lab, change):
    view = explore_events(lab, ops("neg exp"))
    view.button("Pan").click()
    view.button("Pan").evaluate(f"button => {{ button.{change} }}")
    expect(view.root).to_be_focused()
    assert_keys_stay(lab, view.root, change)


def test_ctrl_s_saves_and_a_click_outside_gives_the_keys_back(lab):
    view = explore_events(lab, ops("neg exp"))
    view.click_mark("aten::neg")
    with lab.page.expect_response(
        lambda reply: reply.request.method == "PUT" and "contents/test.ipynb" in reply.url
    ):
        lab.page.keyboard.press("ControlOrMeta+s")
    assert "nl.explore" in (lab.home / "test.ipynb").read_text()
    lab.page.locator(".jp-Cell .cm-content").click()
    lab.page.keyboard.type(" # mine")
    expect(lab.page.locator(".jp-Cell .cm-content")).to_contain_text("# mine")
