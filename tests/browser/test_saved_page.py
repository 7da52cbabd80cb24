import json
import re

import pytest
from playwright.sync_api import expect

import npulens as nl
from npulens.model.step_selection import only_steps
from tests.browser.explorer import ExplorerPage, explore
from tests.corpus import CORPUS, QWEN, needs_corpus
from tests.sharing.pages import limit_leaving


@pytest.fixture(scope="module")
def one_step(synthetic):
    return only_steps(synthetic, 3)


@needs_corpus
def test_a_match_zooms_and_its_link_reopens_it(open_saved, tmp_path):
    path = nl.explore(QWEN).save(tmp_path / "qwen.html")
    assert path.stat().st_size <= 3_000_000
    view = ExplorerPage(open_saved(path))
    expect(view.page.get_by_role("note")).to_have_count(0)
    expect(view.button("Save")).to_have_count(0)
    window = view.assert_click_zooms()
    view.page.wait_for_url("**selected=*")
    linked = ExplorerPage(open_saved(path, "#" + view.page.url.split("#")[1]))
    assert linked.painted() == window
    linked.tab("Details")
    expect(linked.details).to_contain_text("Device time")


def test_a_page_opens_as_saved_and_a_bad_link_falls_back_to_that(open_saved, one_step, tmp_path):
    explorer = nl.explore(one_step)
    kernel = one_step.kernels.row(40, named=True)
    explorer.window = (kernel["start_ns"] - 5000, kernel["start_ns"] + 90_000)
    explorer._selected = {"kind": "slice", "id": kernel["slice"]}
    view = ExplorerPage(open_saved(explorer.save(tmp_path / "a.html"), '#v=1&window=["a",3]'))
    assert view.painted() == explorer.window
    expect(view.page.get_by_role("alert")).to_contain_text('"window" does not fit')
    view.tab("Details")
    expect(view.details).to_contain_text(kernel["name"])
    expect(view.details).to_contain_text("Launched by")
    assert view.after(lambda: view.page.evaluate("location.hash = 'v=1&window=[7,900]'")) == (
        7,
        900,
    )
    view.page.evaluate("location.hash = 'v=2&window=[1,50]'")
    expect(view.page.get_by_role("alert")).to_contain_text("version 2")


def test_a_thinned_page_says_so_and_keeps_its_findings(open_saved, one_step, tmp_path):
    path = nl.explore(one_step).save(tmp_path / "thin.html", max_mb=limit_leaving(500_000))
    view = ExplorerPage(open_saved(path))
    expect(view.page.get_by_role("note")).to_contain_text("thinned")
    view.assert_click_zooms()
    view.tab("Details")
    expect(view.details).to_contain_text("Kernels")


@needs_corpus
def test_markup_in_names_stays_text(open_saved, tmp_path):
    profile = nl.load(CORPUS / "awkward/markup_in_names.json")
    view = ExplorerPage(open_saved(nl.explore(profile).save(tmp_path / "markup.html")))
    view.tab("Details")
    for slice_id, name in profile.slices.select("id", "name").iter_rows():
        selected = json.dumps({"kind": "slice", "id": slice_id})
        view.page.evaluate("json => location.hash = `v=1&selected=${json}`", selected)
        expect(view.details.locator("h4").first).to_have_text(name)


def test_the_save_button_downloads_the_current_window(lab, open_saved, tmp_path):
    view = explore(lab, "nl.sample('synthetic_ascend')")
    window = view.after(view.first_match.click)
    with view.page.expect_download() as download:
        view.button("Save").click()
    assert download.value.suggested_filename == "synthetic_ascend_pt.html"
    download.value.save_as(tmp_path / "saved.html")
    assert ExplorerPage(open_saved(tmp_path / "saved.html")).painted() == window

    view.button("More download options").click()
    view.root.get_by_label("More words to remove").fill("rsqrt, kestrel")
    with view.page.expect_download() as download:
        view.root.get_by_role("button", name="Download without").click()
    assert download.value.suggested_filename == "npulens_explorer.html"
    menu = view.root.locator(".npl-save-menu")
    expect(menu).to_contain_text(re.compile(r"rsqrt.*Not found: kestrel"))
    assert menu.evaluate("menu => menu.scrollWidth <= menu.clientWidth")


def test_every_tab_is_answered_without_a_kernel(open_saved, one_step, tmp_path):
    view = ExplorerPage(open_saved(nl.explore(one_step).save(tmp_path / "a.html", redact=True)))
    view.after(view.first_match.click)
    for tab in view.root.locator(".npl-tabs").get_by_role("tab").all():
        tab.click()
        panel = view.root.locator(".npl-tab:visible")
        expect(panel).to_contain_text(re.compile(r"\d"))
        expect(panel.locator(".npl-empty:visible", has_text="…")).to_have_count(0)
        expect(view.page.get_by_role("alert")).to_have_count(0)
    for width in (720, 950, 1100, 1400):
        view.page.set_viewport_size({"width": width, "height": 1000})
        assert view.root.locator(".npl-header").bounding_box()["height"] < 40, "one row"
