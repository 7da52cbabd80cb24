import json
import re
import xml.etree.ElementTree as ET

import polars as pl
from playwright.sync_api import expect

import npulens as nl
from npulens.chips.catalogue import catalogue
from tests.analysis.test_roofline import shaped
from tests.browser.explorer import explore
from tests.platforms import TOY_CHIP, kernel, load_kernels

# Words that lie over other words, or outside the picture.
CLASHES = """diagram => {
    const frame = diagram.getBoundingClientRect();
    const texts = [...diagram.querySelectorAll("text")].filter((text) => text.textContent.trim());
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const meet = (a, b) =>
        Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const clashes = (a) => a.right > frame.right || boxes.some((b) => a !== b && meet(a, b));
    return texts.filter((_, index) => clashes(boxes[index])).map((text) => text.textContent);
}"""


class Inspector:
    def __init__(self, scope):
        self.root = scope.locator("[data-npulens=platform]")
        self.diagram = self.root.locator(".npl-diagram")
        self.caption = self.root.get_by_role("status")
        self.picker = self.root.get_by_label("Chip", exact=True)

    def click(self, *names):
        for name in names:
            self.root.get_by_role("button", name=name, exact=True).click()

    def lit_paths(self):
        wires = self.diagram.locator(".npl-wire.npl-lit")
        return set(wires.evaluate_all("wires => wires.map((wire) => wire.dataset.path)"))


def percent(kernels, pipe, core):
    return f"{kernels[pipe].sum() / kernels[core].sum():.0%}"


def test_a_chip_displays_with_routes_that_follow_the_chip(lab):
    view = Inspector(lab.run_cell("nl.chip('910B3')"))
    view.click("UB", "L0A")
    expect(view.caption).to_contain_text("UB → GM → L1 → L0A. Slowest hop: UB → GM, ≈57.6 GB/s")
    assert view.lit_paths() == {"UB GM", "GM L1", "L1 L0A"}
    view.picker.select_option("Ascend950PR_9579")
    expect(view.caption).to_contain_text("UB → L1 → L0A. Slowest hop: UB → L1, 211 GB/s")
    view.click("L0A", "GM")
    expect(view.caption).to_have_text("No move leads from L0A to GM.")

    view.root.get_by_label("Tile shape").fill("128 x 256")
    expect(view.root.locator("[data-memory=L0A]")).to_have_text("L0A 64 KiB fits too big")
    view.root.get_by_label("Tile shape").fill("4,096")
    expect(view.root.locator("[data-memory=UB]")).to_contain_text("8 KiB")
    view.diagram.get_by_text("L2", exact=True).click()
    view.click("L1")
    expect(view.caption).to_contain_text("L2 → L1. Slowest hop: L2 → L1")
    with lab.page.expect_download() as download:
        view.click("SVG")
    picture = ET.parse(download.value.path()).getroot()
    assert all(each in "".join(picture.itertext()) for each in ("950PR_9579", "Slowest hop: L2"))
    assert (picture[0].get("width"), picture[0].get("fill")) == (
        picture.get("width"),
        "rgb(255,255,255)",
    )

    view.click("Intrinsics")
    expect(view.root).to_contain_text("only from a real CANN chip file")
    view.click("Compare", "Only differences")
    rows = view.root.locator(".npl-row")
    expect(rows.filter(has_text="Cube cores")).to_have_text(
        "Cube cores 28 24 0.857×", use_inner_text=True
    )
    expect(rows.filter(has_text="L0A (left")).to_have_count(0)


def test_a_file_set_from_python_brings_its_intrinsics(lab):
    view = Inspector(lab.run_cell("inspector = nl.PlatformInspector('910B3'); inspector"))
    view.click("Hierarchy")
    expect(view.root).to_contain_text("dav-c220-cube")
    lab.python(run=f"inspector.chip = {str(TOY_CHIP)!r}")
    expect(view.root).to_contain_text("toy-cube")
    view.click("Intrinsics")
    view.root.get_by_label("Search by name").fill("cubematmul S8")
    expect(view.root.locator(".npl-rows .npl-row")).to_have_count(1)
    expect(view.root.locator(".npl-rows")).to_contain_text("mmad")


def test_the_selection_colours_the_diagram_and_the_header_picks_the_chip(lab, synthetic):
    explorer = explore(lab, "nl.sample('synthetic_ascend')")
    header = explorer.root.locator(".npl-header").get_by_label("Chip")
    expect(header.locator("option:checked")).to_have_text("910B3?")
    explorer.tab("Platform")
    view = Inspector(explorer.root)
    cube = view.diagram.locator("[data-pipe=aic_mac]")
    expect(cube).to_contain_text(percent(synthetic.kernels, "aic_mac_ns", "aicore_ns"))

    for name in (chip.name for chip in catalogue()):
        header.select_option(name)
        expect(view.diagram).to_have_attribute("aria-label", f"Block diagram of {name}")
        assert view.diagram.evaluate(CLASHES) == [], name
        assert re.findall(r"\d\.\d{5,}", view.root.text_content()) == [], name
    lab.expect_python("explorer.chip.name", name)
    expect(view.root).to_contain_text("The times are from another chip")
    header.select_option("")

    explorer.tab("Roofline")
    explorer.after(lambda: explorer.root.locator(".npl-roofline .point").first.click(force=True))
    lab.expect_python("explorer.selection.height", 1)
    kernel = synthetic.kernels.filter(slice=lab.python("explorer.selection['id'].item()"))
    assert "MatMul" in kernel["op_type"].item()
    start_ns, end_ns = explorer.painted()
    assert start_ns < kernel["start_ns"].item() < end_ns < start_ns + 2 * kernel["dur_ns"].item()
    limit = nl.roofline(synthetic).filter(pl.col("slices").list.contains(kernel["slice"].item()))
    verdict = explorer.root.locator("[data-npulens=limit]:visible")
    expect(verdict).to_have_attribute("data-limit", limit["limit"].item())
    explorer.tab("Platform")
    expect(verdict).to_have_attribute("data-limit", limit["limit"].item())
    expect(view.root).to_contain_text("1 kernel,")
    expect(cube).to_contain_text(percent(kernel, "aic_mac_ns", "aicore_ns"))
    expect(view.caption).to_contain_text("modelled")
    expect(view.diagram.locator("[data-pipe=aiv_vec]")).to_have_text("Vector")


