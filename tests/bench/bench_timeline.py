"""How quickly the explorer responds in real JupyterLab, on the large trace.

`--huge` adds ten times that: 20 M events.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from tests.bench.inputs import ascend_trace, kept, large_trace, tenth_trace
from tests.bench.report import report
from tests.browser.explorer import explore
from tests.browser.lab import chromium, jupyter_lab
from tests.traces import ops, span

CLICKS = 15
SEARCHES = ["conv", "aten::", "relu", "Notify", "linear", "e", "backward"]

# Milliseconds from an action in the page to the frame after the timeline says it is finished.
UNTIL_PAINTED = """(timeline, act) => new Promise((resolve) => {
    const started = performance.now();
    const observer = new MutationObserver(() => {
        if (!timeline.dataset.startNs) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
    });
    observer.observe(timeline, { attributeFilter: ["data-start-ns"] });
    act(timeline.closest(".npulens"));
})"""
NEXT_MATCH = """(root) => root.querySelector("[aria-label='Next match']").click()"""
PRESS = """(root) => {
    for (const type of ["keydown", "keyup"]) {
        timeline.dispatchEvent(new KeyboardEvent(type, { key, bubbles: true }));
    }
}"""
SEARCH = """(root) => {
    const box = root.querySelector(".npl-search");
    box.value = text;
    box.dispatchEvent(new Event("input"));
}"""
FRAMES_PER_SECOND = """async (canvas, turn) => {
    const { left, top, width } = canvas.closest(".npl-scroller").getBoundingClientRect();
    const at = { clientX: left + width / 2, clientY: top + 60, bubbles: true, cancelable: true };
    const started = performance.now();
    let frames = 0;
    for (; performance.now() - started < 2000; frames++) {
        if (turn) canvas.dispatchEvent(new WheelEvent("wheel", { ...at, ...turn }));
        else canvas.closest(".npl-scroller").scrollTop += 20;
        await new Promise(requestAnimationFrame);
    }
    return (1000 * frames) / (performance.now() - started);
}"""


def open_trace(lab, path):
    return explore(lab, f"{str(path)!r}, rules='insight'")


def click_ms(view):
    """By device time the matches jump between steps, so no click finds its data cached."""
    view.button("Device time").click()
    script = f"timeline => ({UNTIL_PAINTED})(timeline, {NEXT_MATCH})"
    return statistics.median(view.timeline.evaluate(script) for _ in range(CLICKS))


def key_ms(view):
    """Zooms out from where the view is, with a pan at each level."""
    script = f"(timeline, key) => ({UNTIL_PAINTED})(timeline, {PRESS})"
    return statistics.median(view.timeline.evaluate(script, key) for key in "sssd" * 8)


def search_ms(view):
    script = f"(timeline, text) => ({UNTIL_PAINTED})(timeline, {SEARCH})"
    times = [view.timeline.evaluate(script, text) for text in SEARCHES]
    view.root.get_by_label("Search slices").fill("")
    return statistics.median(times)


def written(name, events):
    return kept(name, lambda path: path.write_text(json.dumps(events())))


def many_lanes():
    return [span(f"op{i % 9}", 10 * i, 8, tid=lane) for lane in range(500) for i in range(400)]


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        jupyter_lab(browser, Path(home)) as lab,
    ):
        sizes = []
        lab.page.on("websocket", lambda ws: ws.on("framereceived", lambda f: sizes.append(len(f))))
        lab.page.reload()
        tenth_ms = click_ms(open_trace(lab, tenth_trace()))
        view = open_trace(lab, large_trace())
        summary_bytes = lab.python("len(explorer._summary)")
        sizes.clear()
        report("Search, whole trace in sight, median", search_ms(view), "ms", at_most=300)
        view.painted()
        for gesture, turn in (("Zoom", {"ctrlKey": True, "deltaY": -4}), ("Pan", {"deltaX": 8})):
            frames = view.canvas.evaluate(FRAMES_PER_SECOND, turn)
            report(f"{gesture} gesture", frames, "fps", at_least=30)
            view.painted()
        large_ms = click_ms(view)
        report("Click on a match to full detail, median", large_ms, "ms", at_most=150)
        report("The same, against a tenth of the events", large_ms / tenth_ms, at_most=1.5)
        for tab in ("Operators", "Flame graph"):
            view.tab(tab)
            view.root.get_by_text("Loading…").wait_for(state="hidden")
        report("Largest message of data", max(summary_bytes, *sizes) / 1e6, "MB", at_most=2)

        view = open_trace(lab, written("lanes.json", many_lanes))
        report("Scrolling 500 lanes", view.canvas.evaluate(FRAMES_PER_SECOND), "fps")
        view = open_trace(lab, written("matches.json", lambda: ops("gelu neg " * 100_000)))
        view.groups.get_by_text("100,000×").wait_for()
        sort = """button => {
            const started = performance.now();
            button.click();
            return performance.now() - started;
        }"""
        report("Sorting 100,000 matches", view.button("Ops").evaluate(sort), "ms")

        if "--huge" in sys.argv:
            lab.page.set_default_timeout(600_000)
            view = open_trace(lab, ascend_trace(2000))
            report("20 M events: click on a match, median", click_ms(view), "ms", at_most=150)
            report("20 M events: pan or zoom by key, median", key_ms(view), "ms", at_most=150)


if __name__ == "__main__":
    main()
