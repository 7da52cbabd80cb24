import pytest
from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage, explore, explore_events, span_of
from tests.corpus import ALEXNET, QWEN, needs_corpus
from tests.traces import ops

SAMPLE = "nl.sample('synthetic_ascend'), rules='insight'"


@pytest.mark.parametrize(
    "profile",
    [
        pytest.param(repr(str(ALEXNET)), marks=needs_corpus, id="alexnet"),
        pytest.param(repr(str(QWEN)), marks=needs_corpus, id="qwen"),
        pytest.param("nl.sample('llama_cpu')", id="sample"),
    ],
)
def test_clicking_a_match_zooms_to_it(lab, profile):
    view = explore(lab, profile)
    start, _ = span_of(view.first_match)
    window = view.assert_click_zooms()
    lab.expect_python("explorer.window", window)
    lab.expect_python("explorer.selection['start_ns'].min()", start)
    expect(view.canvas.locator(".npl-selected").first).to_be_in_viewport()


def test_next_and_previous_step_through_one_api(lab):
    view = explore(lab, SAMPLE)
    first = view.after(view.groups.filter(has_text="npu_rotary_mul").click)
    second = view.after(view.button("Next match").click)
    assert second[0] > first[0]
    expect(view.rows.nth(1)).to_have_attribute("aria-current", "true")
    assert view.after(view.button("Previous match").click) == first


@pytest.mark.parametrize(
    ("profile", "evidence"), [(SAMPLE, "by order"), ("nl.sample('llama_cpu')", "by shapes")]
)
def test_a_chosen_match_says_what_it_rests_on(lab, profile, evidence):
    view = explore(lab, profile)
    view.after(view.groups.filter(has_text="npu_rotary_mul").click)
    expect(view.root.locator("[data-npulens=evidence]")).to_have_text(evidence)


def test_show_kernels_brings_them_into_sight(lab):
    view = explore(lab, SAMPLE)
    view.after(view.groups.filter(has_text="npu_rotary_mul").click)
    view.after(view.button("Show kernels").click)
    expect(view.canvas.locator(".npl-launched").last).to_be_in_viewport()


@pytest.mark.parametrize("clicks", [1, 2])
def test_clicking_a_band_zooms_to_it_and_selects_its_row(lab, clicks):
    view = explore(lab, SAMPLE)
    fitted = view.after(view.groups.filter(has_text="npu_rotary_mul").click)
    start = span_of(view.rows.first)[0]
    view.after(view.button("Zoom out").click)
    view.page.keyboard.press("Escape")
    lab.expect_python("explorer.selection.height", 0)
    view.tab("Details")
    point = view.point_at("npu_rotary_mul")
    assert view.after(lambda: view.page.mouse.click(*point, click_count=clicks)) == fitted
    expect(view.root.locator(".npl-row[aria-current=true]")).to_be_visible()
    assert span_of(view.root.locator(".npl-row[aria-current=true]"))[0] == start


def test_the_chosen_row_stays_in_sight_when_its_explanation_opens_below(open_saved, tmp_path):
    page = open_saved(nl.explore(nl.sample("synthetic_ascend")).save(tmp_path / "a.html"))
    page.set_viewport_size({"width": 750, "height": 1600})
    view = ExplorerPage(page)
    view.timeline.focus()
    view.after(lambda: page.keyboard.press("["))
    expect(view.root.locator(".npl-row[aria-current=true]")).to_be_in_viewport(ratio=0.9)


def test_the_list_is_readable_at_any_width(lab):
    view = explore(lab, "nl.sample('synthetic_ascend')")
    view.after(view.groups.first.click)
    size = lab.page.viewport_size
    try:
        for width in (900, 1100, 1440, 1600):
            lab.page.set_viewport_size(size | {"width": width})
            expect(view.root.locator(".npl-explanation")).to_be_visible()
            ops, source, *times = view.rows.first.locator("> span").all()[:5]
            assert ops.bounding_box()["width"] > 100, width
            for cell in (source, *times):
                assert cell.evaluate("it => it.clientWidth && it.scrollWidth <= it.clientWidth")
    finally:
        lab.page.set_viewport_size(size)


def test_backticks_mark_code_and_all_stays_text(lab):
    note = "Set `<b>x</b>` to <i>1</i>."
    rule = {"name": "mine", "api": "mine", "pattern": "neg exp", "note": note}
    view = explore_events(lab, ops("neg exp"), f"rules={rule}")
    view.after(view.rows.first.click)
    for tab in ("Matches", "Details", "Advice"):
        view.tab(tab)
        panel = view.root.get_by_role("tabpanel")
        expect(panel).to_contain_text("Set <b>x</b> to <i>1</i>.")
        expect(panel.locator("code", has_text="<b>")).to_have_text("<b>x</b>")


def test_sorting_and_filtering(lab):
    view = explore(lab, SAMPLE)
    view.button("Host time").click()
    longest = lab.python(
        "explorer.matches.sort('host_ns', descending=True, maintain_order=True)['start_ns'][0]"
    )
    assert span_of(view.rows.first)[0] == longest
    # The chosen match's card narrows the table, whose other columns move into a menu.
    view.after(view.groups.filter(has_text="npu_rotary_mul").first.click)
    view.root.get_by_role("button", name="All APIs").click()
    view.root.get_by_label("Sort by").select_option("by thread")
    starts = view.rows.evaluate_all("rows => rows.map((row) => Number(row.dataset.startNs))")
    assert starts == sorted(starts)
    view.root.get_by_label("Filter matches").fill("RSQRT")
    expect(view.groups).to_have_count(1)
    view.after(view.rows.first.click)
    view.root.get_by_label("Filter matches").fill("no such op")
    expect(view.root).to_contain_text("No match passes the filters")
    view.root.get_by_label("Filter matches").fill("")
    view.button("In this window").click()
    start, end = view.painted()
    spans = lab.python("explorer.matches.select('start_ns', 'dur_ns').rows()")
    expect(view.rows).to_have_count(sum(s <= end and s + d >= start for s, d in spans))
