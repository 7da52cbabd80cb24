"""The part of TensorFlow's GraphDef that is read, declared here to spare users TensorFlow."""

from functools import cache
from typing import Any

from npulens.errors import InputError
from npulens.graphs.extra import require
from npulens.graphs.readers.textproto import Message

_VALUE_FIELDS = {"s": (2, "bytes"), "i": (3, "int64"), "f": (4, "float"), "b": (5, "bool")} | {
    "type": (6, "int32"),
    "shape": (7, "Shape"),
    "tensor": (8, "Tensor"),
}
# Every field is declared repeated: that reads a single value too, and matches the text reader.
_MESSAGES = {
    "Graph": {"node": (1, "Node"), "library": (2, "Library"), "versions": (4, "Versions")},
    "Versions": {"producer": (1, "int32")},
    "Library": {"function": (1, "bytes")},
    "Node": {"name": (1, "bytes"), "op": (2, "bytes"), "input": (3, "bytes"), "attr": (5, "Entry")}
    | {"device": (4, "bytes")},
    "Entry": {"key": (1, "bytes"), "value": (2, "Value")},
    "Value": {"list": (1, "List"), "func": (10, "Function"), **_VALUE_FIELDS},
    "List": {"func": (9, "Function"), **_VALUE_FIELDS},
    "Function": {"name": (1, "bytes")},
    "Shape": {"dim": (2, "Dim"), "unknown_rank": (3, "bool")},
    "Dim": {"size": (1, "int64")},
    "Tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "Shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "float"),
        "double_val": (6, "double"),
        "int_val": (7, "int32"),
        "string_val": (8, "bytes"),
        "scomplex_val": (9, "float"),
        "int64_val": (10, "int64"),
        "bool_val": (11, "bool"),
        "dcomplex_val": (12, "double"),
        "half_val": (13, "int32"),
        "uint32_val": (16, "uint32"),
        "uint64_val": (17, "uint64"),
    },
}
_PURPOSE = "Reading a binary TensorFlow graph"


@cache
def graph_def_class() -> Any:
    descriptors = require("google.protobuf.descriptor_pb2", _PURPOSE)
    kinds = descriptors.FieldDescriptorProto
    file = descriptors.FileDescriptorProto(name="npulens_tf.proto", package="npulens")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number, label=kinds.LABEL_REPEATED)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".npulens.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    return require("google.protobuf.message_factory", _PURPOSE).GetMessages([file])["npulens.Graph"]


def decode_graph_def(data: bytes) -> Message:
    try:
        graph = graph_def_class().FromString(data)
    except require("google.protobuf.message", _PURPOSE).DecodeError:
        raise InputError(
            f"byte {len(data):,} or before: it starts like a TensorFlow GraphDef, "
            "but is cut off or damaged"
        ) from None
    return _as_message(graph)


def _as_message(proto: Any) -> Message:
    return Message(
        (field.name, [_as_message(value) if field.message_type else value for value in values])
        for field, values in proto.ListFields()
    )
