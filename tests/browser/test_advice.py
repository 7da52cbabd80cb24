from playwright.sync_api import expect

from tests.browser.explorer import explore, span_of

SAMPLE = "nl.sample('synthetic_ascend')"


def test_a_match_explains_itself_and_hidden_ones_are_a_toggle_away(lab):
    view = explore(lab, SAMPLE)
    line = view.root.locator(".npl-match-source", has_text="tiny_llama.py:21")
    view.after(line.click)
    expect(view.root.locator(".npl-explanation")).to_contain_text("torch_npu.npu_rms_norm(x")
    expect(view.root.locator(".npl-match-position")).to_have_text("1 / 14")

    linear = view.groups.filter(has_text="npu_linear")
    expect(linear).to_have_count(0)
    hidden = lab.python("nl.matches(explorer.profile, include_hidden=True)['hidden'].count()")
    view.button(f"Show {hidden} hidden").click()
    expect(linear).to_contain_text("no gain")


def test_findings_zoom_and_step_and_the_header_follows_the_step(lab):
    view = explore(lab, SAMPLE)
    strip = view.root.locator("[data-npulens=breakdown]")
    share = lab.python("(b := nl.breakdown(explorer.profile))['free_ns'].sum() / b['dur_ns'].sum()")
    expect(strip).to_contain_text(f"free {share:.1%}")

    view.tab("Advice")
    finding = view.root.locator(".npl-advice [data-npulens=match]", has_text="NpuFusedAdamW")
    start, end = span_of(finding)
    window = view.after(finding.click)
    assert window[0] < start < end < window[1]
    lab.expect_python("explorer.selection['name'].to_list()", ["Optimizer.step#AdamW.step"])
    expect(strip).to_contain_text("Step 3")
    view.after(view.button("Next occurrence").click)
    expect(strip).to_contain_text("Step 4")
