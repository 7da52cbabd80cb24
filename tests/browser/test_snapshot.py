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


def test_one_picture_stands_in_for_a_view_whose_kernel_is_gone(lab):
    view = explore(lab, "nl.sample('llama_cpu')")
    pictures = lab.page.locator(".jp-Cell-outputArea img:visible")
    expect(pictures).to_have_count(0)
    for is_trusted in (False, True):
        lab.page.evaluate(REOPEN, is_trusted)
        expect(view.root).to_have_count(0)
        expect(pictures).to_have_count(1)
        expect(pictures).to_have_js_property("naturalWidth", 900)
        expect(lab.page.locator(".jp-Cell-outputArea td:visible").first).to_be_visible()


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
