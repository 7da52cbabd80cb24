"""The size of saved pages, and the time from opening one to its first full picture."""

import json
import statistics
import tempfile
from pathlib import Path

import npulens as nl
from tests.bench import inputs
from tests.bench.report import report, seconds
from tests.browser.explorer import ExplorerPage
from tests.browser.lab import chromium
from tests.corpus import QWEN


def open_and_click(browser, path):
    page = browser.new_page(viewport={"width": 1400, "height": 1000}, offline=True)
    views = []
    opening = seconds(lambda: (page.goto(path.as_uri()), views.append(ExplorerPage(page))))
    match = page.locator("[data-npulens=match]:visible").first
    zooming = seconds(lambda: views[0].after(match.click))
    page.close()
    return opening, zooming


def measure(browser, name, trace, *, most_mb, most_seconds, against_json=False):
    explorer = nl.explore(trace)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "page.html")
        saving = seconds(lambda: explorer.save(path))
        report(f"Saving {name}", saving, "s")
        if against_json:
            parsing = seconds(lambda: json.loads(trace.read_bytes()))
            report(f"Saving {name} / json.load", saving / parsing, at_most=1)
        report(f"Page of {name}", path.stat().st_size / 1e6, "MB", at_most=most_mb)
        runs = [open_and_click(browser, path) for _ in range(3)]
    opening, zooming = map(statistics.median, zip(*runs, strict=True))
    report(f"Opening the page of {name}", opening, "s", at_most=most_seconds)
    report(f"First click on a match in the page of {name}", zooming, "s")


if __name__ == "__main__":
    with chromium() as browser:
        measure(browser, "Qwen", QWEN, most_mb=3, most_seconds=2)
        measure(
            browser,
            "the large trace",
            inputs.large_trace(),
            most_mb=25,
            most_seconds=5,
            against_json=True,
        )
