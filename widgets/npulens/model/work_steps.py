"""Which step a piece of device work belongs to. `docs/steps-and-communication.md` has the rules.

The device lags behind the host, so work belongs to the step that launched it, whenever it ran.
"""

import numpy as np
import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.device_tasks import device_tasks
from npulens.model.lookup import recorded_args, slices_on, step_marks
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import DEVICE_KINDS, Ints, as_ints, conform

# Times outside all steps keep their order under these numbers, until they become null.
_BEFORE, _AFTER = -(2**62), 2**62
_WORK = pl.Schema(
    dict.fromkeys(
        ["slice", "step", "device", "start_ns", "dur_ns", "launcher", "launch_call"], pl.Int64
    )
)
_STEP, _START = pl.col("step"), pl.col("start_ns")
_END = _START + pl.col("dur_ns")
_OR_NULL = pl.when(_STEP.is_between(_BEFORE, _AFTER, closed="none")).then(_STEP)


def step_at(profile: Profile, time_ns: Ints) -> pl.Series:
    """The step that the host was in at each time. Null before the first and after the last."""
    return _periods(profile.steps, time_ns).to_frame().select(_OR_NULL).to_series()


def device_work(profile: Profile) -> pl.DataFrame:
    """Kernels and collectives, once each and in order of time.

    Columns: slice, step, device, start_ns, dur_ns, launcher, launch_call, is_collective, track, and
    `turn`, which numbers in order the steps and the times before and after them.
    """
    return _placed_work(profile).with_columns(_OR_NULL, turn=_STEP.rank("dense"))


@once_per_profile
def device_slice_steps(profile: Profile) -> pl.DataFrame:
    """The `step` of every `slice` on a device, copies, events and annotations included."""
    work, flows = _placed_work(profile), profile.flows
    tasks = slices_on(profile, pl.col("kind").is_in(DEVICE_KINDS)).rename({"id": "slice"})
    launches = (
        flows.join(tasks, left_on="source", right_on="slice", how="anti")
        .group_by(slice="target")
        .agg(pl.col("source").min())
    )
    others = (
        tasks.select("slice", "track", "device", "start_ns", "dur_ns")
        .join(work, on="slice", how="anti")
        .join(
            device_tasks(profile).select("slice", "launcher", "launch_call"), on="slice", how="left"
        )
        .join(launches, on="slice", how="left")
        .with_columns(pl.col("launch_call").fill_null(pl.col("source")))
    )
    others = _with_launch_steps(profile, conform(others, _WORK))
    return _inferred(profile, pl.concat([work, others], how="diagonal")).select("slice", _OR_NULL)


def time_in_step(profile: Profile, tasks: pl.DataFrame) -> pl.Series:
    """When each task was launched, moved if need be to lie in its own step and in no other.

    A test of this against a step's span agrees with `device_work`, and a saved page can make it.
    """
    launch = tasks["launcher"].fill_null(tasks["launch_call"])
    time_ns = profile.slices["start_ns"].gather(launch).fill_null(tasks["start_ns"])
    if profile.steps.is_empty():
        return time_ns
    bounds = profile.steps.unique("step", keep="first", maintain_order=True).select(
        "step",
        first_ns=pl.max_horizontal(_START, _END.shift()).clip(upper_bound=_END - 1),
        last_ns=pl.min_horizontal(_END, _START.shift(-1)) - 1,
    )
    moved = (
        pl.when(_STEP.is_not_null())
        .then(pl.max_horizontal("first_ns", pl.min_horizontal("last_ns", time_ns)))
        .when(step_at(profile, as_ints(time_ns)).is_null())
        .then(time_ns)
        .otherwise(profile.duration_ns)
    )
    return (
        tasks.select("slice")
        .join(device_slice_steps(profile), on="slice", how="left", maintain_order="left")
        .join(bounds, on="step", how="left", maintain_order="left")
        .select(moved.alias("start_ns"))
        .to_series()
    )


def main_track(work: pl.DataFrame) -> int:
    """Of one device's work, the track that computes longest."""
    busy = work.group_by("track").agg(
        computing_ns=pl.col("dur_ns").filter(~pl.col("is_collective")).sum(),
        busy_ns=pl.col("dur_ns").sum(),
    )
    return int(busy.sort("computing_ns", "busy_ns", "track")["track"][-1])


@once_per_profile
def _placed_work(profile: Profile) -> pl.DataFrame:
    compute = conform(profile.kernels, _WORK).select(*_WORK)
    compute = compute.filter(~pl.col("slice").is_in(profile.collectives["slice"].implode()))
    work = pl.concat(
        conform(table, _WORK).select(*_WORK, is_collective=pl.lit(table is not compute))
        for table in (compute, profile.collectives)
    )
    work = work.with_columns(profile.slices["track"].gather(work["slice"]))
    return _inferred(profile, _with_launch_steps(profile, work))


def _periods(steps: pl.DataFrame, time_ns: Ints) -> pl.Series:
    """A step lasts until the next begins, since the profiler's own calls lie between them."""
    numbers = np.append(_BEFORE, as_ints(steps["step"]))
    periods = numbers[as_ints(steps["start_ns"]).searchsorted(time_ns, "right")]
    if steps.height:
        periods[time_ns >= steps.select(_END.max()).item()] = _AFTER
    return pl.Series("step", periods, pl.Int64)


