"""The verdict, the critical path and the predictions, live and in a saved page."""

from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage, explore_events
from tests.traces import launch, load_events
from tests.waiting_step import TWO_STEPS


def hook(view, name):
    return view.root.locator(f"[data-npulens={name}]")


def assert_explains_two_steps(view):
    verdict, causes = hook(view, "verdict"), hook(view, "causes")
    expect(verdict).to_contain_text("750 µs mean step")
    view.after(lambda: view.root.get_by_label("Step or other scope").select_option("Step 1"))
    expect(verdict).to_contain_text("Limited by compute: kernels take 600 µs (60%)")
    expect(causes).to_contain_text("compute 60% host 40%", use_inner_text=True)

    view.timeline.focus()
    for key, name in [(".", "aten::mm"), (".", "gemm"), (".", "aten::sort"), (",", "gemm")]:
        view.page.keyboard.press(key)
        expect(view.details.get_by_role("heading").first).to_have_text(name)
    # The line runs along the kernel's lane, from the kernel's start.
    line, label = view.canvas.locator(".npl-path-line"), view.label("gemm").bounding_box()
    is_on_line = """(line, [x, y]) => [...Array(8).keys()].some((up) => line.isPointInStroke(
        new DOMPoint(x, y - up).matrixTransform(line.getScreenCTM().inverse())))"""
    assert line.evaluate(is_on_line, [label["x"] + 50, label["y"]])
    assert not line.evaluate(is_on_line, [label["x"] - 50, label["y"]])
    view.page.keyboard.press("p")
    expect(line).to_have_count(0)

    hook(view, "top-finding").get_by_role("button").click()
    expect(view.root.locator(".npl-finding").first).to_contain_text("~350 µs")
    view.root.locator(".npl-explanation:visible").get_by_role("button", name="gemm").click()
    view.tab("Details")
    expect(view.details).to_contain_text("Launched by")


def test_the_explorer_explains_a_step_and_predicts_changes(lab):
    view = explore_events(lab, TWO_STEPS)
    assert_explains_two_steps(view)
    view.page.keyboard.press("0")
    footer = view.root.locator(".npl-footer")
    view.button("twice as fast").click()
    expect(footer).to_contain_text("step 1: 1.00 ms → ~700 µs")
    expect(footer).to_contain_text("modelled")
    view.page.keyboard.press("Escape")
    view.tab("Operators")
    view.root.locator(".npl-row:visible", has_text="aten::sort").click()
    view.button("free").click()
    expect(footer).to_contain_text("mean step: 750 µs → ~450 µs")

    view.tab("Advice")
    for title in ("Synchronisation", "Kernels on the critical path"):
        view.root.get_by_role("checkbox", name=title).check()
    lab.expect_python("explorer.findings['is_ticked'].sum()", 2)
    predicted_us = lab.python("explorer.prediction['predicted_ns'].mean() / 1000")
    expect(hook(view, "together")).to_contain_text(f"750 µs → ~{predicted_us:.0f} µs")
    view.page.keyboard.press("?")
    expect(view.root.get_by_role("dialog")).to_contain_text("forward on the critical path")


def test_a_saved_page_explains_a_step_and_says_what_needs_the_notebook(open_saved, tmp_path):
    view = ExplorerPage(open_saved(nl.explore(load_events(TWO_STEPS)).save(tmp_path / "a.html")))
    assert_explains_two_steps(view)
    expect(view.root.locator(".npl-footer")).to_contain_text("needs the notebook")
    view.tab("Advice")
    expect(view.root.get_by_role("checkbox").first).to_be_disabled()
    expect(hook(view, "together")).to_contain_text("needs the notebook")


def test_a_narrow_page_still_names_two_causes(open_saved, tmp_path):
    events = [launch(1, 0, 0, 60, name="ncclKernel_AllReduce")[1], launch(2, 0, 90, 10)[1]]
    page = open_saved(nl.explore(load_events(events)).save(tmp_path / "a.html"))
    page.set_viewport_size({"width": 900, "height": 700})
    for cause in ("communication 60%", "unexplained 30%"):
        expect(hook(ExplorerPage(page), "causes").get_by_text(cause)).to_be_in_viewport(ratio=0.9)


def test_device_rows_alone_get_a_verdict_on_the_whole_capture(open_saved, tmp_path):
    profile = load_events([launch(1, 0, 0, 10)[1], launch(2, 0, 90, 10)[1]])
    view = ExplorerPage(open_saved(nl.explore(profile).save(tmp_path / "a.html")))
    expect(hook(view, "verdict")).to_contain_text("the host was not recorded")
    expect(hook(view, "causes")).to_contain_text("unexplained 80%")
    expect(hook(view, "top-finding")).not_to_contain_text("per step")
