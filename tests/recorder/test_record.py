"""Really records, on the CPU."""

import shutil
import subprocess
import sys

import polars as pl
import pytest
import torch
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import npulens as nl


def multiply(rows=4):
    return torch.ones(rows, 8) @ torch.ones(8, 2)


def products(profile):
    return profile.slices.filter(name="aten::mm")["id"].to_list()


def test_a_block_gives_a_named_profile_with_shapes_stacks_and_memory():
    with nl.record("mine") as run:
        multiply()
    profile = run.profile
    [product] = products(profile)
    assert (profile.capture.name, profile.warnings, run.path) == ("mine", [], None)
    assert profile.args(product)["Input Dims"] == [[4, 8], [8, 2]]
    assert any(frame.endswith(": multiply") for frame in profile.call_stack(product))
    assert not profile.allocations.is_empty()


def test_a_recording_stands_for_its_profile():
    with nl.record("mine", stacks=False) as run:
        multiply()
    assert nl.explore(run).profile is nl.PlatformInspector(run).profile is run.profile
    assert "aten::mm" in nl.operator_stats(run)["group"]
    assert "'mine'" in repr(run)


def test_only_the_steps_after_the_warmup_are_recorded():
    with nl.record(steps=2, warmup=1, stacks=False) as run:
        for rows in range(1, 6):
            multiply(rows)
            run.step()
    profile = run.profile
    assert profile.steps["step"].to_list() == [1, 2]
    assert [profile.args(each)["Input Dims"][0][0] for each in products(profile)] == [2, 3]
    assert profile.tracks.filter(pl.col("kind") == "python_frames").is_empty()


def test_a_block_that_ends_early_says_so():
    with nl.record(steps=5) as run:
        multiply()
        run.step()
    assert run.profile.warnings == ["The block ended after 1 of 5 steps."]
    with pytest.raises(nl.InputError, match="0 of 2 warm-up steps"), nl.record(warmup=2):
        multiply()


def test_an_empty_last_step_does_not_count():
    with nl.record(steps=2) as run:
        multiply()
        run.step()
    assert run.profile.warnings == ["The block ended after 1 of 2 steps."]
    with nl.record(steps=1, warmup=1) as run:
        run.step()
        multiply()
    assert run.profile.warnings == []
    with pytest.raises(nl.InputError, match="1 of 1 warm-up steps"), nl.record(warmup=1) as run:
        run.step()


def test_a_folder_keeps_every_recording(tmp_path):
    paths = []
    for _ in range(2):
        with nl.record(folder=tmp_path / "new folder") as run:
            multiply()
        paths.append(run.path)
    assert paths[0] != paths[1]
    assert [len(products(nl.load(path))) for path in paths] == [1, 1]


def test_a_kept_recording_keeps_its_name(tmp_path):
    paths = []
    for name in ("eager", "融合 / v2"):
        with nl.record(name, stacks=False, folder=tmp_path / str(len(paths))) as run:
            multiply()
        paths.append(run.path)
    assert repr(nl.compare(*paths)) == "Comparison(eager vs 融合 / v2)"
    assert nl.load(tmp_path / "0").capture.name == "eager"
    other = shutil.copy(run.path, run.path.with_name("other_trace.json"))
    assert nl.load(other).capture.name == "other_trace.json"


def test_an_error_passes_through_and_frees_the_profiler():
    with pytest.raises(ZeroDivisionError), nl.record() as failed:
        _ = 1 / 0
    with pytest.raises(nl.InputError, match="without an error"):
        _ = failed.profile
    with pytest.raises(nl.InputError, match="has ended"):
        failed.step()
    with nl.record() as run:
        with pytest.raises(nl.InputError, match="Another recording"), nl.record():
            pass
        multiply()
    assert len(products(run.profile)) == 1


@pytest.mark.parametrize("options", [{"steps": 0}, {"steps": 2.5}, {"warmup": -1}])
def test_bad_counts_are_refused(options):
    with pytest.raises(nl.InputError, match="whole number"), nl.record(**options):
        pass


def test_a_count_in_place_of_the_name_is_refused():
    with pytest.raises(nl.InputError, match="name, not 5"), nl.record(5):
        pass


def test_without_torch_the_package_imports_and_record_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; import npulens; npulens.record().__enter__()"
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ModuleNotFoundError: Recording needs PyTorch" in failure.stderr


def test_the_magic_runs_its_cell_once_for_each_step(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}})
    names = {"multiply": multiply, "runs": 0, "__name__": "notebook"}
    shell = InteractiveShell(config=config, ipython_dir=str(tmp_path), user_ns=names)
    shell.run_line_magic("load_ext", "npulens")
    line = f"eager --steps 3 --warmup 1 --folder '{tmp_path}/kept here'"
    shell.run_cell_magic("npulens_record", line, "multiply()\nruns += 1")
    assert (names["runs"], names["eager"].steps.height, len(products(names["eager"]))) == (4, 3, 3)
    assert len(list(tmp_path.glob("kept here/*/trace.json"))) == 1
    with pytest.raises(UsageError, match="name of a variable"):
        shell.run_cell_magic("npulens_record", "my-run", "multiply()")
