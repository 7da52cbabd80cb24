import json
import re

from playwright.sync_api import expect
from typer.testing import CliRunner

from npulens.cli import app
from tests.browser.explorer import ExplorerPage, span_of
from tests.traces import ops, span

EAGER, FUSED = "pow mean add rsqrt mul exp", "fused_norm exp"
# Steps last 200 µs before and 100 µs after, and the middle one is the typical one.
STARTS_NS = 200_000, 100_000


def write_runs(folder):
    for name, names, step_us in (("eager", EAGER, 200), ("fused", FUSED, 100)):
        events = []
        for step in range(3):
            events.append(span(f"ProfilerStep#{step}", step * step_us, step_us))
            events += ops(names, start=step * step_us + 10)
        (folder / f"{name}.json").write_text(json.dumps(events))


class ComparisonPage:
    def __init__(self, scope):
        self.root = scope.locator("[data-npulens=comparison]")

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()

    def row(self, text):
        return self.root.locator("button.npl-row", has_text=text)

    def timelines(self):
        return [ExplorerPage(self.root, f"[data-run={side}]") for side in ("before", "after")]

    def expect_offset(self, offset_ns):
        before, after = self.timelines()
        for edge, time_ns in zip(("start", "end"), before.painted(), strict=True):
            expect(after.timeline).to_have_attribute(f"data-{edge}-ns", str(time_ns - offset_ns))


def test_changes_lead_to_timelines_that_move_together(lab):
    write_runs(lab.home)
    view = ComparisonPage(lab.run_cell("both = nl.compare('eager.json', 'fused.json'); both"))
    expect(view.root.locator("[data-part=step]")).to_contain_text("\N{MINUS SIGN}50.0%")
    saving = view.root.locator("[data-npulens=fusion-saving]")
    expect(saving).to_contain_text(re.compile(r"predicted ~\d.*measured 100 µs", re.DOTALL))
    expect(view.row("aten::exp")).to_contain_text("noise")
    view.root.get_by_role("button", name="Without noise").click()
    expect(view.row("aten::exp")).to_have_count(0)

    view.row("aten::pow").click()
    before, after = view.timelines()
    expect(before.root.locator(".npl-hits")).to_contain_text("3")
    lab.page.keyboard.press("/")
    expect(before.root.get_by_label("Search slices")).to_be_focused()
    view.expect_offset(STARTS_NS[0] - STARTS_NS[1])
    before.after(lambda: after.drag(after.point_at("ProfilerStep#1"), 80))
    view.expect_offset(STARTS_NS[0] - STARTS_NS[1])

    after.root.get_by_label("Aligned on").select_option(index=0)
    view.expect_offset(STARTS_NS[0])
    lab.expect_python("both.aligned_steps", (1, 0))

    view.tab("Findings (1 gone)")
    start, end = span_of(view.row("npu_rms_norm"))
    window = before.after(view.row("npu_rms_norm").click)
    assert window[0] < start < end < window[1] < end + 20_000
    lab.expect_python("both.selection['run', 'name'].row(0)", ("before", "aten::pow"))
    view.expect_offset(0)


def test_the_command_saves_a_page_whose_every_tab_works(tmp_path, open_saved):
    write_runs(tmp_path)
    paths = [str(tmp_path / name) for name in ("eager.json", "fused.json")]
    result = CliRunner().invoke(app, ["compare", *paths, "-o", str(tmp_path / "both.html")])
    assert result.exit_code == 0, result.output
    view = ComparisonPage(open_saved(tmp_path / "both.html"))
    view.root.get_by_role("button", name="Total").click()
    view.row("aten::fused_norm").click()
    before, after = view.timelines()
    expect(after.root.locator(".npl-hits")).to_contain_text("3")
    after.after(before.button("Zoom in").click)
    view.expect_offset(STARTS_NS[0] - STARTS_NS[1])

    view.tab("Flame graph")
    view.root.locator(".npl-flame-area text", has_text="Profiler").hover(force=True)
    expect(view.root.locator(".npl-flame .npl-tip")).to_contain_text("200 µs → 100 µs")
    expect(view.root.get_by_role("alert")).to_have_count(0)
