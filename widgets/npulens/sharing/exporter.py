"""A whole notebook as one offline page: `npulens export`, and `nbconvert --to npulens`."""

import contextvars
import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import nbformat
import traitlets
from nbconvert import HTMLExporter
from nbconvert.preprocessors import ExecutePreprocessor
from nbformat import NotebookNode
from traitlets.config import Config

from npulens.errors import InputError, printable
from npulens.sharing.files import page_path, write_atomically
from npulens.sharing.notebook_run import executed, record_in_kernel
from npulens.sharing.outputs import Slots
from npulens.sharing.page import Page
from npulens.sharing.page_limit import DEFAULT_MAX_MB
from npulens.sharing.parts import cost, pack
from npulens.sharing.recording import Recording
from npulens.sharing.redaction import Redact, Redactor, words_of

_CLOSED = Recording("closed", "", {}, {}, ["The notebook closed this view before it ended."])


def export(
    notebook: Path, output: Path, *, redact: Redact, max_mb: float, kernel: str | None, code: bool
) -> Path:
    words = words_of(redact)
    target = page_path(output)
    try:
        content = nbformat.reads(notebook.read_text(encoding="utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{notebook} is not a Jupyter notebook. {error}") from error
    config = Config({"ExecutePreprocessor": {"kernel_name": kernel or ""}})
    exporter = NpulensExporter(
        config=config,
        redact=words is not None,
        words=words or [],
        max_mb=max_mb,
        exclude_input=not code,
    )
    resources = {"metadata": {"name": notebook.stem, "path": str(notebook.parent)}}
    html, results = exporter.from_notebook_node(content, resources)
    write_atomically(target, html.encode())
    if "removed" in results:
        print(printable(results["removed"]))
    return target


class NpulensExporter(HTMLExporter):
    """Runs a notebook, and renders it with every view interactive and offline."""

    export_from_notebook = "Offline HTML (npulens)"

    redact = traitlets.Bool(False, help="Remove directories, user and host names.").tag(config=True)
    words = traitlets.List(traitlets.Unicode(), help="Redact, and remove these too.").tag(
        config=True
    )
    max_mb = traitlets.Float(DEFAULT_MAX_MB, help="Thin profiles to fit this.").tag(config=True)

    def __init__(self, config: Config | None = None, **options: Any) -> None:
        config = copy.deepcopy(config or options.get("parent", self).config)
        # The notebook runs in any case, and `--execute` would run it a second time.
        config.ExecutePreprocessor.enabled = False
        # Other users of a shared server could otherwise read the kernel's traffic.
        config.KernelManager.setdefault("transport_encryption", "auto")
        look = {"template_name": "basic", "embed_images": True, "exclude_anchor_links": True}
        prompts = {"exclude_input_prompt": True, "exclude_output_prompt": True}
        super().__init__(config=config, **look | prompts | options)

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: dict[str, Any] | None = None, **options: Any
    ) -> tuple[str, dict[str, Any]]:
        # JupyterLab's export menu calls this in a thread whose context holds the server's busy
        # event loop, which nbclient would try to run.
        run = contextvars.Context().run
        return run(self._export, copy.deepcopy(nb), self._init_resources(resources), options)

    def _export(
        self, notebook: NotebookNode, resources: dict[str, Any], options: dict[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        title = resources["metadata"]["name"]
        page, words = Page(self.max_mb), words_of(self.words or self.redact)
        client = ExecutePreprocessor(parent=self, coalesce_streams=True)
        client.nb, client.resources = notebook, resources
        with executed(client, title, whole_texts=words is not None):
            notebook.metadata.pop("widgets", None)
            slots = Slots(client.widget_state)
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = list(slots.replace(cell.outputs))
            body, resources = super().from_notebook_node(notebook, resources, **options)
            page = replace(page, body=body, needs_all_of_plotly=slots.needs_all_of_plotly)
            figures_bytes = sum(cost(*_of_figure(each).all_parts()) for each in slots.figures)
            views = record_in_kernel(client, slots.view_ids, page.room_bytes - figures_bytes)
        slots.share_linked(views)
        contents = slots.contents
        if words is not None:
            path = Path(resources["metadata"].get("path", ""), title).absolute()
            redactor = Redactor(list(views.values()), words, [notebook.cells, slots.figures], path)
            views = dict(zip(views, redactor.recordings(), strict=True))
            title = "Notebook"
            contents = [
                each if isinstance(each, str) else redactor.clean(each) for each in contents
            ]
            notebook.cells = nbformat.from_dict(redactor.clean(notebook.cells))
            body, _ = super().from_notebook_node(notebook, resources, **options)
            page = replace(page, body=body, footnote=redactor.report(with_names=False))
            resources["removed"] = redactor.report(with_names=True)
            self.log.info(printable(resources["removed"]))
        recordings = [
            views.get(each, _CLOSED) if isinstance(each, str) else _of_figure(each)
            for each in contents
        ]
        return page.html(recordings, title).decode(), resources


def _of_figure(figure: dict[str, Any]) -> Recording:
    """As JSON text, so that plotly's keys arrive as they are."""
    parts = {"summary": pack(msgspec.json.encode(figure).decode()), "traits": pack({})}
    return Recording("figure", "", parts, {})
