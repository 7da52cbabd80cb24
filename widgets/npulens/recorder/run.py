"""`with nl.record() as run`: profiles a block and loads the result."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import polars as pl

from npulens.errors import InputError, printable
from npulens.model.profile import Profile
from npulens.readers.capture_files import FRAMEWORK_OUTPUT, RECORDING_NAME
from npulens.readers.load import load
from npulens.recorder.profilers import make_observer, make_profiler

# A process has one profiler, and starting a second ruins the first one's trace.
_profiler_in_use = threading.Lock()
_EXECUTION_TRACE = "execution_trace.json"


class Run:
    """What `record` gives. `path` is the capture on disk, if a folder was asked for."""

    def __init__(self, profiler: Any, observer: Any = None, recorded: range = range(0)) -> None:
        self.path: Path | None = None
        self._profiler = profiler
        self._observer, self._recorded = observer, recorded
        self._steps_ended = 0
        self._profile: Profile | None = None

    def step(self) -> None:
        """End a step and begin the next. Call it at the end of each pass of your loop."""
        if self._profiler is None:
            raise InputError("This recording has ended. Call run.step() inside the with block.")
        if self._observer and self._steps_ended + 1 == self._recorded.stop:
            self._observer.stop()
        self._profiler.step()
        self._steps_ended += 1
        self._start_observer_if_due()

    def _start_observer_if_due(self) -> None:
        if self._observer and self._steps_ended == self._recorded.start:
            self._observer.start()

    @property
    def profile(self) -> Profile:
        if self._profile is None:
            raise InputError("The profile is there once the with block has ended without an error.")
        return self._profile

    def __repr__(self) -> str:
        return f"Run({self._profile or 'no profile'})"


@contextmanager
def record(
    name: str = "recording",
    *,
    steps: int | None = None,
    warmup: int = 0,
    stacks: bool = True,
    folder: str | os.PathLike[str] | None = None,
    execution_trace: bool = False,
) -> Iterator[Run]:
    """Profile the block, on the NPU if there is one. Afterwards `run.profile` holds the result.

    `run.step()` ends a step. The first `warmup` steps are not recorded, nor any after `steps` more.
    `stacks=False` slows the host less, but findings then have no source line.
    `execution_trace=True` also records data flow, which proves matches but slows the host greatly.
    The profiler's files are kept only if you name a `folder`, in a new folder inside it.
    """
    if not isinstance(name, str):
        raise InputError(f"The first argument is the recording's name, not {name!r}.")
    if steps is not None:
        _check_count("steps", steps, least=1)
    _check_count("warmup", warmup, least=0)
    with ExitStack() as stack:
        if not _profiler_in_use.acquire(blocking=False):
            raise InputError("Another recording is running. End its with block first.")
        stack.callback(_profiler_in_use.release)
        scratch = _new_folder(folder or stack.enter_context(TemporaryDirectory(prefix="npulens_")))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Profiler won't be using warmup")
            profiler = make_profiler(scratch, steps=steps, warmup=warmup, stacks=stacks)
        observer = make_observer(scratch / _EXECUTION_TRACE) if execution_trace else None
        run = Run(profiler, observer, range(warmup, warmup + steps if steps else sys.maxsize))
        try:
            with profiler:
                run._start_observer_if_due()
                yield run
        finally:
            run._profiler = None
            if observer:
                observer.unregister_callback()
        if run._steps_ended < warmup:
            raise _only_warmup(run._steps_ended, warmup)
        capture = _capture_in(scratch)
        if observer and capture.is_dir():
            (scratch / _EXECUTION_TRACE).rename(capture / _EXECUTION_TRACE)
        if folder:
            run.path = capture
            root = capture if capture.is_dir() else scratch
            (root / RECORDING_NAME).write_text(printable(name), encoding="utf-8")
        elif capture.is_dir() and not (capture / FRAMEWORK_OUTPUT).is_dir():
            raise InputError(
                "torch_npu recorded, but did not parse its data; its own messages above may say "
                "why. Pass folder= to keep the raw data."
            )
        profile = load(capture, cache=False)
        # What follows the last `run.step()` is a step only if it did something.
        recorded = run._steps_ended - warmup + (not run._steps_ended or _ends_with_ops(profile))
        if not recorded:
            raise _only_warmup(run._steps_ended, warmup)
        notes = []
        if steps and recorded < steps:
            notes = [f"The block ended after {recorded} of {steps} steps."]
        named = replace(profile.capture, name=name)
        run._profile = replace(profile, capture=named, warnings=[*profile.warnings, *notes])


def _only_warmup(ended: int, warmup: int) -> InputError:
    return InputError(
        f"Nothing was recorded: the block ended after {ended} of {warmup} warm-up steps. "
        "Run more steps than that, and call run.step() at the end of each."
    )


def _ends_with_ops(profile: Profile) -> bool:
    in_last_step = pl.col("start_ns") >= (profile.steps["start_ns"].max() or 0)
    is_op = pl.col("name").str.contains("^(?:aten|npu)::")
    return not profile.slices.filter(in_last_step, is_op).is_empty()


def _check_count(option: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InputError(f"{option} is a whole number of at least {least}, not {value!r}.")


def _new_folder(parent: str | os.PathLike[str]) -> Path:
    folder = Path(parent).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(prefix="recording_", dir=folder))
    except OSError as error:
        raise InputError(f"{folder} cannot hold a recording: {error.strerror}.") from error


def _capture_in(folder: Path) -> Path:
    # torch_npu prints its failures and carries on, so only the missing files tell of one.
    if capture := next((each for each in folder.iterdir() if each.name != _EXECUTION_TRACE), None):
        return capture
    raise InputError(
        "The profiler wrote nothing; its own messages above may say why. "
        "torch_npu's does not work in a process that msprof started."
    )