def _with_launch_steps(profile: Profile, tasks: pl.DataFrame) -> pl.DataFrame:
    """`step` from the time of the launch, or else as a kernel table gave it."""
    launch = tasks.select(pl.coalesce("launcher", "launch_call")).to_series()
    if not launch.count():
        return tasks
    launch_ns = as_ints(profile.slices["start_ns"].gather(launch))
    periods = _periods(profile.steps, launch_ns)
    marks = step_marks(profile)
    if marks["pid"].n_unique() > 1:
        # Each rank of a merged or stacked profile begins its steps at its own time.
        process = _process_of(profile, launch)
        for (pid,), own in marks.group_by("pid"):
            rows = as_ints((process == pid).arg_true())
            periods = periods.scatter(rows, _periods(own, launch_ns[rows]))
    launched_in = pl.when(launch.is_not_null()).then(periods)
    order = (
        (launched_in, _STEP)
        if marks.height or profile.steps["is_inferred"].any()
        else (_STEP, launched_in)
    )
    return tasks.with_columns(step=pl.coalesce(order))


def _process_of(profile: Profile, ids: pl.Series) -> pl.Series:
    return profile.tracks["pid"].gather(profile.slices["track"].gather(ids))


def _inferred(profile: Profile, tasks: pl.DataFrame) -> pl.DataFrame:
    """In order of time, with a `step` for the tasks that have no record of their launch."""
    device = pl.col("device")
    only_device = pl.when(device.min() == device.max()).then(device.min())
    tasks = tasks.with_columns(device.fill_null(only_device))
    if tasks["step"].has_nulls():
        # An annotation begins at the same time as the work that it stands for.
        in_order = tasks.sort("start_ns", pl.col("is_collective").is_null(), _STEP.is_null())
        tasks = pl.concat(_by_neighbours(profile, each) for each in in_order.partition_by("device"))
    # Kernels mostly come in order already, which costs far less to check than to make.
    is_later = (_START.diff() > 0) | ((_START.diff() == 0) & (pl.col("slice").diff() > 0))
    return tasks if tasks.select(is_later.all()).item() else tasks.sort("start_ns", "slice")


def _by_neighbours(profile: Profile, tasks: pl.DataFrame) -> pl.DataFrame:
    """One device's tasks. Only kernels and collectives have `is_collective`."""
    ran_in = _periods(profile.steps, as_ints(tasks["start_ns"]))
    # The device may still be running the last step after the host has left it.
    ran_in = ran_in.replace(
        _AFTER, profile.steps["step"].last() if profile.steps.height else _AFTER
    )
    is_work = pl.col("is_collective").is_not_null()
    if tasks.filter(is_work)["step"].count() == 0:
        return tasks.with_columns(_STEP.fill_null(ran_in))
    tasks = tasks.with_columns(
        step=pl.when(_is_backlog(profile, tasks)).then(_BEFORE).otherwise(_STEP),
        busy_until=pl.when(is_work).then(_END).fill_null(-1).cum_max().shift(fill_value=-1),
    )
    # If the device stood idle while the host began a step, it had finished the steps before.
    caught_up = pl.lit(ran_in) > _periods(profile.steps, as_ints(tasks["busy_until"]))
    lead = pl.coalesce(pl.when(is_work).then(_STEP), pl.when(caught_up).then(ran_in))
    # A stream runs its tasks in the order of their launch.
    earliest, latest = _STEP.forward_fill().over("track"), _STEP.backward_fill().over("track")
    guess = pl.max_horizontal(lead.forward_fill().fill_null(_BEFORE), earliest)
    return tasks.with_columns(_STEP.fill_null(pl.min_horizontal(guess, latest))).drop("busy_until")


def _is_backlog(profile: Profile, tasks: pl.DataFrame) -> pl.Series:
    """Whether each task was launched before the capture began."""
    is_known = _STEP.is_not_null()
    is_leading = (is_known.cum_sum().over("track") == 0) & pl.col("is_collective").is_not_null()
    leading = tasks.select(is_leading).to_series()
    if not leading.any():
        return leading
    known = tasks.filter(is_known, pl.col("is_collective").is_not_null())
    caught_up_ns = known.filter(track=main_track(known))["start_ns"].min()
    # Runtimes number their calls in order, and a task carries the number of its call.
    number = int_arg("correlation", "connection_id")
    calls = slices_on(profile, pl.col("kind") == "runtime").select(number).to_series()
    calls = calls.filter(calls > 0)
    first, last = (pl.lit(bound, pl.Int64) for bound in (calls.min(), calls.max()))
    is_older = (
        pl.when(number.is_between(first, last))
        .then(False)
        .when(number.is_between(1, first))
        .then(True)
        .otherwise(caught_up_ns > _START)
    )
    args = recorded_args(profile).gather(tasks["slice"])
    return tasks.with_columns(args).select(is_older & leading).to_series()
