"""The start of a large trace is on screen while the rest loads."""

import json

from playwright.sync_api import expect

from tests.browser.explorer import ExplorerPage
from tests.traces import span

# The trace counts as large, and its full load waits for a file that the test writes.
_SLOW_LOAD = """import os, time; from unittest import mock
from npulens.readers import excerpts, load, partial
def slowly(*arguments, read=load._read):
    while not os.path.exists("go_on"):
        time.sleep(0.05)
    return read(*arguments)
with (
    mock.patch.object(partial, "SMALLEST_FOR_OPENING_BYTES", 0),
    mock.patch.object(excerpts, "_SAMPLE_EVERY_BYTES", 200),
    mock.patch.object(load, "_read", slowly),
):
    explorer = nl.explore("large.json")
explorer"""


def test_the_start_is_painted_first_and_then_replaced(lab):
    events = [span(f"op {number}", 100 * number + 1, 90) for number in range(200)]
    (lab.home / "large.json").write_text(json.dumps(events))
    output = lab.start_cell(_SLOW_LOAD)
    try:
        opening = ExplorerPage(output, "[data-npulens=opening]")
        expect(opening.root.get_by_role("status").first).to_contain_text("only its start")
        expect(opening.label("op 0")).to_be_visible()
        start_ns = opening.painted()[1]
    finally:
        (lab.home / "go_on").touch()
    assert ExplorerPage(output).painted()[1] > 10 * start_ns
    expect(opening.root).to_have_count(0)
    expect(output).not_to_contain_text("model not found")
