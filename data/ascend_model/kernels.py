"""Chooses the kernel that an aten op launches and works out its tensors."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .recording import Span

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    shape: Shape
    dtype: str = "FLOAT"

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.elements * {"FLOAT": 4, "INT64": 8}[self.dtype]


@dataclass(frozen=True)
class Kernel:
    launcher: str
    op_type: str
    inputs: list[Tensor]
    output: Tensor
    passes: int
    """Vector instructions per element."""

    @property
    def on_cube(self) -> bool:
        return "MatMul" in self.op_type

    @property
    def name(self) -> str:
        family = "MatMulCommon" if self.on_cube else f"{self.op_type}AiCore"
        return f"{self.launcher}_{family}_{self.op_type}"


def _broadcast(op: Span, inputs: list[Tensor]) -> Shape:
    return tuple(np.broadcast_shapes(*(tensor.shape for tensor in inputs)))


def _scalar(op: Span, inputs: list[Tensor]) -> Shape:
    return ()


def _product(op: Span, inputs: list[Tensor]) -> Shape:
    return (*inputs[0].shape[:-1], inputs[1].shape[-1])


def _reduced(op: Span, inputs: list[Tensor]) -> Shape:
    shape = inputs[0].shape
    _, listed_axes, keep_dims, _ = op.args["Concrete Inputs"]
    axes = {axis % len(shape) for axis in json.loads(listed_axes)}
    if keep_dims == "True":
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _without_last_axis(op: Span, inputs: list[Tensor]) -> Shape:
    return inputs[0].shape[:-1]


def _joined(op: Span, inputs: list[Tensor]) -> Shape:
    axis = int(op.args["Concrete Inputs"][1])
    shape = list(inputs[0].shape)
    shape[axis] = sum(tensor.shape[axis] for tensor in inputs)
    return tuple(shape)


def _looked_up(op: Span, inputs: list[Tensor]) -> Shape:
    table, indices = inputs
    return (*indices.shape, table.shape[1])


def _table_gradient(op: Span, inputs: list[Tensor]) -> Shape:
    return (int(op.args["Concrete Inputs"][2]), inputs[0].shape[-1])


def _like_logits(op: Span, inputs: list[Tensor]) -> Shape:
    return inputs[1].shape


# aten op: launcher, kernel type, output shape, vector instructions per element.
_RULES: dict[str, tuple[str, str, Callable[[Span, list[Tensor]], Shape], int]] = {
    "mm": ("Mm", "MatMulV2", _product, 0),
    "bmm": ("BatchMatMul", "BatchMatMulV2", _product, 0),
    "add": ("Add", "Add", _broadcast, 1),
    "add_": ("InplaceAdd", "Add", _broadcast, 1),
    "mul": ("Mul", "Mul", _broadcast, 1),
    "mul_": ("InplaceMul", "Mul", _broadcast, 1),
    "div": ("Div", "RealDiv", _broadcast, 2),
    "neg": ("Neg", "Neg", _broadcast, 1),
    "pow": ("PowTensorScalar", "Pows", _broadcast, 3),
    "sqrt": ("Sqrt", "Sqrt", _broadcast, 2),
    "rsqrt": ("Rsqrt", "Rsqrt", _broadcast, 4),
    "reciprocal": ("Reciprocal", "Reciprocal", _broadcast, 2),
    "clamp": ("Clamp", "ClipByValueV2", _broadcast, 2),
    "lerp_": ("InplaceLerps", "Lerp", _broadcast, 3),
    "addcmul_": ("InplaceAddcmul", "Addcmul", _broadcast, 3),
    "addcdiv_": ("InplaceAddcdiv", "Addcdiv", _broadcast, 4),
    "silu": ("Silu", "Swish", _broadcast, 6),
    "silu_backward": ("SiluBackward", "SiluGrad", _broadcast, 9),
    "_softmax": ("Softmax", "SoftmaxV2", _broadcast, 8),
    "_softmax_backward_data": ("SoftmaxBackward", "SoftmaxGrad", _broadcast, 5),
    "_log_softmax": ("LogSoftmax", "LogSoftmaxV2", _broadcast, 8),
    "_log_softmax_backward_data": ("LogSoftmaxBackward", "LogSoftmaxGrad", _broadcast, 6),
    "nll_loss_forward": ("NLLLoss", "NLLLoss", _scalar, 1),
    "nll_loss_backward": ("NLLLossBackward", "NLLLossGrad", _like_logits, 1),
    "argmax": ("ArgMax", "ArgMaxV2", _without_last_axis, 2),
    "mean": ("Mean", "ReduceMean", _reduced, 2),
    "sum": ("ReduceSum", "ReduceSum", _reduced, 2),
    "linalg_vector_norm": ("LinalgVectorNorm", "LpNormV2", _scalar, 3),
    "cat": ("Cat", "ConcatD", _joined, 0),
    "copy_": ("InplaceCopy", "TensorMove", _broadcast, 0),
    "zero_": ("InplaceZero", "ZerosLike", _broadcast, 1),
    "fill_": ("InplaceFillScalar", "Fill", _broadcast, 1),
    "embedding": ("Embedding", "GatherV2", _looked_up, 0),
    "embedding_dense_backward": (
        "EmbeddingDenseBackward",
        "EmbeddingDenseGrad",
        _table_gradient,
        1,
    ),
}
# Python numbers reach an op as zero-dimensional doubles; the kernel takes them as float.
_DTYPES = {"float": "FLOAT", "double": "FLOAT", "long int": "INT64"}


def kernel_for(op: Span) -> Kernel | None:
    """The kernel that the op launches itself, or None if it only calls other ops."""
    rule = _RULES.get(op.name.removeprefix("aten::"))
    if rule is None:
        return None
    launcher, op_type, output_shape, passes = rule
    inputs = _tensor_inputs(op)
    output = Tensor(output_shape(op, inputs))
    if op.name == "aten::copy_":
        inputs = inputs[1:]
        source_strides = op.args["Input Strides"][1]
        if source_strides != sorted(source_strides, reverse=True):
            op_type = "Transpose"
    return Kernel(f"aclnn{launcher}", op_type, inputs, output, passes)


def _tensor_inputs(op: Span) -> list[Tensor]:
    tensors: list[Tensor] = []
    for dims, kind in zip(op.args["Input Dims"], op.args["Input type"], strict=True):
        if kind == "TensorList":
            tensors += [Tensor(tuple(shape)) for shape in dims]
        elif kind not in ("", "Scalar", "ScalarList"):
            tensors.append(Tensor(tuple(dims), _DTYPES[kind]))
    return tensors
