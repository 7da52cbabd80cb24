"""The operator table, flame graph and memory panel, in a notebook and in a saved page."""

import pytest
from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage, explore_events
from tests.traces import allocation, launch, load_events, ops, span

EVENTS = [
    *(span(f"ProfilerStep#{n}", 500 * n, 500) for n in range(2)),
    *(span("aten::mul", 20 * i, 10) for i in range(20)),
    span("aten::mul", 600, 300),
    span("aten::gelu", 900, 100),
    span("nn.Module: Block_0", 590, 410, cat="python_function"),
    *launch(1, 385, 510, 40, name="late_kernel"),
    *launch(2, 910, 920, 60, name="gelu_kernel"),
    allocation(5, 1, 1024, 1024),
    allocation(950, 2, 4096, 5120),
    allocation(990, 2, -4096, 1024),
]


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    explorer = nl.explore(load_events(EVENTS), rules="insight")
    return explorer.save(tmp_path_factory.mktemp("panels") / "page.html")


@pytest.fixture(params=["notebook", "saved page"])
def view(request, page_path):
    if request.param == "notebook":
        return explore_events(request.getfixturevalue("lab"), EVENTS, "rules='insight'")
    return ExplorerPage(request.getfixturevalue("open_saved")(page_path))


def test_the_table_follows_its_scope_and_leads_to_an_outlier(view):
    view.tab("Operators")
    rows = view.root.locator(".npl-operator-table button.npl-row")
    cells = "aten::mul|21|500 µs|500 µs|40.0 µs|83.3%|23.8 µs|10.0 µs|10.0 µs|242 µs|300 µs"
    expect(rows.first.locator("span")).to_have_text(cells.split("|"))
    rows.first.click()
    expect(view.root.locator(".npl-hits")).to_have_text("21 found")
    expect(view.root.locator(".npl-histogram button")).to_have_text(["300 µs", *["10.0 µs"] * 2])
    assert view.after(view.button("300 µs").click) == (540_000, 960_000)
    view.click_mark("aten::gelu")
    expect(rows.filter(has_text="gelu")).to_have_attribute("aria-current", "true")
    view.button("Kernels").click()
    view.root.get_by_label("Scope").select_option("Step 0")
    expect(rows).to_have_text(
        [" late_kernel 1 40.0 µs 100.0% " + "40.0 µs " * 5], use_inner_text=True
    )


def test_the_flame_graph_leads_to_occurrences(view):
    view.tab("Flame graph")
    labels = view.root.locator(".npl-flame text")
    expect(labels).to_have_text(["All, 1.00 ms", "ProfilerStep", "aten::mul", "aten::gelu"])
    view.button("Modules").click()
    view.button("Device time").click()
    outside = ["(launched outside modules)", "late_kernel"]
    expect(labels).to_have_text(["All, 100 µs", "Block", "aten::gelu", *outside])
    view.button("Bottom up").click()
    expect(labels).to_have_text(["All, 100 µs", "aten::gelu", "Block", *reversed(outside)])
    area = view.root.locator(".npl-flame-area")
    assert view.after(lambda: area.click(position={"x": 50, "y": 27})) == (880_000, 1_020_000)
    expect(view.root.locator(".npl-tip:visible")).to_contain_text("match for fast_gelu")


def test_memory_names_what_holds_the_peak(view):
    view.tab("Memory")
    expect(view.root).to_contain_text("Peak: 5 KiB")
    holders = view.root.locator(".npl-holders button.npl-row")
    expect(holders).to_contain_text(["aten::gelu", "aten::mul"])
    assert view.after(holders.first.click) == (880_000, 1_020_000)
    view.root.get_by_label("Scope").select_option("Step 0")
    expect(holders).to_contain_text(["aten::mul"])
    expect(view.root).to_contain_text("Peak: 1 KiB")


@pytest.mark.parametrize("is_saved", [False, True], ids=["notebook", "saved page"])
def test_all_of_a_large_selection_is_fitted_and_outlined(request, tmp_path, is_saved):
    events = ops("neg " * 150)
    if is_saved:
        explorer = nl.explore(load_events(events))
        explorer.zoom_to(explorer.profile.slices)
        view = ExplorerPage(
            request.getfixturevalue("open_saved")(explorer.save(tmp_path / "a.html"))
        )
    else:
        view = explore_events(lab := request.getfixturevalue("lab"), events)
        view.after(lambda: lab.python(run="explorer.zoom_to(explorer.profile.slices)"))
    view.tab("Details")
    expect(view.details).to_contain_text("The first 100 of 150 slices")
    view.after(view.button("Reset").click)
    assert view.canvas.locator("path.npl-selected").get_attribute("d").count("M") == 150
    assert view.after(lambda: view.timeline.press("f")) == (-299_000, 1_794_000)


def test_a_saved_page_keeps_markers_and_highlights_and_searches(tmp_path, open_saved):
    explorer = nl.explore(load_events(EVENTS))
    explorer.markers = {"here": 700_000}
    explorer.highlight(explorer.profile.kernels)
    view = ExplorerPage(open_saved(explorer.save(tmp_path / "page.html")))
    expect(view.root.get_by_label("Marker name")).to_have_value("here")
    expect(view.root.locator(".npl-hits")).to_have_text("2 found")
    view.root.locator(".npl-chip").click()
    view.root.get_by_label("Search slices").fill("GELU")
    assert view.after(view.button("Previous hit").click) == (908_000, 992_000)
