import json

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import explore, explore_events
from tests.traces import launch, ops, span


@pytest.fixture
def small(lab):
    shapes = {"Input Dims": [[4, 8]], "Input type": ["c10::Half"]}
    events = [span("aten::mul", 0, 40, **shapes), span("aten::neg", 50, 50)]
    events += [span("model.py(7): forward", 0, 45, cat="python_function")]
    return explore_events(lab, events + launch(1, 5, 60, 30, name="mul_kernel"))


def test_python_sets_the_window(lab, small):
    window = small.after(lambda: lab.python(run="explorer.window = (10_000, 20_000)"))
    assert window == (10_000, 20_000)
    assert small.after(small.button("Reset").click) == (0, 100_000)
    lab.expect_python("explorer.window", (0, 100_000))


def test_ctrl_wheel_zooms_around_the_pointer_and_a_drag_pans(lab, small):
    point = small.point_at("aten::neg")
    small.page.keyboard.down("Control")
    start, end = small.after(lambda: small.page.mouse.wheel(0, -200))
    small.page.keyboard.up("Control")
    assert end - start < 50_000
    assert (50_000 - start) / (end - start) == pytest.approx(0.5, abs=0.02)
    width = small.canvas.bounding_box()["width"]
    panned = small.after(lambda: small.drag(point, -width / 4))
    assert panned[0] - start == pytest.approx((end - start) / 4, rel=0.02)
    lab.expect_python("explorer.window", panned)


def test_hover_and_details(lab, small):
    small.point_at("aten::mul")
    expect(small.root.locator(".npl-tip:visible")).to_contain_text("40.0 µs")
    small.click_mark("aten::mul")
    for fact in ("40.000 µs", "4 × 8", "c10::Half", "model.py(7): forward", "mul_kernel"):
        expect(small.details).to_contain_text(fact)
    lab.expect_python("explorer.selection['name'].to_list()", ["aten::mul"])
    start, end = small.after(small.button("mul_kernel").click)
    assert start < 60_000 < 90_000 < end


def test_a_large_trace_is_merged_and_sharpens_on_zoom(lab):
    view = explore_events(lab, ops("gelu neg " * 30_000), "rules='insight'")
    assert lab.python("len(explorer._summary)") < 2_000_000
    expect(view.groups).to_contain_text("30,000×")
    view.after(view.button("Previous match").click)
    view.click_mark("aten::gelu")
    lab.expect_python("explorer.selection['id'].to_list()", [59_998])


def test_markup_stays_text_and_warnings_show(lab):
    name = "<b>x</b> &amp; $a$ %{y} <img src=x>"
    (lab.home / "cut.json").write_text(json.dumps([span(name, 0, 9)])[:-1])
    view = explore(lab, "'cut.json'")
    expect(view.root.get_by_role("alert")).to_contain_text("cut off")
    expect(view.root).to_contain_text("no aten:: ops")
    view.click_mark(name)
    expect(view.details).to_contain_text(name)
    expect(view.root.locator("img")).to_have_count(0)
