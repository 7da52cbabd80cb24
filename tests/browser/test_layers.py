"""The lane of layers and the Layers panel, live and in a saved page."""

from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage, explore
from tests.layers.tables import DENSE, served, table, table_text

MATMUL = "MatMulV2:56:1000,1000;1000,1000:1000,1000"
USUAL = DENSE.replace("SwiGlu MatMulV2", f"SwiGlu {MATMUL}")
STEP = served(USUAL, USUAL.replace("SwiGlu", "SwiGlu:98"), USUAL)


def hook(view, name):
    return view.root.locator(f"[data-npulens={name}]")


def test_layers_lead_to_their_kernels_in_the_timeline(lab):
    (lab.home / "kernel_details.csv").write_text(table_text(STEP))
    view = explore(lab, "'kernel_details.csv'")
    view.tab("Layers")
    expect(hook(view, "layer-parts")).to_contain_text("3 layers: 616 µs (89%)")
    expect(hook(view, "utilisation")).to_contain_text("the chip is not known")
    lab.python(run="explorer.chip = 'Ascend910B3'")
    share = lab.python("nl.utilisation(explorer.profile, chip='910B3')['utilisation'].item()")
    expect(hook(view, "utilisation")).to_contain_text(f"{share:.1%} of the step")

    start_ns, dur_ns = nl.layers(table(STEP)).select("start_ns", "dur_ns").row(2)
    window = view.after(hook(view, "layer-lane").get_by_text("Layer 2 forward").click)
    assert start_ns - dur_ns < window[0] < start_ns < start_ns + dur_ns < window[1]

    slow = hook(view, "differing-layers").get_by_role("button", name="more time in SwiGlu")
    expect(slow).to_contain_text("+50%")
    view.after(slow.click)
    lab.expect_python("explorer.selection['dur_ns'].sum()", 264_000)
    for place, name in [("typical", "SplitV"), ("outside", "ArgMaxV2")]:
        view.after(hook(view, f"{place}-layers").get_by_role("button", name=name).click)
        lab.expect_python("explorer.selection['name'].to_list()", [name])


def test_a_linked_panel_reads_back_the_picked_kind(lab):
    output = lab.run_cell(
        "from ipywidgets import VBox; profile = nl.sample('synthetic_decode'); "
        "timeline, panel = nl.Timeline(profile), nl.LayersPanel(profile); "
        "nl.link(timeline, panel); VBox([timeline, panel])"
    )
    parts = output.locator("[data-npulens=layer-parts]")
    expect(parts).to_contain_text("in the mean decode step")
    output.get_by_role("button", name="Prefill").click()
    expect(parts).to_contain_text("in the prefill step")
    prefill_ns = "nl.layers(profile).filter(step=0)['mlp_ns'].sum()"
    lab.expect_python(f"panel.parts.filter(part='mlp')['dur_ns'].item() == {prefill_ns}", True)
    output.get_by_role("button", name="Typical: layer").click()
    lab.expect_python("timeline.selection.height == panel.typical.height", True)


def test_a_saved_page_has_the_layers_of_each_step(open_saved, tmp_path):
    profile = table(STEP, served(USUAL, USUAL))
    view = ExplorerPage(open_saved(nl.explore(profile).save(tmp_path / "a.html")))
    expect(hook(view, "layer-lane").locator("text")).to_have_count(5)
    view.tab("Layers")
    expect(hook(view, "layer-parts")).to_contain_text("in the mean step")
    view.root.get_by_label("Step or other scope").select_option("Step 1")
    expect(hook(view, "layer-parts")).to_contain_text("2 layers: 352 µs")
    expect(hook(view, "differing-layers")).to_contain_text("All layers make the same calls")
