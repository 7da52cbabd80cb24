"""Narrows a profile's top-level ops to those that the rules search."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.advice.autograd import AUTOGRAD_NODE, SEQUENCE_NUMBER
from npulens.advice.matching.ops.top_level import rows_of, top_level_ops
from npulens.advice.rules.rulebook import Rule
from npulens.model.lookup import recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, as_ints, evaluate, slice_ids

Flags = NDArray[np.bool_]

_OPTIMIZER, _STEP = "Optimizer.", "ProfilerStep#"
_PHASE = rf"{AUTOGRAD_NODE}|^Optimizer\.[a-z_]+#|^{_STEP}"


def searched_ops(profile: Profile, rules: Sequence[Rule]) -> pl.DataFrame:
    """The ops with `is_gradient`, and `stretch`, which the ops of one site must share.

    A stretch ends with its thread, step or autograd node, and at an op that is left out. In the
    forward pass none is, since any op may read a value from inside a site.
    """
    ops = top_level_ops(profile, also=sorted({name for rule in rules for name in rule.custom_ops}))
    ids = as_ints(ops["id"])
    index = slice_index(profile)
    phase, in_optimizer, is_gradient = _phases(profile, ids)

    for_gradients = _names(rule for rule in rules if rule.text.in_backward)
    is_named = evaluate(ops, pl.col("name").is_in(for_gradients)).to_numpy()
    kept = np.flatnonzero((is_named | ~is_gradient) & ~in_optimizer)
    opens = np.ones(len(kept), bool)
    opens[1:] = (np.diff(kept) > 1) | (np.diff(phase[kept]) != 0)
    opens[1:] |= np.diff(index.track[ids[kept]]) != 0
    return rows_of(ops, kept).with_columns(is_gradient=is_gradient[kept], stretch=np.cumsum(opens))


def are_gradients(profile: Profile, ascending_ids: Ints) -> Flags:
    return _phases(profile, ascending_ids)[2]


def _phases(profile: Profile, ids: Ints) -> tuple[Ints, Flags, Flags]:
    """The phase around each op, whether it is an optimizer's call, and whether a gradient."""
    index, names = slice_index(profile), profile.slices["name"]
    is_phase = pl.col("name").str.contains(_PHASE)
    phase = index.nearest(
        index.parent[ids], lambda some: evaluate(names[some].to_frame(), is_phase)
    )
    is_new = np.diff(phase, prepend=NO_SLICE - 1) != 0
    phase_names = names.gather(slice_ids(phase[is_new])).fill_null(_STEP)
    is_optimizer = phase_names.str.starts_with(_OPTIMIZER).to_numpy()
    is_node = ~is_optimizer & ~phase_names.str.starts_with(_STEP).to_numpy()
    run = np.cumsum(is_new) - 1
    is_gradient = is_node[run]
    # Autograd numbers the ops that checkpointing runs again, and not those of a gradient.
    is_numbered = pl.col("args").str.contains(SEQUENCE_NUMBER)
    recorded = rows_of(recorded_args(profile).to_frame(), ids[is_gradient])
    is_gradient[is_gradient] = ~evaluate(recorded, is_numbered.fill_null(False)).to_numpy()
    return phase, is_optimizer[run], is_gradient


def _names(rules: Iterable[Rule]) -> list[str]:
    """Every spelling under which a profile may hold an op of these rules."""
    named = {op.name for rule in rules for op in rule.ops}
    return [
        f"{space}{name}{end}" for name in named for space in ("aten::", "") for end in ("", "_")
    ]
