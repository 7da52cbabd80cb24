"""Collectives that hold the critical path, and whether they wait or transfer."""

from collections.abc import Iterator

import polars as pl

from npulens.advice.advisors.communication_remedies import purpose, remedy_for
from npulens.advice.collectives import ALIKE, described_collectives
from npulens.advice.findings import device_occurrences, host_occurrences, no_occurrences
from npulens.advice.host_calls import slices_named
from npulens.advice.wording import sentences, size
from npulens.advice.workload import step_count, workload_of
from npulens.analysis.breakdown import breakdown
from npulens.model.notes import format_duration
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.model.work_steps import step_at
from npulens.replay.steps import replay_of

_SHARE_OF_PATH = 0.02


def exposed_communication(profile: Profile) -> pl.DataFrame:
    return pl.concat([no_occurrences(), *_findings(profile)])


def _findings(profile: Profile) -> Iterator[pl.DataFrame]:
    if profile.collectives.is_empty():
        return
    workload, path = workload_of(profile), replay_of(profile).path
    on_path = path.filter(cause="communication").group_by("slice").agg(path_ns=pl.sum("dur_ns"))
    subject = ("op_type", "purpose")
    rows = (
        described_collectives(profile)
        .with_columns(
            purpose=purpose(profile.capture.parallel_sizes, workload), least_ns=_least_ns()
        )
        .join(on_path, on="slice", how="left", maintain_order="left")
        .filter(pl.sum("path_ns").over(subject) > int(path["dur_ns"].sum()) * _SHARE_OF_PATH)
    )
    times = breakdown(profile).sum().row(0, named=True)
    hidden_ns = times["communication_ns"] - times["exposed_communication_ns"]
    lone_compute_ns = times["computing_ns"] - hidden_ns
    for alike in rows.partition_by(subject):
        remedy = remedy_for(alike, workload, lone_compute_ns)
        yield device_occurrences(
            profile,
            alike.with_columns(new_ns=remedy.new_ns, time_ns="exposed_ns"),
            advisor="exposed_communication",
            title=remedy.title,
            advice=sentences(_evidence(profile, alike, lone_compute_ns), remedy.advice),
            code=remedy.code,
            area=remedy.area,
            assumption=remedy.assumption,
        )


def host_collectives(profile: Profile) -> pl.DataFrame:
    """Gloo's collectives, which run on threads of the host."""
    path = replay_of(profile).path
    held = (
        path.filter(cause="communication")
        .join(profile.collectives, on="slice", how="anti")
        .group_by(id="slice")
        .agg(path_ns=pl.sum("dur_ns"))
    )
    calls = slices_named(profile, "host_ops", "^gloo:").join(held, on="id", how="left")
    if profile.steps.height:
        calls = calls.filter(step_at(profile, as_ints(calls["start_ns"])).is_not_null())
    calls = calls.filter(
        pl.sum("path_ns").over("name") > int(path["dur_ns"].sum()) * _SHARE_OF_PATH
    )
    return host_occurrences(
        profile,
        calls.with_columns(
            title=pl.format("The step waits for {}", "name"), scaled=pl.concat_list("id")
        ),
        advisor="exposed_communication",
        advice="Gloo runs on the CPU, and one rank's profile does not tell transfer from waiting: "
        "check first whether another rank arrives late. If none does, communicate less often, and "
        "use the accelerator's own backend for tensors that live on one.",
        area="communication",
        factor=0.5,
        assumption="They take half as long. A yardstick, not a forecast.",
    )


def _least_ns() -> pl.Expr:
    """How long a collective takes when no rank is late. Null if nothing tells."""
    dur, size = pl.col("dur_ns"), pl.col("bytes")
    best_speed = (size / dur.clip(1)).max().over(ALIKE)
    # A small message never reaches the bandwidth of a large one.
    by_size = (size / best_speed).fill_nan(0).clip(dur.min().over(ALIKE))
    by_size = pl.when(size.count().over(ALIKE) > 1).then(by_size)
    only_waited = pl.when(pl.col("wait_ns") > 0).then(dur - pl.col("wait_ns"))
    return pl.coalesce("transfer_ns", only_waited, by_size).clip(0, dur)


def _evidence(profile: Profile, alike: pl.DataFrame, lone_compute_ns: int) -> str:
    steps = step_count(profile)
    total = alike.select(pl.sum("dur_ns", "exposed_ns", "bytes", "transfer_ns")).row(0, named=True)

    def each_step(ns: float) -> str:
        return format_duration(ns / steps)

    opening = (
        f"These collectives run for {each_step(total['dur_ns'])}{' a step' * (steps > 1)}, "
        f"{each_step(total['exposed_ns'])} of it with no compute beside them."
    )
    volume = links = None
    could_hide = alike["purpose"][0] not in ("pipeline", "embeddings")
    if total["bytes"]:
        sized = alike.drop_nulls("bytes")
        speed = total["bytes"] / max(sized["dur_ns"].sum(), 1)
        volume = f"They move {size(total['bytes'] / steps)}, at {speed:.3g} GB/s overall."
    if total["transfer_ns"]:
        links = f"The transfers themselves take {each_step(total['transfer_ns'])}"
        link = alike.drop_nulls("link_gb_per_s").sort("dur_ns").tail(1)
        for transport, speed in link.select("transport", "link_gb_per_s").iter_rows():
            links += f", at {speed:.3g} GB/s on each {transport} link"
        links += "."
    overlap = f"Overlap could hide {each_step(min(lone_compute_ns, total['exposed_ns']))} at most"
    if lone_compute_ns < total["exposed_ns"]:
        overlap += ": the step has no more compute"
    return sentences(opening, volume, f"{overlap}." if could_hide else None, links)
