from playwright.sync_api import expect

import npulens as nl


def test_axes_and_shape_can_be_changed_and_read_back(lab):
    output = lab.run_cell("view = nl.ReduceExplainer([4096, 3], 1, 'fp16'); view")
    verdict = output.get_by_role("status")
    expect(verdict).to_have_text("AR 4,096 × 16, 81.25% padding")
    expect(output.locator(".npl-reduce-row").first.locator("i[data-padding]")).to_have_count(13)
    output.get_by_label("Axis 0").click()
    expect(verdict).to_have_text("AR 1 × 12,288, 0% padding")
    lab.expect_python("view.block.axes", (0, 1))

    output.get_by_label("Shape").fill("2, 2, 2, 151936, 2, 2, 2, 2")
    output.get_by_label("Shape").press("Enter")
    expect(output.get_by_label("Axis 3").locator(".npl-reduce-size")).to_have_text("151,936")

    output.get_by_label("Shape").fill("8, 0")
    output.get_by_label("Shape").press("Enter")
    expect(output.get_by_role("alert")).to_contain_text("must be positive")


def test_a_saved_page_answers_for_any_axes_and_dtype(open_saved, tmp_path):
    view = nl.ReduceExplainer([8, 4, 6], [], "fp16", chip="910B3")
    page = open_saved(view.save(tmp_path / "reduce.html"))
    expect(page.get_by_text("only a copy")).to_be_visible()
    page.get_by_label("Axis 1").click()
    page.get_by_label("Dtype").select_option("FLOAT")
    expect(page.get_by_role("status")).to_have_text("RA 4 × 64, 25% padding")
    expect(page.get_by_text("It fits the")).to_be_visible()
