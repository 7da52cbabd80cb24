"""Runs the shipped notebooks. `make notebooks` stores their outputs, without widget state."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from npulens.sharing.outputs import WIDGET, is_filler

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def executed(path, folder):
    notebook = nbformat.read(path, as_version=4)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    client = NotebookClient(notebook, resources={"metadata": {"path": folder}}, **options)
    return client.execute(env=os.environ | {"PLOTLY_RENDERER": "plotly_mimetype"})


def without_widgets(notebook):
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if _is_still(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET, None)
    return notebook


def _is_still(output):
    data = output.get("data", {})
    return not is_filler(output) and (WIDGET not in data or "text/html" in data)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        with tempfile.TemporaryDirectory() as folder:
            nbformat.write(without_widgets(executed(path, folder)), path)
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} KB")
