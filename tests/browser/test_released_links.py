"""People keep links, so these are spelt as version 1 wrote them and are never edited."""

import json
from urllib.parse import urlencode

from playwright.sync_api import expect

import npulens as nl
from tests.browser.explorer import ExplorerPage
from tests.traces import load_events, span

EVENTS = [span("aten::gelu", 0, 30), span("aten::mm", 40, 30), span("aten::mm", 80, 20, tid=2)]


def link(**fields):
    return "#" + urlencode({"v": 1} | {name: json.dumps(value) for name, value in fields.items()})


def test_every_field_of_a_version_1_link_is_applied(open_saved, tmp_path):
    path = nl.explore(load_events(EVENTS)).save(tmp_path / "page.html")
    view = ExplorerPage(
        open_saved(
            path,
            link(
                window=[35_000, 105_000],
                selected={"kind": "slice", "id": 1},
                query={"kind": "regex", "text": "m{2}"},
                markers={"here": 50_000},
                lanes={"collapsed": [], "hidden": [1], "pinned": [], "folded": []},
                tab="details",
            ),
        )
    )
    assert view.painted() == (35_000, 105_000)
    expect(view.details).to_contain_text("aten::mm")
    expect(view.root.get_by_role("searchbox", name="Search")).to_have_value("m{2}")
    expect(view.root.get_by_label("Marker name")).to_have_value("here")
    expect(view.canvas.locator("text").get_by_text("aten::mm", exact=True)).to_have_count(1)
    expect(view.page.get_by_role("alert")).to_have_count(0)

    for selected, shown in [
        ({"kind": "range", "startNs": 0, "endNs": 20_000}, "A range of 20.0 µs"),
        ({"kind": "slices", "ids": [0, 1]}, "2 slices"),
        ({"kind": "match", "index": 0}, "gelu"),
    ]:
        view.page.evaluate("(hash) => location.hash = hash", link(selected=selected, tab="details"))
        expect(view.details).to_contain_text(shown)
    for tab, name in {"advice": "Advice", "operators": "Operators", "flame": "Flame"}.items():
        view.page.evaluate("(hash) => location.hash = hash", link(tab=tab))
        expect(view.root.get_by_role("tab", selected=True)).to_contain_text(name)
