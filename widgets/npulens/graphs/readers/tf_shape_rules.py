"""The output shapes of common TensorFlow ops, given their inputs.

A rule may fail on an unknown rank or value, or on inputs that do not fit. The shapes then stay
unknown. `values` are those of integer vectors and scalars, and hold None for an unknown element.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

from npulens.graphs.constants import MOST_VALUES


class Operand(NamedTuple):
    shape: Any = None
    values: Any = None


Operands: TypeAlias = Sequence[Operand]
Attrs: TypeAlias = Mapping[str, Any]
Rule: TypeAlias = Callable[[Operands, Attrs], Operands]

RULES: dict[str, Rule] = {}


def _rule(op_types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types.split(), rule))
        return rule

    return register


def _shaped(*shapes: Sequence[Any]) -> Operands:
    return [Operand(tuple(shape)) for shape in shapes]


def _product(sizes: Sequence[Any]) -> Any:
    return None if None in sizes else math.prod(sizes)


def _sum(sizes: Sequence[Any]) -> Any:
    return None if None in sizes else sum(sizes)


def _sizes_in(vector: Operand) -> list[Any]:
    """A vector that holds a shape gives at least the rank."""
    return list(vector.values or (None,) * range(MOST_VALUES)[vector.shape[0]])


def _replaced(shape: Sequence[Any], axis: int, *sizes: Any) -> list[Any]:
    axis = range(len(shape))[axis]
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def _inserted(shape: Sequence[Any], axis: int, size: Any) -> list[Any]:
    axis = range(len(shape) + 1)[axis]
    return [*shape[:axis], size, *shape[axis:]]


def _agreed(shapes: Sequence[Sequence[Any]]) -> list[Any]:
    """All that is known of shapes that must be equal."""
    columns = zip(*shapes, strict=True)
    return [next((size for size in sizes if size is not None), None) for sizes in columns]


def _broadcast(*shapes: Sequence[Any]) -> list[Any]:
    columns = zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1)
    return [
        next((size for size in sizes if size not in (1, None)), None if None in sizes else 1)
        for sizes in columns
    ][::-1]


@_rule("Identity IdentityN StopGradient PreventGradient Snapshot Enter Exit NextIteration")
def _unchanged(inputs: Operands, attrs: Attrs) -> Operands:
    # A loop variable may change its value on each turn.
    varies = attrs.get("is_constant") is False
    return [Operand(each.shape, None if varies else each.values) for each in inputs]


@_rule(
    "Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sin Cos Tan Erf Erfc Floor "
    "Ceil Round Rint Sigmoid Tanh Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Softmax "
    "LogSoftmax LogicalNot IsNan IsInf IsFinite ZerosLike OnesLike BiasAdd BiasAddV1 ClipByValue "
    "CheckNumerics Cumsum Cumprod ReverseV2 LRN Cast AsString StringToNumber StringToHashBucket "
    "StringToHashBucketFast ReluGrad Relu6Grad LeakyReluGrad EluGrad SigmoidGrad TanhGrad SqrtGrad "
    "RsqrtGrad MaxPoolGrad Print RefIdentity RefEnter RefExit AssignAdd AssignSub "
    "ScatterUpdate ScatterAdd ScatterSub ApplyAdam ApplyAdagrad ApplyMomentum ApplyRMSProp "
    "ApplyGradientDescent"
)
def _like_first(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(inputs[0].shape)


@_rule("Assign Select")
def _like_second(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(inputs[1].shape)


@_rule("Switch RefSwitch")
def _switch(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(inputs[0].shape, inputs[0].shape)


@_rule("Merge RefMerge")
def _merge(inputs: Operands, attrs: Attrs) -> Operands:
    shapes = {each.shape for each in inputs}
    return [Operand(shapes.pop() if len(shapes) == 1 else None), Operand(())]


@_rule(
    "Div RealDiv DivNoNan FloorDiv FloorMod Mod Pow Maximum Minimum Equal NotEqual Less LessEqual "
    "Greater GreaterEqual LogicalAnd LogicalOr SquaredDifference SelectV2"
)
def _elementwise(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(_broadcast(*(each.shape for each in inputs)))


def _arithmetic(apply: Callable[[int, int], int], inputs: Operands, attrs: Attrs) -> Operands:
    """Axes and sizes are often computed, as in `rank - 1`."""
    [result] = _elementwise(inputs, attrs)
    left, right = (each.values for each in inputs)
    if not left or not right or len(result.shape) > 1:
        return [result]
    pairs = (
        (left[at % len(left)], right[at % len(right)]) for at in range(math.prod(result.shape))
    )
    return [Operand(result.shape, [None if None in pair else apply(*pair) for pair in pairs])]


_rule("Add AddV2")(partial(_arithmetic, operator.add))
_rule("Sub")(partial(_arithmetic, operator.sub))
_rule("Mul")(partial(_arithmetic, operator.mul))


@_rule("AddN")
def _add_n(inputs: Operands, attrs: Attrs) -> Operands:
    known = [each.shape for each in inputs if each.shape is not None]
    return _shaped(_agreed(known)) if known else []


@_rule(
    "ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 MergeSummary "
    "TensorSummary TensorSummaryV2 L2Loss VarHandleOp VarIsInitializedOp IsVariableInitialized "
    "LoopCond"
)
def _scalar(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(())


@_rule("Shape ShapeN")
def _shape(inputs: Operands, attrs: Attrs) -> Operands:
    shapes = [each.shape for each in inputs]
    return [Operand((None if shape is None else len(shape),), shape) for shape in shapes]


@_rule("Rank")
def _rank(inputs: Operands, attrs: Attrs) -> Operands:
    return [Operand((), None if inputs[0].shape is None else (len(inputs[0].shape),))]


@_rule("Size")
def _size(inputs: Operands, attrs: Attrs) -> Operands:
    return [Operand((), None if inputs[0].shape is None else (_product(inputs[0].shape),))]


@_rule("Range")
def _range(inputs: Operands, attrs: Attrs) -> Operands:
    bounds = [(each.values or [None])[0] for each in inputs]
    steps = None if None in bounds else range(*bounds)
    return [Operand((None if steps is None else len(steps),), steps)]


@_rule("Fill RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal")
def _filled(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(_sizes_in(inputs[0]))


@_rule("BroadcastTo")
def _broadcast_to(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(_sizes_in(inputs[1]))


@_rule("BroadcastGradientArgs")
def _gradient_axes(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped([None], [None])


@_rule("Unique")
def _unique(inputs: Operands, attrs: Attrs) -> Operands:
    return [Operand((None,)), Operand(inputs[0].shape)]


@_rule("Reshape")
def _reshape(inputs: Operands, attrs: Attrs) -> Operands:
    sizes = [None if size == -1 else size for size in _sizes_in(inputs[1])]
    total = None if inputs[0].shape is None else _product(inputs[0].shape)
    if total and sizes.count(None) == 1:
        sizes[sizes.index(None)] = total // math.prod(size for size in sizes if size is not None)
    return _shaped(sizes)


@_rule("ExpandDims")
def _expand_dims(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(_inserted(inputs[0].shape, inputs[1].values[0], 1))


@_rule("Squeeze")
def _squeeze(inputs: Operands, attrs: Attrs) -> Operands:
    shape = inputs[0].shape
    if axes := {axis % len(shape) for axis in attrs.get("squeeze_dims") or ()}:
        return _shaped([size for axis, size in enumerate(shape) if axis not in axes])
    return [] if None in shape else _shaped([size for size in shape if size != 1])


@_rule("Transpose")
def _transpose(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped([inputs[0].shape[axis] for axis in inputs[1].values])


@_rule("Tile")
def _tile(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(list(map(_product, zip(inputs[0].shape, _sizes_in(inputs[1]), strict=True))))


@_rule("Pad PadV2 MirrorPad")
def _pad(inputs: Operands, attrs: Attrs) -> Operands:
    pads = inputs[1].values
    return _shaped(list(map(_sum, zip(inputs[0].shape, pads[::2], pads[1::2], strict=True))))


@_rule("Sum Mean Max Min Prod All Any ArgMax ArgMin")
def _reduce(inputs: Operands, attrs: Attrs) -> Operands:
    shape = inputs[0].shape
    axes = {range(len(shape))[axis] for axis in inputs[1].values}
    if attrs.get("keep_dims"):
        return _shaped([1 if axis in axes else size for axis, size in enumerate(shape)])
    return _shaped([size for axis, size in enumerate(shape) if axis not in axes])


@_rule("Pack")
def _pack(inputs: Operands, attrs: Attrs) -> Operands:
    [part] = _add_n(inputs, attrs)
    values = [(each.values or [None])[0] for each in inputs] if part.shape == () else None
    return [Operand(tuple(_inserted(part.shape, attrs.get("axis", 0), len(inputs))), values)]


@_rule("Unpack")
def _unpack(inputs: Operands, attrs: Attrs) -> Operands:
    return [Operand(tuple(_replaced(inputs[0].shape, attrs.get("axis", 0))))] * attrs["num"]


@_rule("ConcatV2")
def _concat_v2(inputs: Operands, attrs: Attrs) -> Operands:
    parts, axis = inputs[:-1], inputs[-1].values[0]
    shapes = [part.shape for part in parts]
    shape = _replaced(_agreed(shapes), axis, _sum([shape[axis] for shape in shapes]))
    has_values = len(shape) == 1 and all(part.values is not None for part in parts)
    values = [value for part in parts for value in part.values] if has_values else None
    return [Operand(tuple(shape), values)]


@_rule("Concat")
def _concat(inputs: Operands, attrs: Attrs) -> Operands:
    return _concat_v2([*inputs[1:], inputs[0]], attrs)


@_rule("Split")
def _split(inputs: Operands, attrs: Attrs) -> Operands:
    axis, shape, count = inputs[0].values[0], inputs[1].shape, attrs["num_split"]
    return [Operand(tuple(_replaced(shape, axis, shape[axis] and shape[axis] // count)))] * count


@_rule("SplitV")
def _split_v(inputs: Operands, attrs: Attrs) -> Operands:
    shape, sizes, axis = inputs[0].shape, inputs[1].values, inputs[2].values[0]
    rest = shape[axis] and shape[axis] - sum(size for size in sizes if size != -1)
    return _shaped(*(_replaced(shape, axis, rest if size == -1 else size) for size in sizes))


@_rule("Slice")
def _slice(inputs: Operands, attrs: Attrs) -> Operands:
    source, starts, sizes = inputs[0], _sizes_in(inputs[1]), _sizes_in(inputs[2])
    shape = tuple(
        size if size != -1 else None if None in (whole, start) else whole - start
        for whole, start, size in zip(
            source.shape or [None] * len(sizes), starts, sizes, strict=True
        )
    )
    has_values = source.values and len(shape) == 1 and None not in (*starts, *shape)
    return [Operand(shape, source.values[starts[0] :][: shape[0]] if has_values else None)]


@_rule("StridedSlice")
def _strided_slice(inputs: Operands, attrs: Attrs) -> Operands:
    def flagged(mask: str, place: int) -> bool:
        return bool(attrs.get(f"{mask}_mask", 0) >> place & 1)

    entries = list(zip(*(_sizes_in(each) for each in inputs[1:]), strict=True))
    left, values = list(inputs[0].shape), inputs[0].values
    if len(left) != 1 or len(entries) != 1:
        values = None
    shape = []
    for place, (begin, end, step) in enumerate(entries):
        if flagged("ellipsis", place):
            later = sum(not flagged("new_axis", at) for at in range(place + 1, len(entries)))
            shape += [left.pop(0) for _ in range(len(left) - later)]
        elif flagged("new_axis", place):
            shape.append(1)
        elif flagged("shrink_axis", place):
            left.pop(0)
            values = None if values is None or begin is None else [values[begin]]
        else:
            size, is_open = left.pop(0), (flagged("begin", place), flagged("end", place))
            cut = slice(None if is_open[0] else begin, None if is_open[1] else end, step)
            is_known = None not in (size, step, is_open[0] or begin, is_open[1] or end)
            shape.append(len(range(size)[cut]) if is_known else None)
            values = values[cut] if values and is_known else None
    return [Operand((*shape, *left), values)]


@_rule("Gather GatherV2 ResourceGather")
def _gather(inputs: Operands, attrs: Attrs) -> Operands:
    batch = attrs.get("batch_dims", 0)
    axis = inputs[2].values[0] if len(inputs) > 2 else batch
    return _shaped(_replaced(inputs[0].shape, axis, *inputs[1].shape[batch:]))


@_rule("OneHot")
def _one_hot(inputs: Operands, attrs: Attrs) -> Operands:
    return _shaped(_inserted(inputs[0].shape, attrs.get("axis", -1), inputs[1].values[0]))


@_rule("MatMul")
def _matmul(inputs: Operands, attrs: Attrs) -> Operands:
    left, right = (each.shape or (None, None) for each in inputs)
    rows = left[1 if attrs.get("transpose_a") else 0]
    return _shaped([rows, right[0 if attrs.get("transpose_b") else 1]])


@_rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(inputs: Operands, attrs: Attrs) -> Operands:
    left, right = (each.shape for each in inputs)
    rows, columns = left[-1 if attrs.get("adj_x") else -2], right[-2 if attrs.get("adj_y") else -1]
    return _shaped([*_broadcast(left[:-2], right[:-2]), rows, columns])


@_rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(inputs: Operands, attrs: Attrs) -> Operands:
    logits = inputs[0].shape or (None, None)
    return _shaped(logits[:1], logits)


@_rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(inputs: Operands, attrs: Attrs) -> Operands:
    return [Operand(inputs[0].shape), *[Operand(inputs[1].shape)] * 4]


def _windowed(shape: Sequence[Any], window: Sequence[Any], channels: Any, attrs: Attrs) -> Operands:
    """`window` has the sizes for H and W."""
    layout = attrs.get("data_format", "NHWC")
    sizes = _replaced(shape, layout.index("C"), channels)
    for axis, span in zip(map(layout.index, "HW"), window, strict=True):
        reach = (span - 1) * (attrs.get("dilations") or [1] * len(sizes))[axis]
        lost = {"SAME": 0, "VALID": reach}[attrs["padding"]]
        sizes[axis] = sizes[axis] and -((lost - sizes[axis]) // attrs["strides"][axis])
    return _shaped(sizes)


@_rule("Conv2D")
def _convolution(inputs: Operands, attrs: Attrs) -> Operands:
    return _windowed(inputs[0].shape, inputs[1].shape[:2], inputs[1].shape[3], attrs)


@_rule("DepthwiseConv2dNative")
def _depthwise(inputs: Operands, attrs: Attrs) -> Operands:
    return _windowed(inputs[0].shape, inputs[1].shape[:2], _product(inputs[1].shape[2:]), attrs)


@_rule("MaxPool AvgPool")
def _pool(inputs: Operands, attrs: Attrs) -> Operands:
    layout, shape = attrs.get("data_format", "NHWC"), inputs[0].shape
    height, width, depth = (attrs["ksize"][layout.index(axis)] for axis in "HWC")
    channels = shape[layout.index("C")] if depth == 1 else None
    return _windowed(shape, [height, width], channels, attrs)
