"""What a profile shows of autograd: which ops are gradients, and which are trained."""

import numpy as np
import polars as pl

from npulens.model.arguments import member_pattern
from npulens.model.lookup import recorded_args, slice_index
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints

AUTOGRAD_NODE = r"^(?:autograd::engine::evaluate_function|\S*Backward\d*$)"
# Autograd numbers every op that runs with gradients enabled. Ascend writes -1 for the others.
SEQUENCE_NUMBER = member_pattern("Sequence number", r'"?\d')


def modes(profile: Profile, ids: Ints) -> pl.Series:
    """For each op: `training`, `inference`, or `unknown` for a forward pass with gradients on.

    One profile may hold both, as when it trains and then generates.
    """
    if not len(ids):
        return pl.Series(dtype=pl.String)
    args = recorded_args(profile)

    def is_numbered(some: Ints) -> pl.Series:
        return args.gather(some).str.contains(SEQUENCE_NUMBER)

    # Reentrant checkpointing runs a trained block without gradients, inside a numbered function.
    has_gradients = slice_index(profile).nearest(ids, is_numbered) != NO_SLICE
    names = profile.slices["name"]
    nodes = (
        names.str.starts_with("autograd::engine::") | names.str.ends_with("Backward0")
    ).arg_true()
    if nodes.is_empty():
        return pl.Series(np.where(has_gradients, "unknown", "inference"))
    # Where not even the backward pass is numbered, the lack of a number shows nothing.
    has_numbers = is_numbered(nodes.head(100).to_numpy().astype(np.int64)).any()
    return pl.Series(np.where(has_gradients | (not has_numbers), "training", "inference"))
