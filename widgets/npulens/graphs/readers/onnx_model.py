"""ONNX models, binary or text. Graph inputs and initializers are tensors, not nodes."""

import math
from collections import ChainMap
from types import MappingProxyType, ModuleType
from typing import Any

from npulens.errors import InputError
from npulens.graphs.dtypes import dtype_name
from npulens.graphs.extra import require
from npulens.graphs.model import UNKNOWN_TENSOR, Graph, Node, Port, Tensor, claim_name
from npulens.graphs.readers.assemble import MOST_VALUES, assemble, integer_values
from npulens.graphs.readers.textproto import readable
from npulens.graphs.sizes import as_shape

_PURPOSE = "Reading an ONNX model"


def read_onnx_binary(data: bytes) -> Graph:
    onnx = require("onnx", _PURPOSE)
    try:
        model = onnx.ModelProto.FromString(data)
    # The pure Python parser of protobuf 3.20 refuses a name that is not UTF-8.
    except (require("google.protobuf.message", _PURPOSE).DecodeError, UnicodeDecodeError):
        raise InputError(
            f"byte {len(data):,} or before: it starts like an ONNX model, but is cut off or damaged"
        ) from None
    return _ModelReader(onnx).read(model)


def read_onnx_text(data: bytes) -> Graph:
    onnx, text_format = require("onnx", _PURPOSE), require("google.protobuf.text_format", _PURPOSE)
    try:
        model = text_format.Parse(data, onnx.ModelProto(), allow_unknown_field=True)
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"line {error}") from None
    return _ModelReader(onnx).read(model)


def _text(field: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def _size(dim: Any) -> int | str | None:
    if dim.HasField("dim_value"):
        return int(dim.dim_value)
    # Inference names each size that it cannot work out.
    return None if (name := _text(dim.dim_param)).startswith("unk__") else name


class _ModelReader:
    def __init__(self, onnx: ModuleType) -> None:
        self._onnx = onnx
        self._parts: dict[str, list[Node]] = {}
        self._graph_names: set[str] = set()
        self._missing: list[str] = []

    def read(self, model: Any) -> Graph:
        count = len(model.functions)
        warnings = [f"The bodies of {count:,} local functions are not read."] if count else []
        # Inference copies the model twice, and needs no weights.
        for weights in model.graph.initializer:
            if math.prod(weights.dims) > MOST_VALUES:
                weights.ClearField("raw_data")
        inference = self._onnx.shape_inference
        try:
            model = inference.infer_shapes(model, data_prop=True)
        except (inference.InferenceError, self._onnx.checker.ValidationError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            warnings.append(f"Only recorded shapes are shown, because inference failed: {cause}")
        self._read_graph(model.graph, ChainMap(), set())
        if self._missing:
            warnings.append(
                f"Inputs that name a missing tensor are left unconnected: {len(self._missing):,}, "
                f"the first {self._missing[0]!r}. The file may be damaged."
            )
        return assemble(self._parts.items(), "onnx", warnings)

    def _read_graph(self, graph: Any, outer: ChainMap[str, Tensor], outer_names: set[str]) -> str:
        name = claim_name(_text(graph.name), self._graph_names)
        nodes = self._parts[name] = []
        tensors = outer.new_child(
            {
                info.name: self._declared(info)
                for info in (*graph.input, *graph.value_info, *graph.output)
            }
            | {stored.name: self._stored(stored) for stored in graph.initializer}
        )
        taken: set[str] = set()
        names = [
            claim_name(_text(n.name) or f"{_text(n.op_type)}_{i}", taken)
            for i, n in enumerate(graph.node)
        ]
        ports = {
            output: Port(node_name, index)
            for node_name, node in zip(names, graph.node, strict=True)
            for index, output in enumerate(node.output)
            if output
        }
        defined = {"", *ports, *(source.name for source in (*graph.input, *graph.initializer))}
        defined |= {sparse.values.name for sparse in graph.sparse_initializer} | outer_names
        for node_name, node in zip(names, graph.node, strict=True):
            self._missing += [_text(tensor) for tensor in node.input if tensor not in defined]
            bodies = [
                body
                for attribute in node.attribute
                for body in ([attribute.g] if attribute.HasField("g") else attribute.graphs)
            ]
            attrs = {_text(attribute.name): self._value(attribute) for attribute in node.attribute}
            if node.op_type == "Constant" and "value_ints" in attrs:
                attrs["value"] = Tensor(values=attrs["value_ints"])
            nodes.append(
                Node(
                    node_name,
                    _text(node.op_type),
                    tuple(ports.get(tensor) for tensor in node.input),
                    input_tensors=tuple(tensors.get(key, UNKNOWN_TENSOR) for key in node.input),
                    output_tensors=tuple(tensors.get(key, UNKNOWN_TENSOR) for key in node.output),
                    attrs=MappingProxyType(attrs),
                    subgraphs=tuple(self._read_graph(body, tensors, defined) for body in bodies),
                )
            )
        return name

    def _dtype(self, number: int) -> str | None:
        names = self._onnx.TensorProto.DataType
        return dtype_name(names.Name(number)) if number in names.values() else None

    def _declared(self, info: Any) -> Tensor:
        declared = info.type.tensor_type
        shape = as_shape(map(_size, declared.shape.dim)) if declared.HasField("shape") else None
        return Tensor(shape, self._dtype(declared.elem_type))

    def _stored(self, stored: Any) -> Tensor:
        dtype = self._dtype(stored.data_type)
        listed = {"INT32": stored.int32_data, "INT64": stored.int64_data}.get(dtype or "", ())
        values = tuple(listed) if 0 < len(listed) <= MOST_VALUES else None
        return Tensor(
            as_shape(stored.dims), dtype, values=values or integer_values(stored.raw_data, dtype)
        )

    def _value(self, attribute: Any) -> Any:
        kinds = self._onnx.AttributeProto
        match attribute.type:
            case kinds.INT | kinds.FLOAT:
                return self._onnx.helper.get_attribute_value(attribute)
            case kinds.INTS | kinds.FLOATS:
                return tuple(self._onnx.helper.get_attribute_value(attribute))
            case kinds.STRING:
                return readable(attribute.s)
            case kinds.STRINGS:
                return tuple(map(readable, attribute.strings))
            case kinds.TENSOR:
                return self._stored(attribute.t)
        return None
