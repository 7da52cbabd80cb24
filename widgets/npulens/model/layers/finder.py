"""Each run of a layer, and the kernels or ops that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from npulens.model.layers.attention import Blocks, attention_blocks, passes_of
from npulens.model.layers.bounds import layer_bounds, second_norm
from npulens.model.layers.frames import framed_layers, named_frames
from npulens.model.layers.period import commonest, from_their_beginning, periods
from npulens.model.layers.roles import Role
from npulens.model.layers.sequence import Sequence, host_sequences, kernel_sequences
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, conform, expand_ranges, slice_ids
from npulens.model.work_steps import device_work, step_at

PARTS = pl.Enum(["attention", "mlp", "experts", "norm", "communication", "other"])
_SPANS = pl.Schema(
    dict.fromkeys(("start", "stop", "chain"), pl.Int64)
    | {"is_backward": pl.Boolean, "is_recomputed": pl.Boolean, "found_by": pl.String}
    | {"name": pl.String}
)
_RUNS = pl.Schema(
    dict.fromkeys(("run", "step", "device", "pass_index", "layer"), pl.Int64)
    | {"is_backward": pl.Boolean, "is_recomputed": pl.Boolean, "found_by": pl.String}
)
_MEMBERS = pl.Schema(
    dict.fromkeys(("run", "slice", "start_ns", "dur_ns"), pl.Int64) | {"part": PARTS}
)
# Without attention or frames to go by, a period must be this much of all that ran.
_LEAST_COVER = 0.25


@dataclass(frozen=True)
class FoundLayers:
    # A row for each time that a layer ran, whose number is `run`.
    runs: pl.DataFrame
    # The kernels of each `run` in turn, or its ops in a profile of the host alone.
    members: pl.DataFrame


def sequences_of(profile: Profile) -> list[tuple[Sequence, Blocks]]:
    """Kernels if there are any. Their ops lend them names if their own show no attention."""

    def with_blocks(sequences: Iterator[Sequence]) -> list[tuple[Sequence, Blocks]]:
        return [(sequence, attention_blocks(sequence)) for sequence in sequences]

    if profile.kernels.is_empty():
        return with_blocks(host_sequences(profile))
    found = with_blocks(kernel_sequences(profile))
    if profile.kernels["launcher"].count() and not any(len(blocks) for _, blocks in found):
        by_ops = with_blocks(kernel_sequences(profile, named_by_ops=True))
        return by_ops if any(len(blocks) for _, blocks in by_ops) else found
    return found


@once_per_profile
def layers_of(profile: Profile) -> FoundLayers:
    frames = named_frames(profile)
    step_of_slice = _steps_of_kernels(profile)
    runs, members, count = [_RUNS.to_frame()], [_MEMBERS.to_frame()], 0
    for sequence, blocks in sequences_of(profile):
        ids = as_ints(sequence.items["slice"])
        if profile.kernels.height:
            steps = step_of_slice[ids]
        else:
            steps = as_ints(step_at(profile, as_ints(sequence.items["start_ns"])))
        spans = _spans(profile, frames, sequence, blocks, steps)
        # The middle, since the first or last kernel may have been launched by another step.
        middle = as_ints((spans["start"] + spans["stop"]) // 2)
        spans = spans.with_columns(
            step=slice_ids(steps[middle]),
            device=_devices(profile, ids[middle]),
        )
        spans = _numbered(spans.drop_nulls("step") if profile.steps.height else spans, count)
        runs.append(spans.select(*_RUNS).cast(_RUNS))
        members.append(_members(sequence, blocks, spans))
        count += spans.height
    return FoundLayers(pl.concat(runs), pl.concat(members))


def attention_spans(sequence: Sequence, blocks: Blocks, steps: Ints) -> pl.DataFrame:
    """A layer for each block. One block alone in its pass repeats nothing, and is left out."""
    if not len(blocks):
        return _SPANS.to_frame()
    passes = passes_of(sequence, blocks, steps[blocks.first])
    start, stop = layer_bounds(sequence, blocks, passes)
    spans = pl.DataFrame(
        [start, stop, passes.number, blocks.is_backward, passes.is_recomputed], list(_SPANS)[:5]
    )
    repeated = spans.filter(pl.len().over("chain") > 1)
    return conform(repeated.with_columns(found_by=pl.lit("attention")), _SPANS)


def _devices(profile: Profile, ids: Ints) -> pl.Series:
    """In a stack of ranks, a kernel has a device even if its track has none."""
    kernels = profile.kernels.select("slice", "device")
    return (
        slice_ids(ids)
        .to_frame("slice")
        .join(kernels, "slice", "left", maintain_order="left")["device"]
    )


def _steps_of_kernels(profile: Profile) -> Ints:
    """By slice id."""
    steps = np.full(profile.slices.height, NO_SLICE)
    if profile.steps.height and profile.kernels.height:
        work = device_work(profile)
        steps[as_ints(work["slice"])] = as_ints(work["step"])
    return steps


def _spans(
    profile: Profile, frames: pl.DataFrame, sequence: Sequence, blocks: Blocks, steps: Ints
) -> pl.DataFrame:
    spans = attention_spans(sequence, blocks, steps)
    if spans.is_empty():
        found = periods(sequence, steps)
        least = _LEAST_COVER * len(sequence)
        ways = [commonest(found.filter(is_backward=way), least / 2) for way in (False, True)]
        if ways[0].height and sum((way["stop"] - way["start"]).sum() for way in ways) >= least:
            moved = from_their_beginning(sequence, steps, pl.concat(ways))
            spans = conform(moved.with_columns(found_by=pl.lit("period")), _SPANS).select(*_SPANS)
    if frames.height and (framed := framed_layers(profile, frames, sequence, blocks)).height:
        spans = _with_frames(spans, framed, blocks)
    return spans.with_columns(pl.col("is_recomputed").fill_null(False)).sort("start")


def _with_frames(spans: pl.DataFrame, framed: pl.DataFrame, blocks: Blocks) -> pl.DataFrame:
    """A frame replaces the forward layers whose middle it holds. Backward passes have no frames."""
    first, stop = as_ints(framed["start"]), as_ints(framed["stop"])
    middle = as_ints((spans["start"] + spans["stop"]) // 2)
    before = first.searchsorted(middle, "right") - 1
    spans = spans.with_columns(
        frame=slice_ids(np.where((before >= 0) & (middle < stop[before]), before, NO_SLICE)),
        start=np.maximum(as_ints(spans["start"]), np.append(stop, 0)[before]),
        stop=np.minimum(as_ints(spans["stop"]), np.append(first, 2**62)[before + 1]),
    )
    recomputed = (
        spans.filter("is_recomputed").unique("frame").select("frame", "chain", "is_recomputed")
    )
    framed = (
        framed.with_columns(frame=pl.int_range(pl.len()), chain=-pl.col("chain").cast(pl.Int64))
        .join(recomputed, on="frame", how="left", suffix="_again")
        .with_columns(
            chain=pl.coalesce("chain_again", "chain"),
            is_recomputed=pl.coalesce("is_recomputed", "runs_again"),
            is_backward=False,
            found_by=pl.lit("frames"),
        )
    )
    kept = spans.filter(pl.col("frame").is_null(), pl.col("start") < pl.col("stop"))
    return pl.concat(rows.select(*_SPANS) for rows in (kept, framed))


def _numbered(spans: pl.DataFrame, first_run: int) -> pl.DataFrame:
    """Layers count from the input, so a backward pass counts down."""
    is_own, chain = ~pl.col("is_recomputed"), ("step", "chain")
    earlier = (is_own.cum_sum() - is_own).over(chain)
    counts_down = pl.col("is_backward") | pl.col("is_recomputed")
    layer = pl.col("layer")
    # Several layers may be recomputed together, so a frame's name says more than its place.
    as_before = layer.filter(is_own).first().over("name")
    return spans.with_columns(
        run=pl.int_range(pl.len()) + first_run,
        layer=pl.when(counts_down).then(is_own.sum().over(chain) - 1 - earlier).otherwise(earlier),
    ).with_columns(
        pl.min("run").over(chain).rank("dense").over("step").alias("pass_index") - 1,
        layer=pl.coalesce(pl.when(~is_own, pl.col("name").is_not_null()).then(as_before), layer),
    )


def _members(sequence: Sequence, blocks: Blocks, spans: pl.DataFrame) -> pl.DataFrame:
    start, stop = as_ints(spans["start"]), as_ints(spans["stop"])
    owner, place = expand_ranges(start, stop)
    is_backward = spans["is_backward"].to_numpy()
    # A decoder's layer may hold a second block, for cross-attention.
    opening, closing = blocks.first.searchsorted(start), blocks.first.searchsorted(stop) - 1
    first, last = np.append(blocks.first, 0)[opening], np.append(blocks.last, 0)[closing]
    end = len(sequence) - 1
    mlp_start = np.where(is_backward, start, _mlp_start(sequence, last, stop))
    mlp_stop = stop
    if is_backward.any():
        mirrored = _mlp_start(sequence.mirrored, end - first, end + 1 - start)
        mlp_stop = np.where(is_backward, end + 1 - mirrored, stop)
    has_experts = sequence.places(Role.EXPERTS).count(mlp_start, mlp_stop) > 0
    # The gradient of a loop over experts has no name of its own, so the forward layer tells.
    layer = as_ints(spans["layer"])
    has_experts |= is_backward & np.isin(layer, layer[has_experts])
    attention, mlp, experts, norm, _, other = range(len(PARTS.categories))
    part = np.where(
        (place >= mlp_start[owner]) & (place < mlp_stop[owner]),
        np.where(has_experts, experts, mlp)[owner],
        attention,
    )
    part[(opening > closing)[owner]] = other
    part[sequence.roles[place] == Role.NORM] = norm
    return sequence.items[place].select(
        spans["run"].gather(owner),
        *("slice", "start_ns", "dur_ns"),
        part=PARTS.categories.cast(PARTS).gather(part),
    )


def _mlp_start(sequence: Sequence, last: Ints, stop: Ints) -> Ints:
    """At the second norm, or in a layer that has none, after the output projection."""
    norm = second_norm(sequence, last)
    opens_mlp = sequence.work.after(norm) < stop
    return np.where(opens_mlp, norm, np.minimum(sequence.work.after(last) + 1, stop))
