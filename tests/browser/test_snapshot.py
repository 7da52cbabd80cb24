import pytest
from playwright.sync_api import expect

from tests.browser.explorer import explore
from tests.browser.lab import jupyter_lab

# As a notebook holds them when it is reopened: the widget's model is gone.
REOPEN = """(trusted) => {
    const { outputs } = jupyterapp.shell.currentWidget.content.activeCell.model;
    const saved = outputs.toJSON();
    saved[0].data["application/vnd.jupyter.widget-view+json"].model_id = "gone";
    outputs.clear();
    outputs.trusted = trusted;
    outputs.fromJSON(saved);
}"""
CHIP, REDUCE = "nl.chip('910B3')", "nl.ReduceExplainer([4096, 3], 1, 'fp16')"
BOX = f"w.VBox([w.IntSlider(), w.Tab([nl.PlatformInspector({CHIP}), {REDUCE}])])"


@pytest.mark.parametrize(
    ("code", "count"), [("nl.explore(nl.sample('llama_cpu'))", 1), (CHIP, 1), (BOX, 2)]
)
def test_pictures_stand_in_for_views_whose_kernel_is_gone(lab, code, count):
    output = lab.run_cell(f"import ipywidgets as w; {code}")
    expect(output.locator(".npulens").first).to_be_visible()
    pictures = output.locator("img:visible")
    expect(pictures).to_have_count(0)
    for is_trusted in (False, True):
        lab.page.evaluate(REOPEN, is_trusted)
        expect(output.locator(".npulens")).to_have_count(0)
        expect(pictures).to_have_count(count)
        expect(pictures.last).to_have_js_property("naturalWidth", 900)
        expect(output.locator("td:visible").first).to_be_visible()
    expect(output).to_contain_text("Run the cell again", use_inner_text=True)
    assert "model not found" not in output.inner_text()


def test_a_box_without_views_is_left_alone(lab):
    output = lab.run_cell(f"import ipywidgets as w; {REDUCE}; w.VBox([w.IntSlider()])")
    expect(output.locator(".widget-slider")).to_be_visible()
    expect(output.locator(".jp-OutputArea-child")).to_have_count(1)


def test_after_a_restart_every_tab_and_then_a_reload_say_to_run_the_cell_again(browser, tmp_path):
    with jupyter_lab(browser, tmp_path) as lab:
        view = explore(lab, "nl.sample('synthetic_ascend')")
        lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        view.first_match.click()
        # The advice and the matches are in the browser already.
        for tab in view.root.locator(".npl-tabs").get_by_role("tab").all()[2:]:
            tab.click()
            panel = view.root.locator(".npl-tab:visible")
            expect(panel).to_contain_text("Run the cell again", use_inner_text=True)
        assert lab.errors == []

        lab.page.reload()
        output = lab.page.locator(".jp-Cell-outputArea").first
        expect(output).to_contain_text("Run the cell again", use_inner_text=True)
        expect(output.locator("img:visible")).to_have_count(1)
        assert "model not found" not in output.inner_text()
        explore(lab, "nl.sample('synthetic_ascend')").assert_click_zooms()
        expect(output.locator("img:visible")).to_have_count(0)
