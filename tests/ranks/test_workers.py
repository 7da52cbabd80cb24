import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster

import npulens as nl
from npulens.ranks import rereading
from npulens.ranks.workers import Workers
from tests.jobs import load_here, write_late_job


@pytest.fixture
def job(tmp_path):
    return write_late_job(tmp_path / "job")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


def dying(job, victim, marker=None):
    """Tasks of which one kills its own worker: every time, or until `marker` exists."""

    def task(path):
        if path.name == victim and not (marker and marker.exists()):
            if marker:
                marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return nl.load(path, cache=False)

    return {path: partial(task, path) for path in sorted(job.iterdir())}


def ranks_read(outcomes):
    return [each if isinstance(each, str) else each.capture.rank for each in outcomes.values()]


def test_a_script_needs_no_main_guard(job, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import npulens as nl\nprint(list(nl.load_ranks('job', progress=False)))")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[0, 1, 2]\n", "")


def test_only_a_capture_that_always_kills_its_process_is_lost(job):
    outcomes = Workers(None, 2, False).run(dying(job, "rank-1.json"))
    first, reason, last = ranks_read(outcomes)
    assert (first, last) == (0, 2)
    assert "died twice" in reason


def test_dask_gives_the_same_results_and_sees_changed_files(client, job, monkeypatch):
    monkeypatch.chdir(job.parent)
    there, here = nl.load_ranks(Path("job"), executor=client), load_here(job)
    assert there.arrivals.equals(here.arrivals)
    Path("own.toml").write_text('[[rule]]\nname = "own"\napi = "own"\npattern = "exp exp"')
    assert nl.advise(there, rules="own.toml").equals(nl.advise(here))
    (job / "rank-2.json").write_text("oops")
    assert list(nl.load_ranks(job, executor=client)) == [0, 1]


def test_the_path_and_predictions_are_worked_out_on_dask(client, job, monkeypatch):
    there, here = nl.load_ranks(job, executor=client), load_here(job)
    change = (pl.col("name") == "gemm") & (pl.col("rank") == 0), 20
    path, steps = nl.critical_path(here), nl.what_if(here, *change)
    monkeypatch.setattr(rereading, "_FEW_RANKS", 0)
    monkeypatch.setattr(rereading, "load", lambda *_, **__: pytest.fail("read in the caller"))
    assert nl.critical_path(there).equals(path)
    assert nl.what_if(there, *change).equals(steps)
    assert steps["predicted_ns"].item() > steps["measured_ns"].item()


def test_the_command_line_uses_a_scheduler(client, job):
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    options = ["--format", "json", "--scheduler", client.scheduler.address]
    command = [
        sys.executable,
        "-c",
        "from npulens.cli import main; main()",
        "advise",
        job,
        *options,
    ]
    assert {row["rank"] for row in json.loads(subprocess.check_output(command))} == {1}
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(after.values()) - sum(before.values()) == 3


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_killed_worker_loses_nothing(request, job, tmp_path, on_dask):
    executor = request.getfixturevalue("client") if on_dask else None
    marker = tmp_path / "killed"
    outcomes = Workers(executor, None, False).run(dying(job, "rank-1.json", marker))
    assert marker.exists()
    assert ranks_read(outcomes) == [0, 1, 2]


@pytest.mark.parametrize("options", [{"workers": 0}, {"executor": "tcp://127.0.0.1:8786"}])
def test_bad_options_are_refused(job, options):
    with pytest.raises(nl.InputError, match="must be"):
        nl.load_ranks(job, **options)
