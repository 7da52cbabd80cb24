"""The operator table, flame graph and memory panel, in a notebook and in a saved page."""

import re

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


def test_slash_searches_after_a_click_on_any_row(view):
    for tab in ("Matches", "Advice", "Operators", "Memory"):
        view.tab(tab)
        view.root.get_by_role("tabpanel").locator("button.npl-row").first.click()
        view.page.keyboard.type("/gelu_")
        expect(view.root.get_by_label("Search slices")).to_have_value("gelu_")
        expect(view.root.locator(".npl-hits")).to_have_text("1 found")


def test_one_picker_gives_the_timeline_and_the_statistics_their_step(view):
    view.tab("Operators")
    picker, covers = view.root.get_by_label("Step"), view.root.locator("[data-npulens=covers]")
    expect(view.root.locator("select", has_text="Step 1")).to_have_count(1)
    assert view.after(lambda: picker.select_option("Step 1")) == (490_000, 1_010_000)
    expect(covers).to_have_text("Step 1")
    expect(view.root.locator(".npl-operator-table button.npl-row").first).to_contain_text("300 µs")
    view.after(view.button("Reset").click)
    expect(covers).to_have_text("Whole profile")


def test_a_linked_panel_has_the_same_picker(lab):
    explore_events(lab, EVENTS)
    output = lab.run_cell(
        "p = nl.load('trace.json'); both = nl.Timeline(p), nl.OperatorTable(p); "
        "nl.link(*both); display(*both)"
    )
    output.get_by_label("Step").last.select_option("Step 1")
    expect(output.get_by_label("Step").first).to_have_value("Step 1")
    lab.expect_python("both[0].window", (490_000, 1_010_000))


def test_options_survive_a_reload(view, request):
    pressed = {"Operators": ["Kernels", "Shape", "Count"], "Flame graph": ["Bottom up", "Zoom"]}
    view.root.get_by_label("Filter matches").fill("gelu")
    view.after(lambda: view.root.get_by_label("Step").select_option("Step 1"))
    for tab, names in pressed.items():
        view.tab(tab)
        for name in names:
            view.button(name).click()
    if view.page.url.startswith("file:"):
        view.page.wait_for_url(re.compile("timeline.drag"))
    else:
        lab = request.getfixturevalue("lab")
        lab.expect_python("explorer._options.get('timeline.drag')", "zoom")
        lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    view.page.reload()
    view = ExplorerPage(view.page)
    expect(view.root.get_by_label("Step")).to_have_value("Step 1")
    for tab, names in pressed.items():
        view.tab(tab)
        for name in names:
            expect(view.root.locator("[aria-pressed=true]", has_text=name)).to_be_visible()
    view.tab("Matches")
    expect(view.root.get_by_label("Filter matches")).to_have_value("gelu")


def test_a_link_with_an_unknown_option_says_so(page_path, open_saved):
    link = '#v=1&tab="operators"&options={"operators.of":"cats"}'
    view = ExplorerPage(open_saved(page_path, link))
    expect(view.page.get_by_role("alert")).to_contain_text('"options" does not fit')
    expect(view.button("Host ops")).to_have_attribute("aria-pressed", "true")


def test_a_click_on_a_flat_stretch_lists_that_moment(view):
    view.tab("Memory")
    area = view.root.locator(".npl-memory .nsewdrag").bounding_box()
    window = view.after(
        lambda: view.page.mouse.click(area["x"] + area["width"] * 0.4, area["y"] + 20)
    )
    assert sum(window) / 2 == pytest.approx(400_000, abs=3_000)
    expect(view.root).to_contain_text("1 KiB allocated at")
    expect(view.root.locator(".npl-holders button.npl-row")).to_contain_text(["aten::mul"])


def test_long_lists_say_what_they_leave_out(tmp_path, open_saved):
    events = [span(f"op{n}", 20 * n, 10) for n in range(4_000)]
    events += [span(f"f{n}_", 20 * n, 10, cat="python_function") for n in range(6_100)]
    events += [span("ProfilerStep#0", 0, 70_000)]
    events += [allocation(n, n, 1024, 1024 * (n + 1)) for n in range(31_024)]
    view = ExplorerPage(open_saved(nl.explore(load_events(events)).save(tmp_path / "long.html")))
    note = view.root.get_by_role("tabpanel").get_by_role("note")
    view.tab("Memory")
    expect(note).to_contain_text("30,000 of 31,024 allocations")
    expect(note).to_contain_text("1 MiB more")
    view.tab("Flame graph")
    view.button("Python").click()
    expect(note).to_contain_text("heaviest 6,000 of 6,100 paths")
    view.tab("Operators")
    expect(note).to_contain_text("top 3,000 of 4,000 rows by self time. The other 1,000 take 25.0%")
    view.root.get_by_label("Step").select_option("Step 0")
    expect(note).to_contain_text("top 3,000 of 3,500 rows")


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
