"""What to change about a training attention kernel, going by how its shapes show it was called."""

from collections.abc import Sequence
from math import prod

from npulens.advice.wording import sentences

Shapes = Sequence[Sequence[int]]

# With `sparse_mode` 2, 3 or 4 the mask has this shape, however long the sequence is.
_COMPRESSED_SIDE = 2048
_BEST_HEAD_SIZE = 128
_SOFTMAX_WIDTH = 8


def attention_remedy(inputs: Shapes | None, outputs: Shapes | None) -> str:
    tensors = [*(inputs or ()), *(outputs or ())]
    # The statistics of softmax, [batch, heads, sequence, 8], give the sizes in any layout.
    rows = next((t[:3] for t in tensors[3:] if len(t) == 4 and t[3] == _SOFTMAX_WIDTH), None)
    head_size = prod(tensors[0]) // prod(rows) if rows and all(rows) else None
    has_compressed = [_COMPRESSED_SIDE] * 2 in map(list, tensors[3:])
    is_sparse = has_compressed and rows is not None and rows[2] != _COMPRESSED_SIDE
    is_aligned = head_size is not None and head_size % _BEST_HEAD_SIZE == 0
    return sentences(
        "Its 2048×2048 mask shows that `sparse_mode` is set already, so hidden blocks are skipped."
        if is_sparse
        else "The profile does not show `sparse_mode`: if the mask is causal, check that it is 2 "
        "or 3, which skip the hidden blocks.",
        f"Its head size of {head_size} is no multiple of 128, and those run best."
        if head_size and not is_aligned
        else None,
        f"The head size of {head_size} suits it too, so no argument is left to change: try a newer "
        "CANN."
        if is_sparse and is_aligned
        else None,
    )
