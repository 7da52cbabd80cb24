import re

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import npulens as nl
from npulens.views.graph import pieces as graph_pieces
from tests.graphs.files import load_graph_text

LINKED = """import ipywidgets
profile = nl.sample("synthetic_graph")
view, timeline = nl.GraphView(nl.sample_graph(), profile=profile), nl.Timeline(profile)
nl.link(view, timeline)
ipywidgets.VBox([view, timeline])"""


class GraphPage:
    def __init__(self, container):
        self.root = container.locator(".npl-graph")
        self.details = self.root.locator(".npl-graph-details")
        self.selected = self.root.locator(".npl-graph-box[data-selected]")
        self.root.locator("[data-npulens=graph][data-drawn]").wait_for()

    def box(self, name):
        return self.root.locator(f'.npl-graph-box[data-name="{name}"]')

    def press(self, label):
        self.root.get_by_role("button", name=label, exact=True).click()

    def find(self, text):
        self.root.get_by_label("Find a node").fill(text)
        self.root.get_by_label("Find a node").press("Enter")


@pytest.fixture
def graph(lab):
    return GraphPage(lab.run_cell(LINKED))


def test_a_click_shows_details_and_zooms_the_timeline_which_selects_in_return(lab, graph):
    graph.box("history/hash").click()
    expect(graph.details).to_contain_text("[4096, 3] STRING")
    lab.expect_python("view.selection['name'].to_list()", ["history/hash"])
    lab.expect_python("timeline.selection['name'].to_list()", ["history/hash"] * 3)
    start_ns, dur_ns = lab.python("timeline.selection.select('start_ns', 'dur_ns').row(0)")
    lab.expect_python("timeline.window", (start_ns - dur_ns, start_ns + 2 * dur_ns))

    last = "profile.kernels['slice'][-1]"
    lab.python(run=f"timeline._selected = {{'kind': 'slice', 'id': {last}}}")
    expect(graph.selected).to_have_attribute("data-name", "head/margin")
    expect(graph.selected).to_be_in_viewport()


def test_folding_search_and_panning(graph):
    graph.press("Fold all")
    expect(graph.box("tower")).to_contain_text("4 nodes")
    graph.box("user").click()
    expect(graph.box("user/hash")).to_be_visible()
    graph.find("output/kernel")
    expect(graph.selected).to_have_attribute("data-name", "tower/output/kernel")

    before = graph.selected.bounding_box()
    corner = graph.root.locator("[data-npulens=graph]").bounding_box()
    mouse = graph.root.page.mouse
    mouse.move(corner["x"] + 5, corner["y"] + 5)
    mouse.down()
    mouse.move(corner["x"] + 45, corner["y"] + 5)
    mouse.up()
    assert graph.selected.bounding_box()["x"] == pytest.approx(before["x"] + 40, abs=1)
    graph.press("Zoom in")
    assert graph.selected.bounding_box()["width"] > before["width"] * 1.3


def test_a_saved_page_lays_out_and_shows_both_sides_of_a_pass(open_saved, tmp_path):
    view = nl.GraphView(nl.sample_graph(), profile=nl.sample("synthetic_graph"))
    graph = GraphPage(open_saved(view.save(tmp_path / "graph.html")))
    graph.box("user/ids").click()
    expect(graph.details).to_contain_text("INT64")
    graph.root.get_by_label("Pass").select_option(label="AICPU TF clustering")
    expect(graph.root.locator(".npl-graph-frame[data-kind=cluster]")).to_have_count(2)
    graph.press("After")
    expect(graph.selected).to_contain_text("FunctionOp")
    expect(graph.details).to_contain_text("AsString › StringToHashBucketFast › LookupTableFind")
    graph.root.get_by_label("Pass").select_option(label="Split/concat elimination")
    expect(graph.details).to_contain_text("Not removable, because axis 1 is not outermost")
    expect(graph.root.get_by_role("button", name="After")).to_be_disabled()

    graph.root.page.set_viewport_size({"width": 740, "height": 900})
    graph.find("hash")
    toolbar = graph.root.locator(".npl-graph-toolbar")
    assert toolbar.evaluate(
        "bar => [bar.offsetHeight < 48, bar.scrollWidth <= bar.clientWidth]"
    ) == [True, True]


def test_a_large_graph_opens_folded_and_names_stay_text(open_saved, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_pieces, "PIECE_BYTES", 50_000)
    builder = nl.GraphBuilder()
    last = builder.add("<img src=x>", "Data")
    for index in range(2000):
        last = builder.add(f"n{index}", "Relu", last)
    graph = GraphPage(
        open_saved(nl.GraphView(builder.build(), passes=[]).save(tmp_path / "large.html"))
    )
    expect(graph.root.locator(".npl-graph-box")).to_have_count(2)
    graph.find("<img")
    expect(graph.selected).to_contain_text("<img src=x>")
    graph.find("n1999")
    expect(graph.details).to_contain_text("n1998")


def test_a_node_shows_its_weights_and_constants_and_opens_a_long_value(open_saved, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        net (float[2, 300] image) => (float[2, 300] out) {
            [scale] half = Constant <value = float {0.1}> ()
            [add_again] sum = Add (image, bias)
            [add] out = Add (sum, half)
        }""")
    bias = np.arange(300, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(bias, "bias"))
    view = nl.GraphView(load_graph_text(model.SerializeToString()))
    graph = GraphPage(open_saved(view.save(tmp_path / "net.html")))
    graph.find("add")
    expect(graph.selected).to_have_attribute("data-name", "add")
    expect(graph.details).to_contain_text("= 0.1 ")
    graph.find("bias")
    expect(graph.details).to_contain_text(re.compile(r"image graph input\s+\[2, 300\] FLOAT"))
    expect(graph.details).to_contain_text(re.compile(r"bias weight\s+\[300\] FLOAT"))
    expect(graph.details).not_to_contain_text("299.0")
    graph.press("Show 300 values")
    expect(graph.details).to_contain_text("298.0, 299.0]")


def test_a_fused_node_is_found_by_an_original_name_and_no_name_is_cut(open_saved, tmp_path):
    name = "encoder/layer_11/attention/self/" * 3 + "fused"
    builder = nl.GraphBuilder()
    builder.add(name, "Conv2D", attrs={"_datadump_original_op_names": ("conv", "relu")})
    graph = GraphPage(open_saved(nl.GraphView(builder.build()).save(tmp_path / "fused.html")))
    graph.find("relu")
    row = graph.root.locator(".npl-row")
    expect(row).to_contain_text(f"{name} (has relu)")
    assert row.evaluate("row => [row, ...row.children].every(e => e.scrollWidth <= e.clientWidth)")
