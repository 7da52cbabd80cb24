import json

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from npulens.sharing.exporter import export
from tests.browser.explorer import ExplorerPage
from tests.sharing.pages import all_bytes, manifest_of, parts_of
from tests.traces import ops

CELLS = [
    "import ipywidgets, npulens as nl, plotly.graph_objects as go, polars as pl\n"
    "profile = nl.load('trace.json')  # from /home/alice/runs\n"
    "nl.explore(profile)",
    "print('<b>alice</b>')\nprofile.slices",
    "profile.slices.head(1).with_columns(advice=pl.lit('Fuse them into one op. ' * 9))",
    "go.Figure(go.Heatmap(z=[[1, 2], [3, 4]]))",
    "second = nl.explore(profile)\nsecond.window = (1000, 9000)\n"
    "third = nl.explore(profile)\nthird.window = second.window\n"
    "link = ipywidgets.jslink((second, 'window'), (third, 'window'))\n"
    "ipywidgets.VBox([ipywidgets.IntSlider(), second, third])",
]


def test_every_output_works_offline_and_is_embedded_once(open_saved, tmp_path, capfd):
    (tmp_path / "trace.json").write_text(json.dumps(ops("pow mean add rsqrt mul neg " * 3)))
    cells = [new_markdown_cell("# Why step 3 is slow"), *map(new_code_cell, CELLS)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "study.ipynb")
    options = {"redact": True, "max_mb": 25, "kernel": None, "code": True}
    path = export(tmp_path / "study.ipynb", tmp_path / "study.html", **options)
    assert "without encryption" not in capfd.readouterr().err
    first, _, second, _ = manifest_of(path)
    assert first["parts"] | {"traits": None} == second["parts"] | {"traits": None}
    assert parts_of(path)["npulens-code"].count(b"* plotly.js ") == 1
    assert b"alice" not in all_bytes(path)

    page = open_saved(path)
    expect(page.get_by_role("heading", name="Why step 3 is slow")).to_be_visible()
    expect(page.locator(".output_stdout")).to_have_text("<b>[name]</b>")
    expect(page.locator(".output_html table").first).to_contain_text("start_ns")
    expect(page.locator(".npl-figure .heatmaplayer image")).to_be_attached()
    expect(page.get_by_text("IntSlider needs a running kernel")).to_be_visible()
    ExplorerPage(page.locator("[data-saved-view='0']")).assert_click_zooms()
    second, third = (ExplorerPage(page.locator(f"[data-saved-view='{n}']")) for n in (2, 3))
    assert second.painted() == (1000, 9000)
    assert third.assert_click_zooms() == second.painted(other_than=(1000, 9000))

    page.wait_for_url("**3.window=*")
    linked = open_saved(path, "#v=1&3.window=[2000,8000]")
    target = ExplorerPage(linked.locator("[data-saved-view='2']"))
    linked.wait_for_function(
        "view => Math.abs(view.getBoundingClientRect().top) < 2", arg=target.root.element_handle()
    )
    advice = linked.locator("td", has_text="Fuse them")
    assert advice.bounding_box()["width"] > 400, "not one word a line"
