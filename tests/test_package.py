import gzip
import inspect
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import npulens as nl
from npulens.sharing.outputs import WIDGET
from tests.notebooks import NOTEBOOKS, executed, without_widgets

ROOT = Path(__file__).parents[1]


def test_advice_loads_no_widget_library_and_no_graph_reader():
    code = "import sys; from npulens import advise, load; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"anywidget", "IPython", "plotly", "npulens.graphs.readers"}.isdisjoint(loaded)


def test_every_public_name_can_be_imported():
    assert "load" in dir(nl)
    assert [getattr(nl, name).__name__ for name in nl.__all__] == nl.__all__
    assert re.fullmatch(r"\d+\.\d+\.\d+", nl.__version__)


def test_what_a_public_function_returns_has_a_public_name():
    members = [getattr(nl, name) for name in nl.__all__]
    returns = [
        inspect.signature(each).return_annotation for each in filter(inspect.isfunction, members)
    ]
    ours = set(re.findall(r"npulens[\w.]*\.(\w+)", str(returns)))
    assert "Profile" in ours
    assert ours <= set(nl.__all__)


def test_the_manual_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`nl\.(\w+)", page)) == {*nl.__all__, "__version__"}


def test_samples_load_cleanly_and_only_the_modelled_one_is_synthetic(llama, synthetic):
    assert (llama.warnings, synthetic.warnings) == ([], [])
    assert (llama.capture.is_synthetic, synthetic.capture.is_synthetic) == (False, True)
    with pytest.raises(nl.InputError, match="llama_cpu, synthetic_ascend"):
        nl.sample("resnet")


def test_samples_are_small_and_hold_no_absolute_path():
    files = [path for path in (ROOT / "data/samples").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 3_000_000
    for path in files:
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b'"/' not in text
        assert b"site-packages" not in text


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook_runs_and_is_committed_with_its_still_pictures(path, tmp_path):
    def formats(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return [output.get("data", {}) for output in outputs]

    def pictures(notebook):
        return sum(data.get("text/html", "").count("<img ") for data in formats(notebook))

    committed, fresh = nbformat.read(path, as_version=4), executed(path, tmp_path)
    assert any(WIDGET in data for data in formats(fresh))
    assert "widgets" not in committed.metadata
    assert pictures(committed) == pictures(without_widgets(fresh)) > 0, "Run `make notebooks`."


def test_only_the_model_knows_how_a_profile_stores_its_slices():
    package = ROOT / "widgets/npulens"
    users = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        if re.search(r"profile\._(layout|launches)\b", path.read_text(encoding="utf-8"))
    }
    assert users == {"model"}
