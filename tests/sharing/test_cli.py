import json
import os
import sys
from unittest.mock import Mock

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from npulens import cli
from tests.traces import launch, span


@pytest.fixture
def npulens(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and returns its exit code and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["npulens", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().err

    return run


def test_lab_never_replaces_a_notebook_and_passes_options_on(npulens, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, arguments: started.append(arguments[3:]))
    (tmp_path / "npulens.ipynb").write_text("mine")
    (tmp_path / "it's.json").touch()
    npulens("lab", "--port", "8899")
    npulens("lab", "it's.json", "--no-browser")
    second, third = (str(tmp_path / f"npulens_{number}.ipynb") for number in (2, 3))
    assert started == [[second, "--port", "8899"], [third, "--no-browser"]]
    assert (tmp_path / "npulens.ipynb").read_text() == "mine"
    assert "nl.sample(" in nbformat.read(second, 4).cells[1].source
    assert repr(str(tmp_path / "it's.json")) in nbformat.read(third, 4).cells[1].source


@pytest.mark.parametrize("command", ["report", "export"])
@pytest.mark.parametrize("content", [None, "plain words", "[]"])
def test_bad_input_is_one_line_that_names_the_file(npulens, tmp_path, command, content):
    if content:
        (tmp_path / "[red].json").write_text(content)
    code, message = npulens(command, "[red].json", "-o", "out.html")
    assert (code, message.count("\n")) == (1, 1)
    assert "[red].json" in message
    assert not (tmp_path / "out.html").exists()


def test_a_failing_cell_is_named_and_leaves_no_file(npulens, tmp_path):
    cells = [new_code_cell("x = 0"), new_code_cell("1 / x")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "broken.ipynb")
    code, message = npulens("export", "broken.ipynb", "-o", "out.html")
    assert code == 1
    assert "Cell 2 of broken (1 / x) failed. ZeroDivisionError" in message
    assert [path.name for path in tmp_path.iterdir()] == ["broken.ipynb"]


def test_a_missing_kernel_is_named(npulens, tmp_path):
    metadata = {"kernelspec": {"name": "conda-train", "display_name": "train"}}
    nbformat.write(new_notebook(metadata=metadata), tmp_path / "theirs.ipynb")
    code, message = npulens("export", "theirs.ipynb", "-o", "out.html")
    assert code == 1
    assert "'conda-train', which is not installed. Choose one with --kernel" in message


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("advise a.json", "advise"),
        ("report a.json -o out.html", "explore"),
        ("compare a.json a.json -o out.html", "compare"),
    ],
)
def test_the_users_kernels_count_as_communication(
    npulens, tmp_path, monkeypatch, command, function
):
    events = [span("aten::mul", 0, 5), *launch(1, 1, 10, 10, name="my_ring")]
    (tmp_path / "a.json").write_text(json.dumps(events))
    (tmp_path / "own.toml").write_text('[[kernel]]\npattern = "my_ring"\n')
    spy = Mock(wraps=getattr(cli.npulens, function))
    monkeypatch.setattr(cli.npulens, function, spy)
    assert npulens(*command.split(), "--communication", "own.toml")[0] == 0
    assert {profile.collectives["name"].item() for profile in spy.call_args.args} == {"my_ring"}
