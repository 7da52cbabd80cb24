"""Reads some ranks again, for an answer that their summaries do not hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.ranks.summary import Summaries
from npulens.ranks.workers import Workers
from npulens.readers.communication_table import KernelEntry
from npulens.readers.load import load

# Fewer slices are read in less time than it takes to start processes.
_FEW_SLICES = 200_000
_FEW_RANKS = 16

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Reader:
    cache: bool | Path
    communication: tuple[KernelEntry, ...]

    def __call__(self, path: Path, *, progress: bool = False) -> Profile:
        return load(path, cache=self.cache, communication=self.communication, progress=progress)


@dataclass(frozen=True)
class Rereading:
    summaries: Summaries
    read: Reader
    workers: Workers

    def run(self, tasks: Mapping[int, Callable[[Profile], _Result]]) -> dict[int, _Result]:
        """Each task on its rank's profile."""
        chosen = {rank: self.summaries[rank] for rank in tasks}
        calls = {
            rank: partial(_on_profile, tasks[rank], self.read, each.path, each.slice_count)
            for rank, each in chosen.items()
        }
        is_small = sum(each.slice_count for each in chosen.values()) < _FEW_SLICES
        if is_small and len(chosen) <= _FEW_RANKS:
            return {rank: call() for rank, call in calls.items()}
        results = {}
        for rank, outcome in self.workers.run(calls).items():
            if isinstance(outcome, str):
                raise InputError(f"Rank {rank} could not be read again. {outcome}")
            results[rank] = outcome
        return results


def _on_profile(
    task: Callable[[Profile], _Result], read: Reader, path: Path, slice_count: int
) -> _Result:
    profile = read(path)
    if profile.slices.height != slice_count:
        raise InputError(f"{path} has changed since the job was loaded. Load the job again.")
    return task(profile)
