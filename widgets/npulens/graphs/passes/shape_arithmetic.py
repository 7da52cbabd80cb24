"""Recognises nodes that compute sizes and axes, for which advice on layout is of no use."""

from typing import Final

from npulens.graphs.model import Node, Tensor

OUTCOME: Final = "sizes only"
REASON = "It works on a few integers, such as the sizes of a shape. Its layout does not matter."
# The most axes that a tensor has on an NPU.
_MOST_SIZES = 8


def is_shape_arithmetic(node: Node) -> bool:
    tensors = (*node.input_tensors, *node.output_tensors)
    return bool(node.input_tensors) and all(map(_could_be_sizes, tensors))


def _could_be_sizes(tensor: Tensor) -> bool:
    shape = tensor.shape
    if tensor.dtype not in ("INT32", "INT64") or shape is None or len(shape) > 1:
        return False
    return all(isinstance(size, int) and size <= _MOST_SIZES for size in shape)
