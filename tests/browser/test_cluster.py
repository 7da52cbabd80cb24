import pytest
from playwright.sync_api import expect

import npulens as nl
from npulens import cli
from npulens.ranks.synthetic_pipeline import write_pipeline_job
from tests.browser.explorer import ExplorerPage
from tests.jobs import load_here, write_late_job


def test_from_the_heat_map_to_the_stacked_ranks(lab):
    write_late_job(lab.home / "job")
    root = lab.run_cell("cluster = nl.explore('job'); cluster").locator("[data-npulens=cluster]")
    expect(root.locator(".npl-late-rank")).to_contain_text("Rank 1 is late")

    root.get_by_role("button", name="Show in timeline").click()
    stack = ExplorerPage(root)
    lab.expect_python("cluster.stacked, cluster.window", ([0, 1], stack.painted()))
    marked = "cluster.selection['rank', 'dur_ns'].rows()"
    lab.expect_python(marked, [(0, 350_000), (1, 50_000)])
    start_ns, end_ns = stack.painted()
    assert start_ns < 100_000 < 450_000 < end_ns < 1_000_000
    stack.click_mark("ncclKernel_AllReduce_RING")
    lab.expect_python(marked, [(0, 350_000)])

    heat_map = root.locator("[data-npulens=heat-map]")
    heat_map.hover(position={"x": 20, "y": 5})
    expect(root.locator("> .npl-tip")).to_contain_text("Late in all steps")
    heat_map.click(position={"x": heat_map.bounding_box()["width"] - 20, "y": 30})
    lab.expect_python("cluster.stacked, cluster.selection.height", ([0, 1, 2], 0))
    expect(stack.timeline).to_contain_text("Rank 2")
    assert ExplorerPage(root).painted() == (start_ns, end_ns)

    # The rank that came last is there already, and the one that waited joins it.
    lab.python(run="cluster.stacked = [1]")
    expect(root.get_by_label("Unstack rank 0")).to_have_count(0)
    root.get_by_role("button", name="Show in timeline").click()
    lab.expect_python(marked, [(0, 350_000), (1, 50_000)])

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


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    write_pipeline_job(folder, stages=2, replicas=2)
    return load_here(folder)


def test_a_saved_pipeline_shows_its_stages_links_and_groups(open_saved, pipeline, tmp_path):
    root = open_saved(nl.explore(pipeline).save(tmp_path / "job.html")).locator(".npulens")
    expect(root.locator("[data-npulens=job-verdict]")).to_contain_text("Stage 1 sets the pace")
    root.get_by_role("button", name="Stage 1 has more work").click()
    expect(root.locator("[data-npulens=job-finding]")).to_contain_text("give it fewer layers")

    chart = root.locator("[data-npulens=pipeline]")
    expect(chart).to_contain_text("collective")
    box = chart.locator("text", has_text="collective").first.bounding_box()
    root.page.mouse.click(box["x"] + 2, box["y"] + 5)
    expect(root.locator(".npl-arrivals")).to_contain_text("hcom_allReduce")

    root.get_by_label("Group", exact=True).select_option("pp")
    expect(chart).not_to_contain_text("collective")
    expect(root.locator(".npl-collectives")).not_to_contain_text("allReduce")
    root.get_by_role("button", name="Links", exact=True).click()
    cells = root.locator("[data-npulens=link-matrix] button")
    expect(cells).to_have_count(4)
    root.get_by_label("Members").select_option("ranks 1, 3")
    expect(cells).to_have_count(2)

    root.page.wait_for_url("**group_id=*")
    root.page.reload()
    expect(cells).to_have_count(2)
    expect(root.locator(".npl-link-list")).to_contain_text("1 → 3")


def test_a_saved_comparison_of_jobs(open_saved, pipeline, tmp_path):
    page = open_saved(nl.compare(pipeline, pipeline).save(tmp_path / "both.html"))
    expect(page.locator("[data-npulens=job-verdict]")).to_contain_text("No clear change")
    expect(page.locator(".npl-row", has_text="Stage 1: computing")).to_contain_text("139 ms")
