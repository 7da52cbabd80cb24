"""Keys, lanes, markers and the other ways of moving about the timeline."""

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import explore_events
from tests.traces import flow, launch, span


@pytest.fixture
def view(lab):
    forward, backward = span("aten::mul", 0, 40), span("MulBackward0", 70, 20, tid=2)
    events = [forward, span("aten::empty", 10, 20), span("aten::neg", 50, 50), backward]
    events += [span(f"f{i}.py(1): f", i, 45 - 2 * i, cat="python_function") for i in range(3)]
    events += [*flow("fwdbwd", 1, forward, backward), *launch(1, 5, 60, 30, name="mul_kernel")]
    return explore_events(lab, events)


def press(view, key):
    return view.after(lambda: view.page.keyboard.press(key))


def selected(lab, name):
    lab.expect_python("explorer.selection['name'].to_list()", [name])


def test_keys_zoom_pan_fit_and_undo_and_leave_the_notebook_alone(lab, view):
    view.click_mark("aten::neg")
    expect(view.details).to_contain_text("aten::neg")
    fitted = press(view, "f")
    assert fitted == (40_000, 110_000)
    closer = press(view, "w")
    assert fitted[0] < closer[0] < closer[1] < fitted[1]
    assert press(view, "z") == fitted
    assert press(view, "y") == closer
    assert press(view, "a")[0] < closer[0]
    assert press(view, "d") == closer
    press(view, "d")
    view.page.keyboard.press("m")
    assert press(view, "0") == (0, 100_000)
    expect(view.page.locator(".jp-Cell")).to_have_count(1)
    expect(view.page.locator(".jp-CodeCell")).to_have_count(1)
    view.page.keyboard.press("?")
    expect(view.root.get_by_role("dialog")).to_contain_text("Fit the selection")


def test_arrow_keys_walk_the_tree(lab, view):
    view.click_mark("aten::mul")
    walk = [("Down", "aten::empty"), ("Up", "aten::mul"), ("Right", "aten::neg")]
    for key, name in walk:
        expect(view.details).to_be_visible()
        view.page.keyboard.press(f"Arrow{key}")
        selected(lab, name)


def test_arrows_lead_to_the_kernel_and_the_backward_op(lab, view):
    view.click_mark("aten::mul")
    expect(view.canvas.locator(".npl-arrow")).to_have_count(3)
    view.button("MulBackward0").click()
    selected(lab, "MulBackward0")
    expect(view.details).to_contain_text("Forward op")


def test_the_ruler_and_the_overview_zoom_and_pan(view):
    ruler, strip = (view.root.locator(name).bounding_box() for name in (".npl-ticks", ".npl-strip"))
    width = view.canvas.bounding_box()["width"]
    zoomed = view.after(lambda: view.drag((ruler["x"] + width / 5, ruler["y"] + 9), width / 5))
    assert zoomed == pytest.approx((20_000, 40_000), abs=300)
    moved = view.after(lambda: view.drag((strip["x"] + width * 0.3, strip["y"] + 9), width / 2))
    assert moved == pytest.approx((70_000, 90_000), abs=500)
    assert view.after(view.button("Undo zoom").click) == zoomed


def test_a_plain_wheel_is_left_to_the_page(view):
    turn = "new WheelEvent('wheel', {deltaY: 50, bubbles: true, cancelable: true})"
    assert view.canvas.evaluate(f"canvas => canvas.dispatchEvent({turn})")


def test_a_measured_range_has_statistics(lab, view):
    view.button("Measure").click()
    x, y = view.point_at("aten::neg")
    view.drag((x - 30, y), view.canvas.bounding_box()["width"] / 5)
    expect(view.details).to_contain_text("A range of 20.0 µs")
    expect(view.details).to_contain_text("1× mul_kernel")
    lab.expect_python("sorted(explorer.selection['name'])", ["aten::neg", "mul_kernel"])


