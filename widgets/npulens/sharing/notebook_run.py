"""Runs a notebook, and then has its kernel record the views that it showed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from IPython.core.getipython import get_ipython
from ipywidgets import widget_serialization
from jupyter_client.kernelspec import NoSuchKernel, find_kernel_specs
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4

from npulens.errors import InputError
from npulens.sharing.content import Saveable
from npulens.sharing.recording import Recording, record

_LONGEST_TEXT = 1000


@contextmanager
def executed(client: NotebookClient, name: str, *, whole_texts: bool) -> Iterator[None]:
    """Run every cell, and keep the kernel until the block ends. See `show_whole_texts`."""
    running = "The start of the kernel"

    def note_cell(cell: NotebookNode, cell_index: int) -> None:
        nonlocal running
        first_line = cell.source.strip().partition("\n")[0]
        running = f"Cell {cell_index + 1} of {name} ({first_line})"

    client.set_trait("on_cell_start", note_cell)
    # Plotly's other renderers put a copy of plotly.js, or a link to one, in the outputs.
    environment = os.environ | {"PLOTLY_RENDERER": "plotly_mimetype"}
    try:
        with client.setup_kernel(env=environment):
            if whole_texts and client.kc:
                setup = f"from {__name__} import show_whole_texts\nshow_whole_texts()"
                client.kc.execute(setup, silent=True)
            client.execute(cleanup_kc=False)
            client.set_trait("on_cell_start", None)
            running = f"Saving the views of {name}"
            yield
    except NoSuchKernel as error:
        raise InputError(
            f"{name} asks for the kernel {error.name!r}, which is not installed. "
            f"Choose one with --kernel: {', '.join(find_kernel_specs())}."
        ) from None
    except CellExecutionError as error:
        raise InputError(f"{running} failed. {error.ename}: {error.evalue}") from error
    except (CellTimeoutError, DeadKernelError) as error:
        cause = "its kernel died" if isinstance(error, DeadKernelError) else "it took too long"
        raise InputError(f"{running} failed: {cause}.") from error


def show_whole_texts() -> None:
    """Runs in the kernel. Of a path that a table has cut short, redaction could keep nothing."""

    def whole(frame: pl.DataFrame | pl.Series) -> str:
        with pl.Config(fmt_str_lengths=_LONGEST_TEXT):
            return frame._repr_html_()

    shell: Any = get_ipython()
    for kind in (pl.DataFrame, pl.Series):
        shell.display_formatter.formatters["text/html"].for_type(kind, whole)


def record_in_kernel(
    client: NotebookClient, model_ids: list[str], room_bytes: int
) -> dict[str, Recording]:
    """By model id. A view that the notebook closed is missing."""
    if not model_ids:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "views")
        call = f"write_recordings({model_ids!r}, {room_bytes}, {str(path)!r})"
        cell = v4.new_code_cell(f"from {__name__} import write_recordings\n{call}")
        client.nb.cells.append(cell)
        client.force_raise_errors, client.allow_errors, client.timeout = True, False, None
        client.execute_cell(cell, len(client.nb.cells) - 1, store_history=False)
        client.nb.cells.pop()
        return msgspec.msgpack.decode(path.read_bytes(), type=dict[str, Recording])


def write_recordings(model_ids: list[str], room_bytes: int, path: str) -> None:
    """The kernel's half of `record_in_kernel`."""
    widgets = widget_serialization["from_json"]([f"IPY_MODEL_{each}" for each in model_ids], None)
    pairs = zip(model_ids, widgets, strict=True)
    views = {model_id: widget for model_id, widget in pairs if isinstance(widget, Saveable)}
    recordings = zip(views, record(list(views.values()), room_bytes), strict=True)
    Path(path).write_bytes(msgspec.msgpack.encode(dict(recordings)))
