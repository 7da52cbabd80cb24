"""The ranks of one job."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path

import polars as pl

from npulens.advice.rules.rulebook import Rules, portable
from npulens.errors import InputError, input_errors, printable
from npulens.model.notes import counted
from npulens.model.profile import Profile
from npulens.ranks.advice.advise import Diagnosis, diagnose, job_advice
from npulens.ranks.advice.facts import Facts
from npulens.ranks.clocks import AlignOn, Clocks, align_clocks
from npulens.ranks.lateness import find_arrivals, per_collective, per_rank, who_is_late
from npulens.ranks.links import find_links
from npulens.ranks.numbering import number_ranks
from npulens.ranks.replay.path import job_path
from npulens.ranks.replay.stand_ins import find_stand_ins
from npulens.ranks.replay.steps import JobReplay
from npulens.ranks.rereading import Reader, Rereading
from npulens.ranks.stack import stack_profiles
from npulens.ranks.stages import schedule_of, stage_table
from npulens.ranks.structure import Structure, structure_of
from npulens.ranks.summary import RankSummary, gathered, summarise
from npulens.ranks.timing import timed_calls
from npulens.ranks.wording import listed, named_ranks, warnings_by_rank
from npulens.ranks.workers import DaskClient, Workers
from npulens.readers.capture_files import as_path
from npulens.readers.communication_table import Communication, users_entries
from npulens.readers.locate import captures_below

# They are all in memory at once.
MOST_STACKED = 16


@dataclass(frozen=True, eq=False, repr=False)
class Ranks:
    """Summaries of a job's ranks. Make one with `load_ranks`; `docs/ranks.md` has the columns.

    Iterating gives the rank numbers, and `ranks[3]` reads the whole profile of one.
    """

    name: str
    # The `path` and `error` of each capture that could not be read.
    failures: pl.DataFrame
    warnings: list[str]
    align_on: AlignOn
    _summaries: Mapping[int, RankSummary]
    _structure: Structure
    _workers: Workers
    _read: Reader

    def __post_init__(self) -> None:
        # Now, so that a wrong `align_on` is refused at once.
        _ = self._clocks

    def __len__(self) -> int:
        return len(self._summaries)

    def __iter__(self) -> Iterator[int]:
        return iter(self._summaries)

    def __getitem__(self, rank: int) -> Profile:
        rank = self._known(rank)
        profile = self._read(self._summaries[rank].path, progress=self._workers.shows_progress)
        return replace(profile, capture=replace(profile.capture, rank=rank))

    @property
    def verdict(self) -> str:
        """What limits the job's step."""
        return self._diagnosis.verdict

    @property
    def steps(self) -> pl.DataFrame:
        """One row per `step` of the whole job, with its `start_ns` and `dur_ns`."""
        return self._facts.replay.steps.clone()

    @property
    def captures(self) -> pl.DataFrame:
        """One row per rank: its file, its size, and how its clock was moved."""
        return self._recorded.join(self._clocks.shifts, on="rank", maintain_order="left")

    @cached_property
    def arrivals(self) -> pl.DataFrame:
        """One row per rank in each matched collective: its waiting and its transfer."""
        return find_arrivals(self._calls)

    @cached_property
    def collectives(self) -> pl.DataFrame:
        """One row per matched collective: the rank that came last, and what it was doing."""
        return per_collective(self.arrivals)

    @cached_property
    def lateness(self) -> pl.DataFrame:
        """One row per rank, the latest first."""
        return per_rank(self.arrivals, self._recorded)

    @property
    def groups(self) -> pl.DataFrame:
        """One row per process group: its `name` and its global `ranks`."""
        return self._structure.groups.drop("group")

    @cached_property
    def stages(self) -> pl.DataFrame:
        """One row per rank: its pipeline `stage`, and its `bubble_ns` in a mean step."""
        return stage_table(self._structure.places, self._calls, self._gathered("steps"))

    @cached_property
    def schedule(self) -> pl.DataFrame:
        """The spans in which each rank of a pipeline computes, sends or waits."""
        passes = self._gathered("passes")
        return schedule_of(self._structure.places, self._calls, passes, self._clocks.shifts)

    @cached_property
    def links(self) -> pl.DataFrame:
        """One row per `source` and `target` rank, transport and group: bytes, time, bandwidth."""
        traffic, groups = self._gathered("traffic"), self._structure.groups
        return find_links(traffic, self._calls, groups, has_all_ranks=not self.missing)

    @property
    def world_size(self) -> int | None:
        """The number of ranks in the whole job, if the captures state it."""
        return self._structure.world_size

    @property
    def missing(self) -> list[int]:
        """The ranks that the job is known to have, and that were not read."""
        return list(self._structure.missing)

    @property
    def alignment(self) -> str:
        """How the clocks were aligned."""
        return self._clocks.description

    @property
    def is_synthetic(self) -> bool:
        return any(summary.capture.is_synthetic for summary in self._summaries.values())

    def aligned(self, on: AlignOn) -> "Ranks":
        """The same ranks, on all "collectives", as "recorded", or on the id of one collective."""
        return replace(self, align_on=on)

    def stack(self, ranks: Iterable[int]) -> Profile:
        """Read these ranks into one profile, on the time axis of `collectives`."""
        chosen = self._stackable(ranks)
        if not chosen:
            raise InputError("Give at least one rank to stack.")
        shifts_ns = dict(self._clocks.shifts.select("rank", "shift_ns").iter_rows())
        name = f"{self.name}, {named_ranks(chosen)}"
        profiles = {rank: self[rank] for rank in chosen}
        return stack_profiles(profiles, shifts_ns, self._clocks.origin_ns, name)

    def _stackable(self, ranks: Iterable[int]) -> list[int]:
        if not isinstance(ranks, Iterable):
            raise InputError(f"Give a list of ranks to stack, such as [0, 1], not {ranks!r}.")
        chosen = list(dict.fromkeys(map(self._known, ranks)))
        if len(chosen) > MOST_STACKED:
            raise InputError(f"At most {MOST_STACKED} ranks stack at once, not {len(chosen)}.")
        return chosen

    def _known(self, rank: object) -> int:
        if not isinstance(rank, Integral) or int(rank) not in self._summaries:
            raise InputError(f"{self.name} has no rank {rank!r}. It has {listed(self)}.")
        return int(rank)

    @cached_property
    def _recorded(self) -> pl.DataFrame:
        rows = [
            (rank, printable(str(each.path)), each.origin_ns, each.duration_ns, each.slice_count)
            for rank, each in self._summaries.items()
        ]
        return pl.DataFrame(rows, ["rank", "path", "origin_ns", "dur_ns", "slices"], orient="row")

    @cached_property
    def _clocks(self) -> Clocks:
        origins = self._recorded.select("rank", "origin_ns")
        return align_clocks(origins, self._structure.members, self.align_on)

    @cached_property
    def _calls(self) -> pl.DataFrame:
        return timed_calls(self._structure.calls, self._clocks.shifts)

    @cached_property
    def _facts(self) -> Facts:
        graphs = {rank: summary.graph for rank, summary in self._summaries.items()}
        return Facts(
            self._summaries,
            JobReplay(graphs, self._calls, self._clocks.shifts),
            find_stand_ins(self._summaries, self._structure.places),
            self.missing,
            *(self._calls, self.arrivals, self.lateness, self.stages, self.links),
        )

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return diagnose(self._facts)

    @cached_property
    def _advice(self) -> pl.DataFrame:
        return job_advice(self._facts, self._diagnosis.findings)

    @cached_property
    def _path(self) -> pl.DataFrame:
        return job_path(self._facts.replay, self._clocks.shifts, self._rereading)

    @property
    def _rereading(self) -> Rereading:
        return Rereading(self._summaries, self._read, self._workers)

    def _gathered(self, frame: str) -> pl.DataFrame:
        """A frame of `RankSummary` for all ranks."""
        return gathered(self._summaries, frame)

    def _with_rules(self, rules: Rules) -> "Ranks":
        """Other rules mean reading the ranks again."""
        if rules is None:
            return self
        task = partial(summarise, rules=portable(rules))
        tasks = {rank: partial(task, path=each.path) for rank, each in self._summaries.items()}
        return replace(self, _summaries=self._rereading.run(tasks))

    def __repr__(self) -> str:
        synthetic = " (synthetic)" if self.is_synthetic else ""
        lines = [
            f"Ranks {self.name!r}: {counted(len(self), 'rank')}, "
            f"{counted(self.collectives.height, 'matched collective')}{synthetic}",
            self.verdict,
            who_is_late(self.lateness),
            self.alignment,
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n  ".join(lines)


def load_ranks(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    executor: Executor | DaskClient | None = None,
    workers: int | None = None,
    communication: Communication = None,
    cache: bool | str | os.PathLike[str] = True,
    progress: bool = True,
) -> Ranks:
    """Summarise every capture in a job's folder, or in a list of paths, as one task each.

    Tasks run on `workers` local processes, or on `executor`: a `dask.distributed.Client` or any
    `concurrent.futures` executor whose workers see the same files.
    `communication` and `cache` are as for `load`.
    A capture that cannot be read is listed in `failures` and `warnings`, and the others load.
    """
    pool = Workers(executor, workers, progress)
    with input_errors(path):
        root, paths = _find_captures(path)
    kept = _absolute(cache) if isinstance(cache, str | os.PathLike) else bool(cache)
    reader = Reader(kept, users_entries(communication))
    outcomes = pool.run({path: partial(_read_and_summarise, reader, path) for path in paths})
    errors = {path: error for path, error in outcomes.items() if isinstance(error, str)}
    if len(errors) == len(paths):
        hint = " Every worker must see the files at this same path." if executor else ""
        raise InputError(f"No capture in {root} could be read. {errors[paths[0]]}{hint}")

    warnings = [f"{path.relative_to(root)} is left out. {error}" for path, error in errors.items()]
    read = [outcome for outcome in outcomes.values() if isinstance(outcome, RankSummary)]
    summaries = number_ranks(read, root, warnings.append)
    structure = structure_of(summaries, warnings.append)
    warnings += warnings_by_rank({rank: each.warnings for rank, each in summaries.items()})
    failures = pl.DataFrame(
        [[printable(str(path)) for path in errors], list(map(printable, errors.values()))],
        {"path": pl.String, "error": pl.String},
        orient="col",
    )
    name, warnings = printable(root.name), list(map(printable, warnings))
    return Ranks(name, failures, warnings, "collectives", summaries, structure, pool, reader)


def _read_and_summarise(read: Reader, path: Path) -> RankSummary:
    return summarise(read(path), path)


def is_job(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a folder of several captures."""
    with input_errors(path):
        folder = _absolute(path)
        return folder.is_dir() and len(captures_below(folder)) > 1


def _find_captures(given: object) -> tuple[Path, list[Path]]:
    """The folder that holds them all, and the captures."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    found: list[Path] = []
    for path in map(_absolute, several):
        if not path.exists():
            raise InputError(f"{path} does not exist. Give the folder that holds the captures.")
        captures = captures_below(path) if path.is_dir() else [path]
        if not captures:
            raise InputError(f"{path} holds no capture folder, profiler database or JSON trace.")
        found += captures
    if not found:
        raise InputError("The list of captures is empty.")
    return Path(os.path.commonpath([path.parent for path in found])), list(dict.fromkeys(found))


def _absolute(path: object) -> Path:
    """Workers may run in another folder."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Give a job's folder or a list of its captures' paths, not a {type(path).__name__}."
        )
    return as_path(path, "A capture").resolve()