def test_search_counts_and_steps(lab, view):
    box = view.root.get_by_label("Search slices")
    box.fill("MUL")
    expect(view.root.locator(".npl-hits")).to_have_text("3 found")
    for key, name in [
        ("Enter", "aten::mul"),
        ("Enter", "mul_kernel"),
        ("Shift+Enter", "aten::mul"),
    ]:
        box.press(key)
        selected(lab, name)
    view.button("Regular expression").click()
    box.fill("^aten::(neg|empty)$")
    expect(view.root.locator(".npl-hits")).to_have_text("2 found")
    box.fill("(")
    expect(view.root.locator(".npl-hits")).to_have_text("unclosed group")


def test_lanes_expand_pin_hide_and_filter(view):
    lanes = view.root.locator(".npl-scroller .npl-lane")
    frames = lanes.filter(has_text="Python")
    expect(view.label("f2.py(1): f")).to_have_count(0)
    frames.locator(".npl-lane-name").click()
    expect(view.label("f2.py(1): f")).to_be_visible()
    frames.get_by_role("button", name="Pin").click()
    expect(view.root.locator(".npl-pinned")).to_contain_text("f2.py(1): f")
    count = lanes.count()
    frames.locator(".npl-lane-name").hover()
    frames.get_by_role("button", name="Hide").click()
    expect(lanes).to_have_count(count - 1)
    view.button("Show hidden lanes").click()
    view.root.get_by_label("Filter lanes").fill("runtime")
    expect(lanes).to_have_count(1)


def test_a_counter_keeps_its_peak(lab):
    counter = {"ph": "C", "name": "load", "pid": 9, "tid": 0}
    samples = [
        counter | {"ts": i / 100, "args": {"value": 777 if i == 5000 else i % 2}}
        for i in range(9999)
    ]
    view = explore_events(lab, [span("op", 0, 100), *samples])
    view.root.get_by_label("Filter lanes").fill("load")
    view.painted()
    box = view.canvas.bounding_box()
    view.page.mouse.move(box["x"] + box["width"] * 0.5001, box["y"] + 40)
    expect(view.root.locator(".npl-tip:visible")).to_contain_text("777, the peak of")


def test_markers_are_named_and_reach_python(lab, view):
    view.click_mark("aten::neg")
    view.page.keyboard.press("m")
    view.root.get_by_label("Marker name").fill("<slow>")
    view.page.keyboard.press("Enter")
    lab.expect_python(
        "[(k, round(v, -4)) for k, v in explorer.markers.items()]", [("<slow>", 50_000)]
    )


def test_instant_events_are_notches_on_the_ruler(lab):
    times = {"<saved>": 25, "flushed": 25, "loaded": 75}
    instants = [{"ph": "i", "name": name, "ts": ts} for name, ts in times.items()]
    notches = explore_events(lab, [span("op", 0, 100), *instants]).root.locator(".npl-instant")
    titles = [notch.get_attribute("title").splitlines() for notch in notches.all()]
    names = [[line.split(" at ")[0] for line in lines] for lines in titles]
    assert names == [["<saved>", "flushed"], ["loaded"]]


def test_full_window_and_step_picker(lab):
    view = explore_events(lab, [span(f"ProfilerStep#{n}", 100 * n, 100) for n in range(3)])
    view.button("Fill the window").click()
    assert view.root.bounding_box() == {"x": 0, "y": 0} | view.page.viewport_size
    step = view.after(lambda: view.root.get_by_label("Step").select_option("Step 1"))
    assert step == (98_000, 202_000)
    view.root.press("Escape")
    assert view.root.bounding_box()["x"] > 0


def test_keys_still_work_once_the_focused_link_has_gone(lab, view):
    view.click_mark("aten::mul")
    view.after(view.button("MulBackward0").click)
    expect(view.details).to_contain_text("Forward op")
    assert press(view, "0") == (0, 100_000)
