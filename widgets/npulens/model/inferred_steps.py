"""Steps for a profile that marks none, where its work plainly repeats."""

from dataclasses import replace

import numpy as np
import polars as pl

from npulens.model.layers.attention import Blocks
from npulens.model.layers.finder import attention_spans, sequences_of
from npulens.model.layers.period import periods
from npulens.model.layers.roles import Role
from npulens.model.layers.sequence import Sequence, host_sequences
from npulens.model.notes import Warn
from npulens.model.profile import Profile
from npulens.model.tables import STEPS, Ints, as_ints, conform

# A period with no layers in it is a step if its repeats cover this share of all that ran,
_LEAST_COVER = 0.9
# and a pause this many times the usual one comes before each.
_PAUSE = 5
_NONE: Ints = np.empty(0, np.int64)


def with_inferred_steps(profile: Profile, warn: Warn) -> Profile:
    if profile.steps.height or profile.kernels["device"].n_unique() > 1:
        return profile
    found = _host_steps(profile)
    if found is None and (sequences := sequences_of(profile)):
        sequence, blocks = max(sequences, key=lambda each: len(each[0]))
        # Threads that each run a model share no steps.
        if sum(not blocks.is_backward.all() for _, blocks in sequences) <= 1:
            found = _steps(profile, sequence, *_cuts(sequence, blocks))
    if found is None:
        return profile
    steps, evidence = found
    warn(
        f"No steps are marked, so {steps.height:,} were inferred from {evidence}. "
        "Call the profiler's step() to mark them."
    )
    return replace(profile, _listed_steps=steps)


def _host_steps(profile: Profile) -> tuple[pl.DataFrame, str] | None:
    """PyTorch marks an optimizer's call, whatever its kernels are named."""
    updates = profile.slices.filter(pl.col("name").str.starts_with("Optimizer.step#"))
    names = profile.slices["name"]
    if updates.height < 2 or not names.str.starts_with("autograd::engine::").any():
        return None
    updating = [each for each in host_sequences(profile) if each.has(Role.OPTIMIZER).any()]
    if len(updating) != 1:
        return None
    return _steps(profile, updating[0], *_after_updates(updating[0]))


def _cuts(sequence: Sequence, blocks: Blocks) -> tuple[Ints, str]:
    """Where each step but the first begins, and what shows it."""
    if sequence.is_gradient.any() and sequence.has(Role.OPTIMIZER).any():
        return _after_updates(sequence)
    if blocks.is_backward.any():
        # With no update between them, these may be the micro-batches of one step.
        return _NONE, ""
    no_steps = np.zeros(len(sequence), np.int64)
    spans = attention_spans(sequence, blocks, no_steps)
    if spans.height:
        return _between_passes(sequence, spans), "the passes through the model's layers"
    return _after_pauses(sequence, periods(sequence, no_steps)), "the period at which work repeats"


def _after_updates(sequence: Sequence) -> tuple[Ints, str]:
    """A step ends with the last update before the model runs again."""
    updates = sequence.places(Role.OPTIMIZER)
    following = sequence.places(Role.MATMUL, Role.CONVOLUTION).after(updates.all)
    cuts = updates.all[following < updates.after(updates.all)] + 1
    return cuts, "the optimizer's updates"


def _between_passes(sequence: Sequence, spans: pl.DataFrame) -> Ints:
    """Each pass has as much before it as the first, or less if its input or a head says so."""
    passes = spans.group_by("chain").agg(pl.min("start"), pl.max("stop"), pl.len()).sort("start")
    # Shorter ones are an encoder's or a draft model's, or were cut by the capture.
    passes = passes.filter(pl.col("len") == pl.col("len").mode().max())
    start, stop = as_ints(passes["start"]), as_ints(passes["stop"])
    floor = np.maximum(stop[:-1], sequence.places(Role.HEAD).before(start[1:]) + 1)
    embedding = sequence.places(Role.EMBEDDING).after(floor - 1)
    cuts: Ints = np.minimum(np.maximum(start[1:] - start[0], floor), embedding)
    return cuts


def _after_pauses(sequence: Sequence, found: pl.DataFrame) -> Ints:
    items = sequence.items
    pauses = (items["start_ns"] - (items["start_ns"] + items["dur_ns"]).shift()).fill_null(0)
    usual_ns = max(pauses.to_frame().select(pl.all().median()).item(), 1)
    chains = (
        found.with_columns(pause_ns=pauses.gather(found["start"]))
        .group_by("chain")
        .agg("start", pl.median("pause_ns"), covered=(pl.col("stop") - pl.col("start")).sum())
        .filter(pl.col("covered") >= _LEAST_COVER * len(sequence))
        .filter(pl.col("pause_ns") > _PAUSE * usual_ns)
    )
    return np.sort(as_ints(chains.sort("pause_ns")["start"][-1]))[1:] if chains.height else _NONE


def _steps(
    profile: Profile, sequence: Sequence, cuts: Ints, evidence: str
) -> tuple[pl.DataFrame, str] | None:
    """On the host's clock if every step's first launch was recorded, as marked steps are."""
    if not len(cuts):
        return None
    items, step = sequence.items, np.searchsorted(cuts, np.arange(len(sequence)), "right")
    calls = profile.slices.select("start_ns", "dur_ns").select(pl.all().gather(items["launch"]))
    start = pl.col("start_ns")
    on_host, on_device = (
        rows.group_by(step=pl.Series(step))
        .agg(start.min(), end_ns=(start + pl.col("dur_ns")).max())
        .sort("step")
        for rows in (calls, items)
    )
    is_ordered = (on_host["start_ns"].diff()[1:] > 0).fill_null(False).all()
    end = pl.min_horizontal("end_ns", start.shift(-1))
    steps = (on_host if is_ordered else on_device).select(
        "step", "start_ns", dur_ns=end - start, is_inferred=True
    )
    return conform(steps, STEPS), evidence
