"""Paths, locales and names that must cause neither a traceback nor a terminal escape."""

import inspect
import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import polars as pl
import pytest

import npulens as nl
from npulens import cli
from npulens.model.progress import has_live_stderr
from npulens.sharing.printed_advice import as_csv, as_json
from tests.readers.captures import TABLE, capture_events, write_json

SAMPLES = Path(__file__).parents[1] / "data/samples"
ODD_NAME = os.fsdecode(b"\xff\x1b[31m" + "昇腾".encode())
SHOWN = "\ufffd\ufffd[31m昇腾"
TAKES_A_PROFILE = [
    name
    for name in nl.__all__
    if callable(function := getattr(nl, name))
    and name not in ("InputError", "JobComparison")
    and {"profile", "subject", "before"} & inspect.signature(function).parameters.keys()
    and not hasattr(function, "__dataclass_fields__")
]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="others refuse such a name")


def write_capture(folder):
    write_json(folder / "ASCEND_PROFILER_OUTPUT/trace_view.json", capture_events())
    (folder / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_text(TABLE)
    (folder / "ASCEND_PROFILER_OUTPUT/communication.json").write_text("damaged")
    return folder


@pytest.mark.parametrize("name", TAKES_A_PROFILE)
def test_whatever_takes_a_profile_takes_its_path(name, monkeypatch):
    opened = []

    def load(path):
        opened.append(Path(path))
        return nl.load(path)

    monkeypatch.setattr("npulens.profile_like.load", load)
    function = getattr(nl, name)
    parameters = inspect.signature(function).parameters
    path = SAMPLES / ("synthetic_graph" if "graph" in parameters else "synthetic_ascend_pt")
    arguments = dict.fromkeys(parameters.keys() & {"profile", "subject", "before", "after"}, path)
    if "graph" in parameters:
        arguments["graph"] = nl.sample_graph()
    if "tf_ops" in parameters:
        arguments["tf_ops"] = ["Unique"]
    if "where" in parameters:
        arguments |= {"where": pl.lit(False), "scale": 0.5}
    if name == "duration_figure":
        arguments["group"] = "aten::mul"
    function(arguments.pop(next(iter(parameters))), **arguments)
    assert path in opened


@linux_only
def test_a_folder_name_that_is_not_text_is_shown_harmlessly(tmp_path):
    job = tmp_path / ODD_NAME
    for rank in (0, 1):
        write_capture(job / f"{ODD_NAME}{rank}_ascend_pt")
    (job / f"{ODD_NAME}_rank2.json").write_text("damaged")
    profile = nl.load(job / f"{ODD_NAME}0_ascend_pt")
    assert profile.capture.name == f"{SHOWN}0_ascend_pt"
    assert f"{SHOWN}/{SHOWN}0" in profile.warnings[0]
    with ThreadPoolExecutor(1) as executor:
        ranks = nl.load_ranks(job, executor=executor)
    assert (ranks.name, len(ranks), ranks[1].kernels.height) == (SHOWN, 2, 1)
    assert ranks.failures["path"].item().endswith(f"{SHOWN}_rank2.json")
    assert b"\x1b" not in repr(ranks).encode()
    with pytest.raises(nl.InputError, match="昇腾 holds 2 captures"):
        nl.load(job)


@linux_only
@pytest.mark.parametrize(
    "command", [each.callback.__name__ for each in cli.app.registered_commands]
)
def test_every_command_runs_in_an_ascii_locale(tmp_path, command):
    capture = tmp_path / ODD_NAME
    shutil.copytree(SAMPLES / "synthetic_ascend_pt", capture)
    (capture / "ASCEND_PROFILER_OUTPUT/communication.json").write_text("damaged")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("print('昇腾')")])
    nbformat.write(notebook, tmp_path / f"{ODD_NAME}.ipynb")
    page = ["-o", f"{ODD_NAME}.html"]
    arguments, said = {
        "advise": ([capture], "Finding"),
        "report": ([capture, *page], "Saved"),
        "compare": ([capture, capture, *page], "Saved"),
        "export": ([f"{ODD_NAME}.ipynb", *page], "Saved"),
        "lab": ([capture, "--version"], "Opening"),
    }[command]
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    done = subprocess.run(
        [sys.executable, "-c", "from npulens.cli import main; main()", command, *arguments],
        cwd=tmp_path,
        env=os.environ | locale | {"NO_COLOR": "1", "TERM": "dumb"},
        capture_output=True,
    )
    printed = (done.stdout + done.stderr).decode("ascii")
    assert done.returncode == 0, printed
    assert said in printed
    assert "\x1b" not in printed


def test_control_characters_do_not_reach_csv_or_json():
    title = "a\x1b[2J\x9b31m\rb"
    findings = pl.DataFrame({"title": [title], "code": ["x = 1\ny = 2"], "slices": [[1]]})
    row = pl.read_csv(as_csv(findings).encode()).row(0)
    assert row == ("a\ufffd[2J\ufffd31m\ufffdb", "x = 1\ny = 2", 1)
    assert as_json(findings).strip().isprintable()
    assert json.loads(as_json(findings))[0]["title"] == title


@pytest.mark.parametrize("opener", [nl.load, nl.load_ranks, nl.explore])
@pytest.mark.parametrize("path", ["~no such user/run", "x" * 5000, "a\0b", 3], ids=range(4))
def test_what_is_no_path_is_an_input_error(opener, path):
    with pytest.raises(nl.InputError):
        opener(path)


def test_a_cache_that_cannot_be_cleared_says_why(tmp_path, monkeypatch):
    def refuse(path, missing_ok):
        raise OSError(30, "Read-only file system", str(path))

    (tmp_path / "entry.npulens").touch()
    # Permissions do not bind root, whom containers run as.
    monkeypatch.setattr(Path, "unlink", refuse)
    with pytest.raises(nl.InputError, match="cannot be cleared: Read-only file system"):
        nl.clear_cache(tmp_path)


def test_a_bar_is_drawn_only_in_a_terminal_or_a_notebook(monkeypatch):
    from ipykernel.iostream import OutStream

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    notebook = OutStream.__new__(OutStream)
    for stream, is_live in ((io.StringIO(), False), (Terminal(), True), (notebook, True)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert has_live_stderr() is is_live
