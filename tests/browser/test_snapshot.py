from playwright.sync_api import expect

from tests.browser.explorer import explore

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
