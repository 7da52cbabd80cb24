"""Keeps apart the ranks of a trace that was merged from several.

Each rank numbers its launches from the same start, so an id means something only between a host
process and its own devices. Nothing records which those are.
"""

import re

import polars as pl

from npulens.model.notes import Warn

_NUMBER = re.compile(r"\d+")


def with_owners(
    starts: pl.DataFrame, ends: pl.DataFrame, processes: pl.DataFrame, warn: Warn
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the two sides of links, each with `pid` and `id`, the `owner` in which ids are unique.

    `processes` has the name of each `pid`, as `process`.
    """
    owner, pid = pl.lit(""), pl.col("pid")
    hosts = starts.select("pid", "id").drop_nulls()
    if hosts["pid"].n_unique() == 1 or not hosts.unique()["id"].is_duplicated().any():
        return starts.with_columns(owner=owner), ends.with_columns(owner=owner)
    names = dict(processes.select("pid", "process").iter_rows())
    owners = _owners(hosts.unique(), ends.select("pid", "id").unique(), names, warn)
    return starts.with_columns(owner=pid), ends.with_columns(owner=pid.replace(owners))


def _owners(
    hosts: pl.DataFrame, ends: pl.DataFrame, names: dict[str, str], warn: Warn
) -> dict[str, str]:
    """The host process of each other process: by label, else by the ids it has, else by order."""
    host_pids = sorted(hosts["pid"].unique(), key=_natural)
    others = sorted(set(ends["pid"]) - set(host_pids), key=_natural)
    labels = {pid: _labels(pid, names.get(pid, "")) for pid in (*host_pids, *others)}
    owners = {}
    for place, pid in enumerate(others):
        shared = {host: len(labels[pid] & labels[host]) for host in host_pids}
        fitting = [host for host in host_pids if shared[host] == max(shared.values())]
        if len(fitting) > 1:
            found = hosts.filter(pl.col("pid").is_in(fitting)).join(
                ends.filter(pid=pid), on="id", how="semi"
            )
            counts = dict(found["pid"].value_counts().iter_rows())
            fitting = [
                host
                for host in fitting
                if 2 * counts.get(host, 0) > max(counts.values(), default=-1)
            ]
        in_turn = host_pids[place * len(host_pids) // len(others)]
        owners[pid] = in_turn if in_turn in fitting else fitting[0]
        if len(fitting) > 1:
            warn(
                "Several processes use the same launch ids, and no label says which device is "
                "whose, so they are paired in order of pid. To be sure, give each rank's own "
                "file to load_ranks."
            )
    return owners


def _labels(pid: str, process: str) -> set[str]:
    """What two processes of one rank may share: their name, or their pid but for one number."""
    stems = {pid[: found.start()] + pid[found.end() :] for found in _NUMBER.finditer(pid)}
    ranks = re.findall(r"(?i)(?:rank|[tdpe]p|worker)\W?_?\d+", f"{pid} {process}")
    return (stems | {f"named {process}", *ranks}) - {""}


def _natural(pid: str) -> list[tuple[int, str]]:
    """Sorts `rank2` before `rank10`."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", pid)]