def test_a_cpu_trace_offers_the_picker(lab):
    view = Inspector(lab.run_cell("nl.PlatformInspector(nl.sample('llama_cpu'))"))
    expect(view.root).to_contain_text("No Ascend chip was recorded")
    view.picker.select_option("Ascend910B2")
    expect(view.diagram).to_contain_text("Cube core × 24")


def test_a_ceiling_changes_the_verdict_and_reaches_python(lab):
    panel = lab.run_cell("panel = nl.RooflinePanel(nl.sample('synthetic_ascend')); panel")
    group = panel.get_by_label("Kernel group")
    expect(group).to_contain_text("Its roof is compute")
    lowest_tick = panel.locator(".ytick").first
    fitted = lowest_tick.text_content()
    panel.get_by_role("button", name="Fit all").click()
    expect(lowest_tick).not_to_have_text(fitted)
    assert float(lowest_tick.text_content()) < float(fitted)
    panel.get_by_label("GM ceiling").fill("600")
    panel.get_by_label("GM ceiling").press("Enter")
    expect(panel.locator(".annotation", has_text="GM 600 GB/s")).to_be_visible()
    lab.expect_python("panel.ceilings", {"gm_gb_per_s": 600})
    share = lab.python("nl.roofline(panel.profile, ceilings=panel.ceilings)['roof_share'][0]")
    expect(group).to_contain_text(f"Its roof is memory (GM), and it reaches {share:.0%}")


def test_a_saved_page_sums_pipes_as_the_kernel_does(open_saved, synthetic, tmp_path):
    inspector = nl.PlatformInspector(synthetic)
    match = inspector.matches.with_row_index().filter(pl.col("kernels") > 2).row(0, named=True)
    start_ns, end_ns = (synthetic.kernels["start_ns"][row] + 500 for row in (30, 60))
    inspector._selected = {"kind": "match", "index": match["index"]}
    page = open_saved(inspector.save(tmp_path / "page.html", max_mb=2.5))
    view = Inspector(page)

    def expect_as_kernel(**request):
        total = inspector._source.answers()["metrics"](**request)
        loads = next(each for each in total["measures"] if each["name"] == "aiv_mte2")
        expect(view.root.get_by_label("Pipes")).to_contain_text(f"{total['kernels']} kernels")
        wire = view.diagram.locator("[data-path='GM UB']")
        expect(wire).to_contain_text(f"MTE2 {loads['part'] / loads['whole']:.0%}")

    expect_as_kernel(slices=match["slices"])
    span = json.dumps({"kind": "range", "startNs": start_ns, "endNs": end_ns})
    page.goto(f"{page.url.partition('#')[0]}#v=1&selected={span}")
    expect_as_kernel(start_ns=start_ns, end_ns=end_ns)
    view.picker.select_option("Kirin9030")
    expect(view.diagram).to_contain_text("(lite)")


def test_the_roofline_marks_every_selected_group_and_names_no_other(open_saved, tmp_path):
    adds = (shaped("Add", f"{size};{size}", f"{size}") for size in range(1000, 1130))
    profile = load_kernels(kernel("Gather"), *adds)
    panel = nl.RooflinePanel(profile)
    panel.zoom_to(profile.kernels[1:121])
    page = open_saved(panel.save(tmp_path / "page.html"))
    group = page.get_by_label("Kernel group")
    expect(group).to_contain_text("longest of the 120 groups")
    expect(page.locator(".point[style*='stroke-width: 2.5']")).to_have_count(120)
    page.evaluate("""location.hash = 'v=1&selected={"kind":"slice","id":0}'""")
    expect(group).to_contain_text("Not on the chart: Gather")
    expect(page.locator("[data-npulens=limit]")).to_have_count(0)


def test_a_comparison_of_two_files_is_saved(open_saved, tmp_path):
    (tmp_path / "mine.ini").write_text(re.sub(r"l2_size=\d+", "l2_size=", TOY_CHIP.read_text()))
    inspector = nl.PlatformInspector(TOY_CHIP, against=tmp_path / "mine.ini")
    page = open_saved(inspector.save(tmp_path / "page.html"))
    expect(page.get_by_label("Chip to compare")).to_have_value("mine.ini")
    expect(page.locator(".npl-row", has_text="L2 cache")).to_contain_text("unknown")
    expect(page.locator("[data-differs=true]")).to_have_count(0)
