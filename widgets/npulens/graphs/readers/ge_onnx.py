"""`ge_onnx_*.pbtxt`: a GE graph dressed as ONNX text, with its tensors flattened to attributes."""

import json
import re
from collections import defaultdict
from typing import Any

from npulens.graphs.dtypes import dtype_name
from npulens.graphs.model import UNKNOWN_TENSOR, Graph, Node, Tensor
from npulens.graphs.readers.assemble import MOST_PORTS, assemble
from npulens.graphs.readers.ge import ge_constant, ge_node, ge_shape
from npulens.graphs.readers.textproto import Message, parse, readable
from npulens.graphs.sizes import as_shape

# `output_desc_shape:1`, or `output_desc_1` for a whole description in JSON.
_PORT_ATTRIBUTE = re.compile(r"(input|output)_desc_(?:(.+):)?(\d+)(?:_\d+)?")


def read_ge_onnx(data: bytes) -> Graph:
    pending = [parse(data, {"node": _read_node}).child("graph")]
    parts = []
    for graph in pending:
        items = graph.get("node", [])
        pending += [item for item in items if isinstance(item, Message)]
        graph["node"] = [item for item in items if not isinstance(item, Message)]
        parts.append((graph.text("name"), graph.each("node", Node)))
    return assemble(parts, "ge_onnx")


def _read_node(node: Message) -> Node | Message:
    """A node, or the graph inside a container."""
    attributes = {attribute.text("name"): attribute for attribute in node.get("attribute", ())}
    if node.text("op_type") == "subgraph":
        return Message({"name": node.get("name", [])} | attributes["graph"].child("g"))

    attrs: dict[str, Any] = {}
    ports: dict[str, dict[int, dict[str, Any]]] = {
        "input": defaultdict(dict),
        "output": defaultdict(dict),
    }
    for name, attribute in attributes.items():
        if not (port := _PORT_ATTRIBUTE.fullmatch(name)):
            attrs[name] = _value(attribute)
        elif port[2]:
            is_text = "s" in attribute
            ports[port[1]][int(port[3])][port[2]] = (
                attribute.text("s") if is_text else _value(attribute)
            )
        else:
            ports[port[1]][int(port[3])].update(json.loads(attribute.text("s")))
    if "value_desc_dtype" in attrs:
        dtype = dtype_name(attrs["value_desc_dtype"])
        described = Tensor(ge_shape(attrs.get("value_desc_shape", ())), dtype)
        data = attributes.get("value_data", Message()).one("s", b"")
        attrs["value"] = ge_constant(described, data)
    inputs, outputs = (
        [("", _tensor(side.get(i))) for i in range(min(max(side, default=-1) + 1, MOST_PORTS))]
        for side in ports.values()
    )
    op_type = node.text("op_type").removeprefix("ge:")
    return ge_node(node.text("name"), op_type, node.texts("input"), attrs, inputs, outputs)


def _value(attribute: Message) -> object:
    match attribute.one("type"):
        case "INT":
            return int(attribute.one("i", 0))
        case "FLOAT":
            return float(attribute.one("f", 0))
        case "STRING":
            return readable(attribute.one("s", b""))
        case "INTS":
            return attribute.integers("ints")
        case "FLOATS":
            return tuple(map(float, attribute.get("floats", ())))
        case "STRINGS":
            return tuple(map(readable, attribute.get("strings", ())))
    return None


def _tensor(desc: dict[str, Any] | None) -> Tensor:
    if desc is None:
        return UNKNOWN_TENSOR
    tensor = Tensor(
        ge_shape(desc.get("shape") or ()),
        dtype_name(desc.get("dtype", "")),
        desc.get("layout") or None,
        is_reference="attr_ref_port_index" in desc or "ref_port_index" in desc,
    )
    # An auto-fused kernel keeps its real sizes, which may be symbols, in nested text.
    groups = desc.get("attr_groups", "")
    repeats, strides = (re.findall(rf'\b{key}: "(.*?)"', groups) for key in ("repeats", "strides"))
    if not repeats:
        return tensor
    return tensor._replace(
        shape=as_shape(repeats), strides=as_shape(strides) if len(strides) == len(repeats) else None
    )
