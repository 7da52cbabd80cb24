"""The ways in which two runs differ that make their times hard to compare."""

from collections.abc import Iterator, Sequence

import polars as pl

from npulens.analysis.operators import Subject
from npulens.chips.identify import identify
from npulens.comparison.drift import Drift
from npulens.comparison.side import Side
from npulens.model.lookup import recorded_stacks
from npulens.model.profile import Profile
from npulens.model.step_kinds import step_kinds, steps_of_kind

# A rewrite drops or adds a few shapes. Another batch size replaces many, in both directions.
_RESHAPED_SHARE = 0.1
# A change of this share of the step is worth finding.
_NOTABLE_SHARE = 0.05


def caveats(before: Side, after: Side) -> list[str]:
    """The gravest first, since a view has room for only a few."""
    sides = {"before": before, "after": after}
    profiles = before.profile, after.profile
    found = [
        f"{name.title()}: the fused calls ran on a stand-in for torch_npu, not on an NPU. Its "
        "times say nothing of the gain, so no change is given. Calls and findings still compare."
        for name, side in sides.items()
        if side.is_stand_in
    ]
    found += [
        f"{name.title()}: synthetic. Its times are modelled, not measured."
        for name, side in sides.items()
        if side.profile.capture.is_synthetic
    ]
    found += [
        *_hardware(*profiles),
        *_kinds(before, after),
        *_shapes(before, after),
        *_settings(*profiles),
    ]
    found += [f"{name.title()}: {note}" for name, side in sides.items() for note in _own(side)]
    if single := [name for name, side in sides.items() if side.steps.height < 2]:
        found.append(
            f"There is only one step {' and one '.join(single)}, so noise cannot be told from "
            "change. Record five or more."
        )
    return found


def undecided(breakdown: pl.DataFrame, drift: Drift | None) -> list[str]:
    """A warning, if the step has no verdict and noise could hide a change that matters."""
    step = breakdown.filter(pl.col("part") == "step", pl.col("verdict") == "noise")
    share = step.select((pl.col("noise_ns") / pl.col("before_ns")).first()).item()
    if share is None or not share >= _NOTABLE_SHARE:
        return []
    if drift and abs(drift.shift) >= max(_NOTABLE_SHARE, min(drift.whole, share) / 2):
        way = "more" if drift.shift > 0 else "less"
        cause = (
            f"Ops that do the same work in both runs typically take {abs(drift.shift):.0%} {way} "
            "time after. Unless your change affects every op, that is the machine."
        )
    elif drift and drift.whole >= _NOTABLE_SHARE:
        cause = "The host's speed varies, even in ops that do the same work in both runs."
    else:
        cause = "The steps vary in length."
    return [
        f"This pair of runs cannot tell whether the step changed: noise is ±{share:.0%}. {cause} "
        "Record both again, on a quiet machine or with more steps."
    ]


def _kinds(before: Side, after: Side) -> Iterator[str]:
    was, now = step_kinds(before.profile), step_kinds(after.profile)
    if before.kind is None:
        if was and now:
            yield f"The runs share no kind of step: {_listed(was)} before, {_listed(now)} after."
        return
    if others := sorted({*was, *now} - {before.kind}):
        yield (
            f"Only the {before.kind} steps are compared. For the {_listed(others)} steps, "
            f"pass kind={others[0]!r}."
        )
    for column, name in (("batch_size", "requests"), ("tokens", "tokens")):
        old, new = (
            steps_of_kind(side.profile, before.kind).select(pl.median(column)).item()
            for side in (before, after)
        )
        if old and new and abs(old - new) > _RESHAPED_SHARE * max(old, new):
            yield f"The runs differ in {name} per step: {old:,.0f} before, {new:,.0f} after."
            return


def _listed(kinds: Sequence[str]) -> str:
    return " and ".join(kinds)


