"""Runs one task for each rank: on local processes, or on the user's executor."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

from tqdm import tqdm

from npulens.errors import InputError
from npulens.model.progress import bar_stream, has_live_stderr

# Each worker holds a whole profile, so memory runs out before a large host's cores do.
_MOST_WORKERS = 8
_DEATHS_ALLOWED = 2
_CONNECT_S = 10
_KILLS_WORKERS = "The process that read it died twice, perhaps for lack of memory."


class DaskClient(Protocol):
    def get_executor(self, *, pure: bool) -> Executor: ...


_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")
_Tasks: TypeAlias = dict[_Key, Callable[[], _Result]]
_Record: TypeAlias = Callable[[_Key, _Result | str], None]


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

    def run(self, tasks: Mapping[_Key, Callable[[], _Result]]) -> dict[_Key, _Result | str]:
        """Each task's result, or why there is none."""
        outcomes: dict[_Key, _Result | str] = {}
        is_quiet = not (self.shows_progress and has_live_stderr())
        with tqdm(
            desc="Reading",
            total=len(tasks),
            unit="rank",
            delay=0.5,
            leave=False,
            disable=is_quiet,
            file=bar_stream(),
        ) as bar:

            def record(key: _Key, outcome: _Result | str) -> None:
                outcomes[key] = outcome
                bar.update()

            left = dict(tasks)
            if self.executor is not None and not _is_closed(self.executor):
                left = _run_on(_as_executor(self.executor), left, record)
            _run_locally(self.count, left, record)
        return {key: outcomes[key] for key in tasks}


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


def _is_closed(executor: Executor | DaskClient) -> bool:
    """A job outlives the `with` block of its executor, and may have to read its ranks again."""
    if hasattr(executor, "get_executor"):
        return getattr(executor, "status", None) in ("closing", "closed")
    try:
        executor.submit(int).cancel()
    except RuntimeError:
        return True
    return False


def _run_on(
    executor: Executor, tasks: _Tasks[_Key, _Result], record: _Record[_Key, _Result]
) -> _Tasks[_Key, _Result]:
    """Returns the tasks that were not done because a worker died and broke the executor."""
    futures = {}
    left = dict(tasks)
    try:
        with suppress(BrokenExecutor):
            for key, task in tasks.items():
                futures[executor.submit(task)] = key
        for future in as_completed(futures):
            error = future.exception()
            if not isinstance(error, BrokenExecutor):
                record(futures[future], future.result() if error is None else _reason(error))
                del left[futures[future]]
    finally:
        # After an interrupt, the user's executor must not go on with our queue.
        for future in futures:
            future.cancel()
    return left


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _run_locally(
    count: int | None, tasks: _Tasks[_Key, _Result], record: _Record[_Key, _Result]
) -> None:
    """Each death halves the workers. That frees memory, and at one it shows who is to blame."""
    # Unlike multiprocessing, loky neither forks Polars' threads nor runs the user's script again.
    import loky

    cores = loky.cpu_count()
    count = min(count or min(cores, _MOST_WORKERS), len(tasks))
    deaths: Counter[_Key] = Counter()
    while tasks:
        threads = os.environ.get("POLARS_MAX_THREADS", str(max(cores // count, 1)))
        pool = loky.ProcessPoolExecutor(count, env={"POLARS_MAX_THREADS": threads})
        try:
            with warnings.catch_warnings():
                # loky replaces a worker that has grown, which loses nothing.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                tasks = _run_on(pool, tasks, record)
        finally:
            # Only an interrupt or a death leaves work running.
            pool.shutdown(kill_workers=bool(tasks))
        if tasks and count == 1:
            first = next(iter(tasks))
            deaths[first] += 1
            if deaths[first] == _DEATHS_ALLOWED:
                del tasks[first]
                record(first, _KILLS_WORKERS)
        count = max(count // 2, 1)
