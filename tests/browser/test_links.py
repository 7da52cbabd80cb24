"""Links into saved pages, as people edit, cut and forward them."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage
from tests.every_view import make_view
from tests.jobs import load_here, nccl
from tests.sharing.pages import manifest_of
from tests.traces import load_events, ops, span

# None of these is a value of any field.
NEVER_VALID = [
    True,
    [[9], 1],
    {"kind": "slices", "ids": [-1], "text": 3, "step": 99, "side": "x", "nodes": None},
    {"kind": "range", "startNs": 9, "endNs": 1},
    {"kind": "group", "codes": None, "collapsed": 3, "shape": 1},
]
# Some field takes each of these, and no other may stall or fail on it.
SELDOM_VALID = [None, "x", -1, 1e9, [], [9, 1], [5, 5], [0, 1e300], [9e15, 9e15 + 1], {}, {"a": -1}]
SELDOM_VALID += [{"kind": "match", "index": 10**6}, {"kind": "slice", "id": 10**6}]

FOLLOW = """async (links) => {
    const accepted = [];
    for (const link of links) {
        const followed = new Promise((done) => (onhashchange = done));
        location.hash = link;
        await followed;
        await new Promise((done) => setTimeout(done));
        if (!document.querySelector("body > [role=alert]")) accepted.push(decodeURIComponent(link));
    }
    return accepted;
}"""


def link(**fields):
    return "#" + urlencode({"v": 1} | {name: json.dumps(value) for name, value in fields.items()})


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for rank in range(2):
        events = [span("ProfilerStep#1", 0, 900), *ops("gelu mm", start=10), nccl(300 + rank, 500)]
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        (folder / f"{rank}.json").write_text(json.dumps(trace))
    ranks = load_here(folder)
    return {"profile": ranks[0], "ranks": ranks, "graph": nl.sample_graph()}


@pytest.mark.parametrize(
    "name", ["Explorer", "Comparison", "ClusterView", "GraphView", "ReduceExplainer"]
)
def test_every_field_refuses_a_wrong_value(name, subjects, open_saved, tmp_path):
    view = make_view(name, **subjects)
    if name == "ClusterView":
        view.stacked = [0, 1]
    if name == "Comparison":
        view._tab = "timelines"
    path = view.save(tmp_path / "page.html")
    page = open_saved(path)
    has_timeline = name not in ("GraphView", "ReduceExplainer")
    page.locator("[data-start-ns]" if has_timeline else ".npulens svg").first.wait_for()
    # Options are checked by name, below.
    fields = {trait.lstrip("_") for trait in manifest_of(path)[0]["follows"]}
    fields -= {"options"}
    wrong = [link(**{field: value}) for field in sorted(fields) for value in NEVER_VALID]
    assert page.evaluate(FOLLOW, wrong) == []
    odd = [link(**{field: value}) for field in sorted(fields) for value in SELDOM_VALID]
    accepted = page.evaluate(FOLLOW, odd)
    assert [each for each in accepted if "window=[9" in each or "window=[5" in each] == []


def test_a_wrong_option_or_an_unknown_field_is_named(open_saved, tmp_path):
    explorer = nl.explore(load_events(ops("gelu mm")))
    explorer._tab = "matches"
    view = ExplorerPage(open_saved(explorer.save(tmp_path / "a.html"), link(windw=[1, 9])))
    expect(view.page.get_by_role("alert")).to_contain_text('no field "windw"')
    wrong_span = {"api": None, "source": None, "text": "", "span": 3}
    options = [{"matches.filter": wrong_span}, {"timeline.drag": "x"}, {"matches.hidden": 1}, []]
    links = [link(options=each) for each in options]
    links += [link(tab="x"), link(selected={"kind": "slice", "id": 2})]
    assert view.page.evaluate(FOLLOW, links) == []


def test_a_link_to_a_hidden_match_shows_it(open_saved, tmp_path):
    explorer = nl.explore(load_events(ops("gelu mm silu")))
    index = explorer._source.data.all_matches["hidden"].is_not_null().arg_true()[0]
    fields = {"selected": {"kind": "match", "index": index}, "tab": "matches"}
    page = open_saved(explorer.save(tmp_path / "a.html"), link(**fields))
    expect(page.locator(".npl-explanation")).to_be_visible()


def test_the_notice_names_every_field_that_was_ignored(open_saved, tmp_path):
    path = nl.explore(load_events([span("aten::mm", 0, 10)])).save(tmp_path / "a.html")
    notice = open_saved(path, "#v=1&window=[9,1]&tab=7&other=1").locator("body > [role=alert]")
    for field in ("window", "tab", "other"):
        expect(notice).to_contain_text(f'"{field}"')


def test_a_comparisons_highlight_is_in_its_link(open_saved, tmp_path):
    runs = [load_events([span("aten::mm", 0, us), span("aten::add", 99, 1)]) for us in (10, 50)]
    path = nl.compare(*runs).save(tmp_path / "a.html")
    page = open_saved(path)
    page.locator(".npl-changes .npl-rows .npl-row").first.click()
    page.wait_for_url("**query_after=*")
    linked = open_saved(path, "#" + page.url.partition("#")[2])
    for run in ("before", "after"):
        expect(linked.locator(f"[data-run={run}] .npl-toolbar")).to_contain_text("aten::mm")