def _own(side: Side) -> Iterator[str]:
    if side.profile.steps.is_empty():
        yield "no steps are marked, so the whole profile counts as one."
    for step in side.short_steps.filter(pl.col("work") > 0)["step"]:
        yield f"step {step} is left out, as it holds under half the work of a usual step."
    yield from side.profile.warnings


def _hardware(before: Profile, after: Profile) -> Iterator[str]:
    profiles = before, after
    first, second = map(identify, profiles)
    facts: list[list[object]] = [
        [_kind_of_device(profile) for profile in profiles],
        [profile.capture.device_name for profile in profiles],
        [chip.cube_cores and f"{chip.cube_cores} cube cores" for chip in (first, second)],
    ]
    if not set(first.candidates) & set(second.candidates):
        facts.append([chip.likeliest and f"likely {chip.likeliest}" for chip in (first, second)])
    for was, now in facts:
        if was and now and was != now:
            yield f"The runs differ in chip: {was} before, {now} after."
            return


def _kind_of_device(profile: Profile) -> str:
    if profile.capture.is_ascend:
        return "an NPU"
    return "no device" if profile.kernels.is_empty() else "a GPU"


def _settings(before: Profile, after: Profile) -> Iterator[str]:
    seen = "This changes the profiler's own cost, and what the advisors can see."
    for setting, was, now, effect in (
        ("profiler level", before.capture.level, after.capture.level, seen),
        ("Python stacks", _stacks(before), _stacks(after), seen),
        (
            "CANN version",
            before.capture.cann_version,
            after.capture.cann_version,
            "Kernels may too.",
        ),
    ):
        if was and now and was != now:
            yield f"The runs differ in {setting}: {was} before, {now} after. {effect}"


def _stacks(profile: Profile) -> str:
    has_frames = (profile.tracks["kind"] == "python_frames").any()
    return "on" if has_frames or recorded_stacks(profile).count() else "off"


def _shapes(before: Side, after: Side) -> Iterator[str]:
    subjects: tuple[Subject, ...] = ("kernels", "ops")
    for of in subjects:
        was, now = _time_by_shape(before, of), _time_by_shape(after, of)
        if was.height and now.height:
            if example := _reshaped(was, now):
                yield f"The runs differ in shapes: {example}."
            return
    recorded = [any(_time_by_shape(side, of).height for of in subjects) for side in (before, after)]
    if any(recorded):
        yield "Shapes cannot be checked, because only one run recorded them."


def _time_by_shape(side: Side, of: Subject) -> pl.DataFrame:
    """name, `group` (the name with its shapes) and self_ns, where shapes were recorded."""
    names = side.members(of, "name" if of == "ops" else "type").select("id", name="group")
    own_name = pl.lit(side.profile.slices["name"]).gather(pl.col("id"))
    return (
        side.members(of, "shape")
        .join(names, on="id")
        .with_columns(pl.col("name").fill_null(own_name))
        .filter(pl.col("group") != pl.col("name"))
        .group_by("name", "group")
        .agg(pl.col("self_ns").sum())
    )


def _reshaped(was: pl.DataFrame, now: pl.DataFrame) -> str | None:
    """An op that changed its shapes, if such ops take a notable share of both runs."""

    def only_in(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        shared = own.join(other, on="name", how="semi")
        return (
            shared.join(other, on="group", how="anti")
            .sort("self_ns", "group", descending=True)
            .group_by("name")
            .agg(
                shapes=pl.col("group").str.strip_prefix(pl.col("name") + " ").first(),
                share=pl.col("self_ns").sum() / max(int(shared["self_ns"].sum()), 1),
            )
        )

    both = only_in(was, now).join(only_in(now, was), on="name", suffix="_now")
    if min(both["share"].sum(), both["share_now"].sum()) <= _RESHAPED_SHARE:
        return None
    name, old, new = both.sort("share", "name").select("name", "shapes", "shapes_now").row(-1)
    # A CUDA kernel's name goes on with its whole signature.
    return f"{name.partition('<')[0]} has {old} before and {new} after"
