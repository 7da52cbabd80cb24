from playwright.sync_api import expect

from npulens import cli
from tests.browser.explorer import ExplorerPage
from tests.jobs import write_late_job


def test_from_the_heat_map_to_the_stacked_ranks(lab):
    write_late_job(lab.home / "job")
    root = lab.run_cell("cluster = nl.explore('job'); cluster").locator("[data-npulens=cluster]")
    expect(root.locator(".npl-late-rank")).to_contain_text("Rank 1 is late")

    root.get_by_role("button", name="Show in timeline").click()
    stack = ExplorerPage(root)
    lab.expect_python("cluster.stacked, cluster.window", ([0, 1], stack.painted()))
    start_ns, end_ns = stack.painted()
    assert start_ns < 100_000 < 450_000 < end_ns < 1_000_000
    stack.click_mark("ncclKernel_AllReduce_RING")
    lab.expect_python("cluster.selection['rank', 'dur_ns'].rows()", [(0, 350_000)])

    heat_map = root.locator("[data-npulens=heat-map]")
    heat_map.hover(position={"x": 20, "y": 5})
    expect(root.locator("> .npl-tip")).to_contain_text("Late in all steps")
    heat_map.click(position={"x": heat_map.bounding_box()["width"] - 20, "y": 30})
    lab.expect_python("cluster.stacked, cluster.selection.height", ([0, 1, 2], 0))
    expect(stack.timeline).to_contain_text("Rank 2")
    assert ExplorerPage(root).painted() == (start_ns, end_ns)

    root.get_by_label("Clocks").select_option("Use recorded clocks")
    expect(root.locator(".npl-late-rank")).to_contain_text("Rank 2 is late")
    root.get_by_role("button", name="Align on this").click()
    expect(root.locator(".npl-clocks")).to_contain_text("on the end of ncclKernel_AllReduce")
    lab.expect_python("cluster.align_on", 0)


def test_the_report_of_a_job_works_offline(open_saved, tmp_path):
    cli.report(write_late_job(tmp_path / "job"), tmp_path / "job.html", redact=True)
    root = open_saved(tmp_path / "job.html").locator("[data-npulens=cluster]")
    arrivals = root.locator(".npl-arrivals .npl-rows")
    expect(arrivals).to_contain_text("device idle, host in read_file")
    root.locator(".npl-collectives button.npl-row").nth(1).click()
    expect(arrivals).not_to_contain_text("read_file")

    stack = ExplorerPage(root)
    expect(stack.timeline).to_contain_text("Rank 1")
    start_ns, end_ns = stack.after(root.get_by_role("button", name="Show in timeline").click)
    assert 450_000 < start_ns < 500_000 < 520_000 < end_ns
    stack.click_mark("ncclKernel_AllReduce_RING")
    expect(stack.details).to_contain_text("Process Group Name")
