"""Turns the outputs that need a kernel or a CDN into places for a page's own code to fill."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from nbformat import NotebookNode, from_dict, v4

from npulens.sharing.content import FALLBACK
from npulens.sharing.recording import Recording

WIDGET = "application/vnd.jupyter.widget-view+json"
_FIGURE = "application/vnd.plotly.v1+json"
# The trace types of the plotly.js that the views use.
_BASIC_TRACES = {"scatter", "bar", "pie"}


@dataclass
class Slots:
    """What each numbered place shows: the model id of a view, or a plotly figure."""

    widget_states: dict[str, dict[str, Any]]
    contents: list[str | dict[str, Any]] = field(default_factory=list)

    @property
    def view_ids(self) -> list[str]:
        return [content for content in self.contents if isinstance(content, str)]

    @property
    def figures(self) -> list[dict[str, Any]]:
        return [content for content in self.contents if isinstance(content, dict)]

    @property
    def needs_all_of_plotly(self) -> bool:
        traces = (trace for figure in self.figures for trace in figure.get("data", []))
        return any(trace.get("type", "scatter") not in _BASIC_TRACES for trace in traces)

    def share_linked(self, views: dict[str, Recording]) -> None:
        """Views that `jslink` ties by a trait share its state, as if `link` had tied them."""
        links = (
            each for each in self.widget_states.values() if each.get("_model_name") == "LinkModel"
        )
        for link in links:
            (source, trait), (target, target_trait) = link["source"], link["target"]
            ends = [views.get(each.removeprefix("IPY_MODEL_")) for each in (source, target)]
            ids = [end.state_ids[trait] for end in ends if end and trait in end.state_ids]
            for view in views.values() if len(ids) == 2 and trait == target_trait else ():
                if view.state_ids.get(trait) == ids[1]:
                    view.state_ids[trait] = ids[0]

    def replace(self, outputs: list[NotebookNode]) -> Iterator[NotebookNode]:
        for output in outputs:
            data = output.get("data", {})
            if WIDGET in data:
                yield from self._widget(data[WIDGET]["model_id"])
            elif _FIGURE in data:
                yield self._slot(data[_FIGURE])
            elif not is_filler(output):
                yield output

    def _widget(self, model_id: str) -> Iterator[NotebookNode]:
        state = self.widget_states.get(model_id, {})
        name = state.get("_model_name", "").removesuffix("Model")
        children = [child.removeprefix("IPY_MODEL_") for child in state.get("children", [])]
        if "_kind" in state:
            yield self._slot(model_id)
        elif "_widget_data" in state:
            yield self._slot({"data": state["_widget_data"], "layout": state["_widget_layout"]})
        elif name == "Output":
            yield from self.replace(from_dict(state["outputs"]))
        elif name in ("HTML", "Label"):
            yield _html(state["value"] if name == "HTML" else escape(state["value"]))
        elif not children:
            yield _html(f'<p class="npl-waiting">This {escape(name)} needs a running kernel.</p>')
        elif not any(self._is_progress_bar(child) for child in children):
            for child in children:
                yield from self._widget(child)

    def _is_progress_bar(self, model_id: str) -> bool:
        return "Progress" in self.widget_states.get(model_id, {}).get("_model_name", "")

    def _slot(self, content: str | dict[str, Any]) -> NotebookNode:
        if content not in self.contents:
            self.contents.append(content)
        waiting = '<p class="npl-waiting">This view needs JavaScript.</p>'
        return _html(f'<div data-saved-view="{self.contents.index(content)}">{waiting}</div>')


def is_filler(output: NotebookNode) -> bool:
    """A fallback picture, or the blanks that a progress bar leaves when it clears its line."""
    is_blank = output.output_type == "stream" and not output.text.strip()
    return is_blank or FALLBACK in output.get("metadata", {})


def _html(html: str) -> NotebookNode:
    output: NotebookNode = v4.new_output("display_data", data={"text/html": html})
    return output
