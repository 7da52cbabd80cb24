"""What a profile recorded, as threads, tasks and the graph that joins them."""

from dataclasses import dataclass

import polars as pl

from npulens.model.notes import Warn, counted
from npulens.model.profile import Profile
from npulens.replay.edges import events, handovers, host_waits, launching, silent_waits
from npulens.replay.edges.full_queues import full_queue_links
from npulens.replay.edges.stream_waits import stream_wait_links, stream_waits
from npulens.replay.graph import Graph
from npulens.replay.launches import queue_pairs
from npulens.replay.tasks import Tasks, find_tasks
from npulens.replay.threads import Threads

# About five hours. Times stay exact as floats, even where a file has a time stamp of zero.
_HORIZON_NS = 2**44
_KERNEL_LAUNCH = r"LaunchKernel|Node@launch|GraphLaunch"


@dataclass(frozen=True)
class Program:
    threads: Threads
    tasks: Tasks
    # Each Dequeue with its `enqueue`.
    queue: pl.DataFrame
    graph: Graph
    # The host launched work, but the profile has none of it.
    lacks_device: bool


def program_of(profile: Profile, warn: Warn) -> Program:
    horizon = _horizon(profile)
    threads = Threads(profile, horizon)
    queue = queue_pairs(profile, threads)
    tasks = find_tasks(profile, threads, queue, horizon, warn)
    spans = pl.concat(rows.select("start_ns", "end_ns") for rows in (threads.slices, tasks.rows))
    first_ns, last_ns = spans.select(pl.min("start_ns"), pl.max("end_ns")).fill_null(0).row(0)
    links = _links(profile, threads, tasks, queue, first_ns)
    graph = Graph(links, max(tasks.lanes.stop, 1), first_ns, last_ns)
    if graph.cycles:
        warn(
            f"Dependencies form {counted(graph.cycles, 'cycle')}. "
            "One wait in each is kept at its measured length."
        )
    is_launching = threads.enqueues.height or threads.calls_named(_KERNEL_LAUNCH).height
    lacks_device = bool(is_launching) and tasks.rows["is_on_host"].all()
    _warn_of_gaps(profile, threads, tasks, lacks_device, warn)
    return Program(threads, tasks, queue, graph, lacks_device)


def _horizon(profile: Profile) -> pl.Expr:
    starts = (rows["start_ns"] for rows in (profile.steps, profile.kernels, profile.slices))
    known = next((column for column in starts if len(column)), pl.Series([0]))
    middle = known[len(known) // 2]
    return pl.col("start_ns").is_between(middle - _HORIZON_NS, middle + _HORIZON_NS)


def _links(
    profile: Profile, threads: Threads, tasks: Tasks, queue: pl.DataFrame, first_ns: int
) -> pl.DataFrame:
    blocking = launching.blocking_copies(tasks, threads)
    launches = launching.launch_links(tasks, blocking)
    syncs = events.cuda_syncs(profile, threads, tasks)
    if profile.capture.is_ascend:
        recorded = events.ascend_stream_waits(profile, tasks)
    else:
        recorded = events.cuda_stream_waits(syncs, tasks)
    waits = stream_waits(recorded, launches, tasks, threads)
    between_threads = handovers.thread_links(threads, tasks, profile.steps["start_ns"], first_ns)

    calls = host_waits.waiting_calls(threads, tasks)
    if not tasks.rows["is_on_host"].all():
        if threads.calls.is_empty():
            calls = silent_waits.silent_calls(threads, tasks, between_threads)
        elif blocking.is_empty() and not calls["lane"].is_in(threads.ops["lane"].implode()).any():
            reads = silent_waits.reads_of_values(threads, tasks).with_columns(
                scope=pl.lit("device")
            )
            calls = pl.concat([calls, reads], how="diagonal").sort("start_ns")
    draining = host_waits.drain_links(calls, queue, threads, first_ns)
    of_host = pl.concat(
        [
            host_waits.host_wait_links(calls, syncs, waits, tasks, threads),
            silent_waits.host_collective_links(threads, tasks, between_threads),
        ]
    )
    return pl.concat(
        [
            launches,
            silent_waits.launches_of_uncalled(threads, tasks),
            launching.queue_links(queue, threads, first_ns),
            launching.unqueued_call_links(tasks, threads, first_ns),
            full_queue_links(tasks, threads, blocking),
            stream_wait_links(waits, tasks),
            between_threads,
            draining,
            host_waits.copy_links(blocking, tasks),
            silent_waits.with_waiting_ops(of_host, profile, threads),
        ]
    )


def _warn_of_gaps(
    profile: Profile, threads: Threads, tasks: Tasks, lacks_device: bool, warn: Warn
) -> None:
    if lacks_device:
        warn(
            "The host launches device work, but the profile has none of it. "
            "It may have been cut short."
        )
        return
    in_steps = tasks.rows.filter(~pl.col("is_backlog"), ~pl.col("is_on_host"))
    if profile.steps.height:
        in_steps = in_steps.drop_nulls("step")
    unlinked = in_steps.filter(pl.col("call").is_null(), pl.col("cause") != "copy").height
    if unlinked and threads.slices.height:
        warn(
            f"{unlinked:,} of {counted(in_steps.height, 'device task')} have no recorded launch, "
            "so the replay may miss that they wait for the host."
        )
    calls = threads.calls_named(_KERNEL_LAUNCH)
    if tasks.launched.height and profile.steps.height:
        steps_end_ns = (profile.steps["start_ns"] + profile.steps["dur_ns"]).max()
        last_launch_ns = tasks.launched["call_end_ns"].max()
        lost = calls.filter(
            pl.col("start_ns").is_between(pl.lit(last_launch_ns), pl.lit(steps_end_ns), "none")
        )
        if lost.height:
            warn(
                f"The device's tasks stop {counted(lost.height, 'launch', 'launches')} before the "
                "host's do. The capture may have been cut, so its last step may read too short."
            )
