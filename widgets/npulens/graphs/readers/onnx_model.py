"""ONNX models, binary or text. Graph inputs and initializers are named tensors, not nodes."""

import math
from collections import ChainMap
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np

from npulens.errors import InputError
from npulens.graphs.constants import MOST_VALUES, contents
from npulens.graphs.dtypes import dtype_name, named_dtypes
from npulens.graphs.extra import require
from npulens.graphs.model import UNKNOWN_TENSOR, Graph, Node, Port, Tensor, claim_name
from npulens.graphs.readers.assemble import assemble
from npulens.graphs.readers.textproto import readable
from npulens.graphs.sizes import as_shape

_PURPOSE = "Reading an ONNX model"
_DTYPE_ATTRS = ("to", "dtype", "output_dtype", "output_datatype", "stash_type", "softmax_precision")
# A Constant may give its value in one of these, in place of a tensor.
_PLAIN_VALUES = {
    **dict.fromkeys(("value_int", "value_ints"), "INT64"),
    **dict.fromkeys(("value_float", "value_floats"), "FLOAT"),
    **dict.fromkeys(("value_string", "value_strings"), "STRING"),
}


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


def _plain_value(attrs: dict[str, Any]) -> dict[str, Tensor]:
    for name in _PLAIN_VALUES.keys() & attrs.keys():
        elements = np.array(attrs[name], dtype=object)
        values, excerpt = contents(elements)
        return {
            "value": Tensor(elements.shape, _PLAIN_VALUES[name], values=values, excerpt=excerpt)
        }
    return {}


class _ModelReader:
    def __init__(self, onnx: ModuleType) -> None:
        self._onnx = onnx
        self._parts: dict[str, list[Node]] = {}
        self._graph_names: set[str] = set()
        self._missing: list[str] = []
        self._dtypes = {
            number: name
            for spelling, number in onnx.TensorProto.DataType.items()
            if (name := dtype_name(spelling))
        }

    def read(self, model: Any) -> Graph:
        count = len(model.functions)
        warnings = [f"The bodies of {count:,} local functions are not read."] if count else []
        stored = self._weights(model.graph)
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
        self._read_graph(model.graph, stored, ChainMap(), {})
        if self._missing:
            warnings.append(
                f"Inputs that name a missing tensor are left unconnected: {len(self._missing):,}, "
                f"the first {self._missing[0]!r}. The file may be damaged."
            )
        return assemble(self._parts.items(), "onnx", warnings)

    def _weights(self, graph: Any) -> dict[str, Tensor]:
        sparse = {
            each.values.name: Tensor(as_shape(each.dims), self._dtypes.get(each.values.data_type))
            for each in graph.sparse_initializer
        }
        return sparse | {each.name: self._stored(each) for each in graph.initializer}

    def _read_graph(
        self,
        graph: Any,
        weights: dict[str, Tensor],
        outer: ChainMap[str, Tensor],
        outer_origins: dict[str, str],
    ) -> str:
        name = claim_name(_text(graph.name), self._graph_names)
        nodes = self._parts[name] = []
        tensors = outer.new_child(
            {
                info.name: self._declared(info)
                for info in (*graph.input, *graph.value_info, *graph.output)
            }
            | weights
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
        origins = outer_origins | {source.name: "graph input" for source in graph.input}
        origins |= dict.fromkeys(weights, "weight") | dict.fromkeys(ports, "")
        origins[""] = "optional input, left out"
        for node_name, node in zip(names, graph.node, strict=True):
            self._missing += [_text(tensor) for tensor in node.input if tensor not in origins]
            attrs = {_text(attribute.name): self._value(attribute) for attribute in node.attribute}
            called: list[str] = []
            for attribute in node.attribute:
                if bodies := [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    inherited = origins | dict.fromkeys(ports, "from the enclosing graph")
                    called += [
                        self._read_graph(body, self._weights(body), tensors, inherited)
                        for body in bodies
                    ]
                    attrs[_text(attribute.name)] = ", ".join(called[-len(bodies) :])
            if node.op_type == "Constant":
                attrs |= _plain_value(attrs)
            nodes.append(
                Node(
                    node_name,
                    _text(node.op_type),
                    tuple(ports.get(tensor) for tensor in node.input),
                    input_tensors=tuple(tensors.get(key, UNKNOWN_TENSOR) for key in node.input),
                    output_tensors=tuple(tensors.get(key, UNKNOWN_TENSOR) for key in node.output),
                    attrs=MappingProxyType(attrs),
                    subgraphs=tuple(called),
                    input_names=tuple(map(_text, node.input)),
                    output_names=tuple(map(_text, node.output)),
                    input_origins=tuple(origins.get(key, "") for key in node.input),
                )
            )
        return name

    def _declared(self, info: Any) -> Tensor:
        declared = info.type.tensor_type
        shape = as_shape(map(_size, declared.shape.dim)) if declared.HasField("shape") else None
        return Tensor(shape, self._dtypes.get(declared.elem_type))

    def _stored(self, stored: Any) -> Tensor:
        tensor = Tensor(as_shape(stored.dims), self._dtypes.get(stored.data_type))
        # The library would go on to open the file that holds external data.
        if stored.data_location == self._onnx.TensorProto.EXTERNAL:
            return tensor
        if tensor.dtype == "STRING":
            elements = np.array(list(map(readable, stored.string_data)), dtype=object)
        else:
            try:
                elements = self._onnx.numpy_helper.to_array(stored)
            except (ValueError, TypeError, KeyError):
                # The weights were stripped, or their dtype is newer than the library.
                return tensor
        values, excerpt = contents(elements)
        return tensor._replace(values=values, excerpt=excerpt)

    def _value(self, attribute: Any) -> Any:
        kinds = self._onnx.AttributeProto
        match attribute.type:
            case kinds.INT if attribute.name in _DTYPE_ATTRS:
                return named_dtypes(attribute.i, self._dtypes)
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
            case kinds.TENSORS:
                return tuple(map(self._stored, attribute.tensors))
        return None
