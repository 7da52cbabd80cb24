import base64
import re
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

import npulens as nl
from npulens.model.notes import format_duration
from npulens.views.core.snapshot import Picture, Snapshot
from tests.traces import load_events, span


def html_of(view):
    return view._repr_mimebundle_()[0]["text/html"]


def labels_of(html):
    svg = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]+)', html)[1]))
    return [text.text for text in svg.findall("{*}text")]


def test_a_snapshot_shows_the_window_and_the_top_matches(synthetic):
    explorer = nl.explore(synthetic)
    match = explorer.matches.row(0, named=True)
    explorer.window = (match["start_ns"], match["start_ns"] + match["dur_ns"])
    html = html_of(explorer)
    assert match["api"].removeprefix("torch_npu.") in labels_of(html)
    page = BeautifulSoup(html, "html.parser")
    assert "modelled, not measured" in page.text
    assert page.find("td") is not None


@pytest.mark.parametrize("view", [nl.explore, nl.MatchPanel])
def test_a_snapshot_without_matches_lists_the_other_findings(view):
    profile = load_events([span("Optimizer.step#SGD.step", 0, 9)])
    cell = BeautifulSoup(html_of(view(profile)), "html.parser").find("td")
    assert cell.text == "Use torch_npu.optim.NpuFusedSGD"


def test_markup_in_names_stays_text():
    name = "</text><script>%{x}&\x07</script>"
    assert name.replace("\x07", " ") in labels_of(
        html_of(nl.explore(load_events([span(name, 0, 9)])))
    )
    page = BeautifulSoup(Snapshot(rows=[{name: name}], notes=[name]).html(name), "html.parser")
    assert page.find("script") is None


def test_an_overfull_picture_is_cut_and_says_so():
    picture = Picture(100)
    for index in range(20_000):
        picture.dot(index, 0, 1, "red")
    html = Snapshot(picture, [{"a": "b" * 9000}] * 9000).html("big")
    assert len(html) < 100_000
    assert labels_of(html) == ["Too large to draw in full"]


@pytest.mark.parametrize(
    ("ns", "text"), [(None, "–"), (0, "0 ns"), (1234, "1.23 µs"), (7_200e9, "7200 s")]
)
def test_durations(ns, text):
    assert format_duration(ns) == text


@pytest.mark.parametrize(
    ("panel", "text"),
    [
        ("MatchPanel", "torch_npu.npu_rms_norm"),
        ("OperatorTable", "aten::mm"),
        ("FlameGraph", "aten::linear"),
    ],
)
def test_a_panel_shows_its_own_result(llama, panel, text):
    html = html_of(getattr(nl, panel)(llama))
    assert text in labels_of(html)
    assert f"{text}</td>" in html


@pytest.mark.parametrize(
    ("view", "labels"),
    [
        (lambda: nl.chip("910B3"), {"UB", "192 KiB", "L0C", "128 KiB"}),
        (lambda: nl.ReduceExplainer([4096, 3], 1, "fp16"), {"4096", "reduced", "81.2% padding"}),
        (lambda: nl.ReduceExplainer([8, 4, 16], [1, 2], "fp16"), {"64", "0.0% padding"}),
        (lambda: nl.ReduceExplainer([8, "s0"], 1, "fp16"), {"s0"}),
    ],
)
def test_a_view_without_a_profile_has_a_picture(view, labels):
    assert labels <= set(labels_of(html_of(view())))


def test_a_chips_picture_has_the_pipe_times_of_the_selection(synthetic):
    inspector = nl.PlatformInspector(synthetic)
    kernel = synthetic.kernels.top_k(1, by="aic_mac_ns")
    inspector.zoom_to(kernel)
    share = kernel["aic_mac_ns"].item() / kernel["aicore_ns"].item()
    assert f"{share:.0%} busy" in labels_of(html_of(inspector))
