"""Runs one task for each capture: on local processes, or on the user's executor."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from tqdm import tqdm

from npulens.errors import InputError
from npulens.model.progress import has_live_stderr
from npulens.ranks.summary import RankSummary

# Each worker holds a whole profile, so memory runs out before a large host's cores do.
_MOST_WORKERS = 8
_DEATHS_ALLOWED = 2
_CONNECT_S = 10
_KILLS_WORKERS = "The process that read it died twice, perhaps for lack of memory."


class DaskClient(Protocol):
    def get_executor(self, *, pure: bool) -> Executor: ...


Task: TypeAlias = Callable[[Path], RankSummary]
# A summary, or why there is none.
Outcome: TypeAlias = RankSummary | str
_Record: TypeAlias = Callable[[Path, Outcome], None]


@dataclass(frozen=True)
class Workers:
    executor: Executor | DaskClient | None
    count: int | None
    shows_progress: bool

    def __post_init__(self) -> None:
        if self.count is not None and (not isinstance(self.count, int) or self.count < 1):
            raise InputError(f"workers must be a whole number of at least 1, not {self.count!r}.")
        if self.executor is not None and self.count is not None:
            raise InputError("workers counts local processes. Give it or an executor, not both.")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(
                "executor must be a dask.distributed Client or a concurrent.futures executor, "
                f"not {self.executor!r}."
            )

    def run(self, task: Task, paths: Sequence[Path]) -> dict[Path, Outcome]:
        outcomes: dict[Path, Outcome] = {}
        is_quiet = not (self.shows_progress and has_live_stderr())
        with tqdm(
            desc="Reading", total=len(paths), unit="rank", delay=0.5, leave=False, disable=is_quiet
        ) as bar:

            def record(path: Path, outcome: Outcome) -> None:
                outcomes[path] = outcome
                bar.update()

            left = list(paths)
            if self.executor is not None:
                left = _run_on(_as_executor(self.executor), task, left, record)
            _run_locally(self.count, task, left, record)
        return {path: outcomes[path] for path in paths}


@contextmanager
def dask_client(address: str) -> Iterator[DaskClient]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Run: pip install 'npulens[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            raise InputError(
                f"The scheduler at {address} has no workers. Run: dask worker {address}"
            )
        yield client


def _as_executor(executor: Executor | DaskClient) -> Executor:
    # Dask would take a pure task's old result, though the files may have changed.
    return executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor


def _run_on(executor: Executor, task: Task, paths: list[Path], record: _Record) -> list[Path]:
    """Returns the paths that were not done because a worker died and broke the executor."""
    futures = {}
    left = dict.fromkeys(paths)
    try:
        with suppress(BrokenExecutor):
            for path in paths:
                futures[executor.submit(task, path)] = path
        for future in as_completed(futures):
            error = future.exception()
            if not isinstance(error, BrokenExecutor):
                record(futures[future], future.result() if error is None else _reason(error))
                del left[futures[future]]
    finally:
        # After an interrupt, the user's executor must not go on with our queue.
        for future in futures:
            future.cancel()
    return list(left)


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _run_locally(count: int | None, task: Task, paths: list[Path], record: _Record) -> None:
    """Each death halves the workers. That frees memory, and at one it shows who is to blame."""
    # Unlike multiprocessing, loky neither forks Polars' threads nor runs the user's script again.
    import loky

    cores = loky.cpu_count()
    count = min(count or min(cores, _MOST_WORKERS), len(paths))
    deaths: Counter[Path] = Counter()
    while paths:
        threads = os.environ.get("POLARS_MAX_THREADS", str(max(cores // count, 1)))
        pool = loky.ProcessPoolExecutor(count, env={"POLARS_MAX_THREADS": threads})
        try:
            with warnings.catch_warnings():
                # loky replaces a worker that has grown, which loses nothing.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                paths = _run_on(pool, task, paths, record)
        finally:
            # Only an interrupt or a death leaves work running.
            pool.shutdown(kill_workers=bool(paths))
        if paths and count == 1:
            deaths[paths[0]] += 1
            if deaths[paths[0]] == _DEATHS_ALLOWED:
                record(paths.pop(0), _KILLS_WORKERS)
        count = max(count // 2, 1)
