"""Tells the reduces and copies that a model's code asked for from those inside other ops.

The reduce that sums a bias's gradient inside `convolution_backward` has shapes that its user
never wrote, and cannot change.
"""

import numpy as np
import polars as pl

from npulens.advice.autograd import AUTOGRAD_NODE
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, is_torch_op

# These match an op's name in lower case, without its namespace and underscores, so that they serve
# both `aten::linalg_vector_norm` and `aclnnLinalgVectorNorm`.
REDUCING_OPS = (
    r"^(?:reduce)?(?:(?:nan)?(?:sum|mean)|prod|a?(?:max|min|minmax)|argm(?:ax|in)|all|any|std|var"
    r"|(?:std|var)mean|logsumexp|countnonzero|(?:linalg)?(?:vector|frobenius)?norm)"
    r"(?:dim|correction|v\d)?$"
)
JOINING_OPS = r"^(?:cat|concat|concatenate|(?:h|v|d|column|row)?stack)$"
# Any op copies a slice that it is given, so here it is the exceptions that are listed.
_SLICING_INSIDE = r"conv|lstm|gru|rnn|norm|pool|loss|entropy|attention|fft|linalg|backward|grad"
_LIBRARY_CODE = rf"{AUTOGRAD_NODE}|^Optimizer\.step#"


def is_written(profile: Profile, kernels: pl.DataFrame, by_ops: pl.Expr) -> pl.Series:
    """False for each kernel known to come from a gradient, an optimizer or the inside of an op.

    `by_ops` gives the pattern of the ops that ask for each kernel, or null for a slice.
    Without host ops, a name such as `aclnnCat_ConcatD_ConcatD` still says which op ran the kernel.
    """
    owner, ancestor = slice_index(profile).ancestry(as_ints(kernels["launcher"]))
    name = pl.col("name")
    callers = (
        pl.DataFrame({"kernel": owner, "name": profile.slices["name"].gather(ancestor)})
        .group_by("kernel")
        .agg(
            outermost_op=name.filter(is_torch_op()).last().str.replace(r"^\w+::", ""),
            in_library=name.str.contains(_LIBRARY_CODE).any(),
        )
    )
    op = pl.coalesce("outermost_op", name.str.extract(r"^aclnn(?:Inplace)?([A-Za-z0-9]+)_"))
    op = op.str.to_lowercase().str.replace_all("_", "")
    is_asked_for = pl.coalesce(op.str.contains(by_ops), ~op.str.contains(_SLICING_INSIDE), True)
    # MindSpore and TensorFlow name a gradient's kernels by their scope.
    is_gradient = name.str.contains(r"(?:^|/)[Gg]radients(?:_\d+)?/")
    return (
        kernels.with_columns(kernel=np.arange(kernels.height))
        .join(callers, on="kernel", how="left", maintain_order="left")
        .select(is_asked_for & ~(pl.col("in_library") | is_gradient).fill_null(False))
        .to_series()
    )
