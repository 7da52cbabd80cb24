"""The arithmetic of one kernel, from its operator type and recorded shapes."""

import re
from typing import Literal, NamedTuple, TypeAlias, get_args

from npulens.analysis.tensors import Tensor

Kind: TypeAlias = Literal["matmul", "attention", "elementwise", "convolution"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Matmuls that are fused with a collective, whose time is then part of theirs.
COMMUNICATING = r"AllReduce|AllGather|ReduceScatter"
_MATMUL = re.compile(
    r"(?:(?:(?:Weight)?Quant|Fused)?(?:Batch)?Mat[Mm]ul(?:AllReduce)?|Gemm)(?:V\d)?"
)
_SHARDED_MATMUL = re.compile(r"(?:(AllGather)Matmul|MatmulReduceScatter)(?:V\d)?")
_GROUPED_MATMUL = re.compile(r"GroupedMat[Mm]ul(SwigluQuant|Add)?(?:V\d)?")
_INFERENCE_ATTENTION = re.compile(r"FusedInferAttentionScore|(?:Prompt|Incre)FlashAttention")
_ATTENTION = re.compile(r"FlashAttentionScore(Grad)?")
_CONVOLUTION = re.compile(r"Conv2D(?:Backprop(Input|Filter)D?)?(?:V\d)?")
# Operators that read all of every input. Gathers, slices and fills do not, and copies do no maths.
_ELEMENTWISE = re.compile(
    r"(?:Foreach(?!Copy|Zero)\w+|(?:Inplace)?(?:"
    r"Abs|Add[sN]?|Addcdiv|Addcmul|Axpy|Cast|Ceil|ClipByValue|Cos|(?:Real|Floor)?Div|Erf|Exp|Floor|"
    r"Lerp|Log|Maximum|Minimum|Muls?|Neg|Pows?|Reciprocal|Round|Rsqrt|Sign|Sin|Sqrt|Square|Subs?|"
    r"(?:Not)?Equal|(?:Greater|Less)(?:Equal)?|Logical(?:And|Or|Not)|Select|MaskedFill|"
    r"DropOutDoMask|(?:Leaky)?Relu|(?:Fast)?Gelu|Sigmoid|Silu|Swish|Tanh|SwiGlu|GeGlu|"
    r"(?:Log|ScaledMasked)?Softmax|(?:Add|Gemma)?(?:Layer|Rms)Norm(?:Bias|Cast|(?:Dynamic)?Quant)?|"
    r"RotaryMul|RotaryPositionEmbedding|ApplyRotaryPosEmb|InterleaveRope|CrossEntropyLoss|"
    r"(?:Dynamic|Ascend|DequantSwiglu|SwiGlu)Quant|GeluMul|ArgM(?:ax|in)(?:WithValue)?|"
    r"Reduce(?:Sum|Mean|Max|Min)|LpNorm(?:Reduce)?|ApplyAdamW?"
    r")(?:Grad)?(?:V\d)?D?)"
)
# The backward pass recomputes the scores and makes four gradients: five matmuls to two.
_ATTENTION_GRAD_FACTOR = 2.5
# The statistics of softmax are stored eight wide.
_SOFTMAX_WIDTH = 8


class Work(NamedTuple):
    kind: Kind
    flops: float
    # The operand whose dtype decides the ceiling.
    operand: Tensor
    assumption: str | None = None


def count_flops(op_type: str, inputs: list[Tensor], outputs: list[Tensor]) -> Work | None:
    """A multiply-add counts as two. None where the shapes do not give the count."""
    if not inputs or not outputs:
        return None
    if _MATMUL.fullmatch(op_type):
        return _matmul(inputs, outputs[0])
    if op_type == "TransposeBatchMatMul":
        return _by_weights(inputs)
    if found := _SHARDED_MATMUL.fullmatch(op_type):
        return _sharded_matmul(inputs, outputs[0], is_gathered=bool(found[1]))
    if found := _GROUPED_MATMUL.fullmatch(op_type):
        return _grouped_matmul(inputs, outputs[0], is_gated=found[1] == "SwigluQuant")
    if _INFERENCE_ATTENTION.fullmatch(op_type):
        return _inference_attention(inputs)
    if found := _ATTENTION.fullmatch(op_type):
        return _attention(inputs, outputs, is_grad=bool(found[1]))
    if found := _CONVOLUTION.fullmatch(op_type):
        return _convolution(inputs, outputs[0], gradient_of=found[1])
    if _ELEMENTWISE.fullmatch(op_type):
        largest = max(inputs + outputs, key=lambda tensor: tensor.elements)
        counted = outputs if op_type.startswith("Foreach") else [largest]
        elements = sum(tensor.elements for tensor in counted)
        return Work("elementwise", elements, largest, "one operation per element")
    return None


def updated_in_place(op_type: str, inputs: list[Tensor]) -> list[Tensor]:
    """Adam records no outputs: it writes its first inputs, the weights and their two moments."""
    return inputs[:3] if op_type.startswith("ApplyAdam") else []


def _same_size(first: int, second: int) -> bool:
    """Equal but for padding to a block, which is 16 wide, or 32 for one-byte types."""
    small, large = sorted((first, second))
    return large in (small, -(-small // 16) * 16, -(-small // 32) * 32)


def _matmul(inputs: list[Tensor], output: Tensor) -> Work | None:
    shapes = [tensor.matrix_shape for tensor in (*inputs[:2], output)]
    if len(shapes) < 3 or min(map(len, shapes)) < 2:
        return None
    left, right, (*_, rows, _) = shapes
    # Transposes are not recorded, so either of the left operand's sizes may be its rows.
    readings = sorted((left[-2:], left[:-3:-1]), key=lambda sizes: sizes[0] != rows)
    for left_rows, depth in readings:
        if _same_size(left_rows, rows) and any(_same_size(depth, size) for size in right[-2:]):
            return Work("matmul", 2 * output.elements * depth, inputs[0])
    return None


def _by_weights(inputs: list[Tensor]) -> Work | None:
    """Each element of the left factor meets one row of the right one, whichever way that lies."""
    if len(inputs) < 2 or not inputs[0].shape or len(inputs[1].shape) < 2:
        return None
    depth, sizes = inputs[0].shape[-1], list(inputs[1].matrix_shape[-2:])
    if depth not in sizes:
        return None
    sizes.remove(depth)
    return Work("matmul", 2 * inputs[0].elements * sizes[0], inputs[0])


def _sharded_matmul(inputs: list[Tensor], output: Tensor, *, is_gathered: bool) -> Work | None:
    """The side that holds only one rank's rows does not show the size of the product."""
    if is_gathered and inputs[0].shape:
        return Work("matmul", 2 * output.elements * inputs[0].shape[-1], inputs[0])
    return _by_weights(inputs)


def _grouped_matmul(inputs: list[Tensor], output: Tensor, *, is_gated: bool) -> Work | None:
    """Each row of tokens meets one expert. Lists of tensors, one for each expert, are not read."""
    matrices = [tensor for tensor in inputs if len(tensor.shape) > 1]
    if len(matrices) < 2 or len(matrices[0].shape) != 2 or not output.shape:
        return None
    tokens, second = matrices[0], matrices[1].matrix_shape
    is_forward = len(second) == 3 and len(output.shape) == 2
    # The weights' gradient is summed over the tokens, into a matrix for each expert.
    is_gradient = len(second) == 2 and len(output.shape) == 3
    if not (is_forward and output.shape[0] == tokens.shape[0]) and not is_gradient:
        return None
    columns = second[-1] if is_gradient else output.shape[-1] * (2 if is_gated else 1)
    return Work("matmul", 2 * tokens.elements * columns, tokens, "every row holds a token")


def _inference_attention(inputs: list[Tensor]) -> Work | None:
    """With a paged cache or a list of lengths, the shapes show only how long the keys may be."""
    if len(inputs) < 3 or not inputs[1].elements:
        return None
    query, key, value, *others = inputs
    lengths = [t for t in others if t.dtype in ("int32", "int64") and t.shape]
    if len(query.shape) != len(key.shape) or len(key.shape) not in (3, 4):
        return None
    # Packed tokens (TND) of a single sequence, which attends to itself.
    is_one_prompt = len(key.shape) == 3 and all(t.shape == [1] for t in lengths)
    if query.shape[0] != key.shape[0] or (lengths and not (is_one_prompt and key.shape[0] > 1)):
        return None
    axis = 0 if lengths else max(range(1, len(key.shape) - 1), key=key.shape.__getitem__)
    flops = 2 * key.shape[axis] * query.elements * (1 + value.elements / key.elements)
    assumptions = ["the sequence is the keys' longest axis"] if len(key.shape) == 4 else []
    if _has_mask(others) and query.shape[axis] == key.shape[axis]:
        flops /= 2
        assumptions.append("the mask is causal")
    return Work("attention", flops, query, ", and ".join(assumptions) or None)


def _has_mask(others: list[Tensor]) -> bool:
    return any(tensor.dtype in ("bool", "int8") and len(tensor.shape) > 1 for tensor in others)


def _attention(inputs: list[Tensor], outputs: list[Tensor], *, is_grad: bool) -> Work | None:
    if len(inputs) < 3 or not inputs[1].elements:
        return None
    query, key, value, *others = inputs
    assumptions = []
    statistics = next(
        (t for t in (others[1:] if is_grad else outputs[:1]) if _is_softmax_statistics(t)), None
    )
    if statistics is None or len(key.shape) != len(query.shape) or len(key.shape) not in (3, 4):
        return None
    if len(statistics.shape) == 1:
        # Old files flatten it, which hides the layout.
        key_length = max(key.shape[-3:-1])
        assumptions.append("the sequence is the keys' longest axis")
    elif not (key_length := _key_length(query, key, statistics)):
        return None
    flops = 2 * key_length * query.elements * (1 + value.elements / key.elements)
    if _has_mask(others):
        flops /= 2
        assumptions.append("the mask is causal")
    flops *= _ATTENTION_GRAD_FACTOR if is_grad else 1
    return Work("attention", flops, query, ", and ".join(assumptions) or None)


def _is_softmax_statistics(tensor: Tensor) -> bool:
    """Those of packed sequences (TND) have three axes, and the lengths are not recorded."""
    is_whole = len(tensor.shape) == 4 and tensor.shape[3] == _SOFTMAX_WIDTH
    return tensor.dtype == "fp32" and (is_whole or len(tensor.shape) == 1)


def _key_length(query: Tensor, key: Tensor, statistics: Tensor) -> int:
    """The keys' sequence length if every layout that fits the query agrees on it, else 0."""
    sizes = dict(zip("BNS", statistics.shape, strict=False))
    lengths = {
        key.shape[axes.index("S")]
        for axes in ("SB", "BS", "BSN", "BNS")
        if [sizes[axis] for axis in axes] == list(query.shape[:-1])
        and key.shape[axes.index("B")] == sizes["B"]
    }
    return lengths.pop() if len(lengths) == 1 else 0


def _convolution(inputs: list[Tensor], output: Tensor, *, gradient_of: str | None) -> Work | None:
    # Gradients also take the size of their result, as a list that some versions leave out.
    operands = [tensor for tensor in inputs if len(tensor.shape) > 1]
    if len(operands) < 2:
        return None
    first, second = operands[:2]
    weights, result = {
        None: (second, output),
        "Input": (first, second),
        "Filter": (output, second),
    }[gradient_of]
    if len(weights.shape) != 4 or not weights.elements:
        return None
    if not weights.format.startswith("FRACTAL_Z"):
        depth = weights.elements // weights.shape[3 if weights.format == "HWCN" else 0]
        return Work("convolution", 2 * result.elements * depth, first)
    # The first axis also runs over the groups, and an output element needs only one of them.
    groups = max(1, -(-_channels(result) // (weights.shape[1] * weights.shape[2])))
    depth = weights.shape[0] * weights.shape[3] // groups
    assumption = "the zeros between packed groups count as work" if groups > 1 else None
    return Work("convolution", 2 * result.elements * depth, first, assumption)


def _channels(image: Tensor) -> int:
    if len(image.shape) == 5:
        return image.shape[1] * image.shape[4]
    return image.shape[-1 if image.format == "NHWC" else 1] if len(image.shape) == 4 else 1
