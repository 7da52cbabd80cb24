"""An explorer on a page, as a user sees it."""

import json

from playwright.sync_api import expect


def span_of(element):
    return tuple(int(element.get_attribute(f"data-{edge}-ns")) for edge in ("start", "end"))


class ExplorerPage:
    def __init__(self, scope, root="[data-npulens=explorer]"):
        self.root = scope.locator(root)
        self.page = self.root.page
        self.timeline = self.root.locator("[data-npulens=timeline]")
        self.canvas = self.root.locator(".npl-canvas")
        self.groups = self.root.locator(".npl-match-group[data-npulens=match]")
        self.rows = self.root.locator(".npl-row[data-npulens=match]")
        self.first_match = self.root.locator("[data-npulens=match]:visible").first
        self.details = self.root.locator("[data-npulens=details]")
        self.painted()

    def painted(self, other_than=None):
        """The window, once it is drawn in full detail."""
        handle = self.page.wait_for_function(
            """([timeline, old]) => {
                const window = [timeline.dataset.startNs, timeline.dataset.endNs].map(Number);
                return !Number.isNaN(window[0]) && String(window) !== String(old) && window;
            }""",
            arg=[self.timeline.element_handle(), list(other_than or [])],
        )
        return tuple(handle.json_value())

    def after(self, action):
        """Do something that moves the window, and return the new one."""
        before = self.painted()
        action()
        return self.painted(other_than=before)

    def assert_click_zooms(self):
        start, end = span_of(self.first_match)
        window = self.after(self.first_match.click)
        assert window[0] < start < end < window[1]
        assert window[1] - window[0] < 2 * (end - start)
        return window

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()

    def label(self, text):
        return self.canvas.locator("text").get_by_text(text, exact=True).first

    def point_at(self, label):
        """Move the mouse onto the mark that carries a label."""
        expect(self.label(label)).to_be_in_viewport()
        box = self.label(label).bounding_box()
        point = box["x"] + 4, box["y"] + box["height"] / 2
        self.page.mouse.move(*point)
        return point

    def click_mark(self, label):
        self.page.mouse.click(*self.point_at(label))

    def drag(self, start, dx, dy=0):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(start[0] + dx, start[1] + dy, steps=4)
        self.page.mouse.up()


def explore(lab, arguments):
    return ExplorerPage(lab.run_cell(f"explorer = nl.explore({arguments}); explorer"))


def explore_events(lab, events, arguments=""):
    (lab.home / "trace.json").write_text(json.dumps(events))
    return explore(lab, f"'trace.json', {arguments}")
