"""What the view shows of one node: its ports, contents and attributes, as text."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TypeAlias, TypedDict

from npulens.graphs.constants import element_text
from npulens.graphs.model import CONSTANT_TYPES, ORIGINAL_NAMES, Node, Subgraph, Tensor, port_text

_PREVIEW_CHARACTERS = 160
_PREVIEW_VALUES = 12
# So that an answer fits one message, even at four bytes a character.
_MOST_CHARACTERS = 450_000
# What a saved page spends on long values, and about what one element or answer takes of that.
_PAGE_CHARACTERS = 4_000_000
_ELEMENT_CHARACTERS, _ANSWER_CHARACTERS = 13, 200

_Long: TypeAlias = str | Tensor


class Value(TypedDict):
    """`whole` is the index of the whole value, if `text` is only its start."""

    text: str
    whole: int | None
    size: str


class NodeReader:
    """A long value is sent only when it is opened, and once for all the nodes that share it."""

    def __init__(self) -> None:
        self._long: list[_Long] = []
        self._index_of: dict[_Long, int] = {}

    def details(self, node: Node) -> dict[str, object]:
        inputs = zip_longest(node.inputs, node.input_tensors)
        attrs = {**node.attrs, **({"subgraphs": node.subgraphs} if node.subgraphs else {})}
        is_constant = node.op_type in CONSTANT_TYPES and isinstance(attrs.get("value"), Tensor)
        value = self._constant(attrs.pop("value")) if is_constant else None
        # The op's own attributes come before the compiler's, which start with an underscore.
        names = sorted(attrs, key=lambda name: (name.startswith("_"), name.lower()))
        return {
            "device": node.device,
            "replaces": self._text(", ".join(map(str, node.attrs.get(ORIGINAL_NAMES) or ()))),
            "value": value,
            "inputs": [
                self._port(port_text(node.input_names, index), tensor or Tensor())
                | {"source": port, "origin": port_text(node.input_origins, index)}
                for index, (port, tensor) in enumerate(inputs)
            ],
            "control_inputs": node.control_inputs,
            "outputs": [
                self._port(port_text(node.output_names, index), tensor)
                for index, tensor in enumerate(node.output_tensors)
            ],
            "attrs": [(name, self._attribute(attrs[name])) for name in names],
        }

    def whole(self, index: int) -> str:
        value = self._long[index]
        text = value if isinstance(value, str) else _contents(value)
        if len(text) <= _MOST_CHARACTERS:
            return text
        return f"{text[:_MOST_CHARACTERS]}… (the first {_MOST_CHARACTERS:,} characters are shown)"

    def fitting_a_page(self) -> Iterator[int]:
        """The long values that a saved page holds: the shortest first, up to its limit."""
        spent = 0
        for size, index in sorted((_characters(each), i) for i, each in enumerate(self._long)):
            spent += min(size, _MOST_CHARACTERS) + _ANSWER_CHARACTERS
            if spent <= _PAGE_CHARACTERS:
                yield index

    def _port(self, name: str, tensor: Tensor) -> dict[str, object]:
        return {"name": name, "tensor": tensor.description, "value": self._values(tensor)}

    def _constant(self, tensor: Tensor) -> Value:
        return self._values(tensor) or self._text("not stored in this file")

    def _attribute(self, value: object) -> Value:
        if isinstance(value, Tensor) and (contents := self._values(value)):
            return {**contents, "text": f"{value.description} = {contents['text']}"}
        return self._text(_attribute_text(value))

    def _values(self, tensor: Tensor) -> Value | None:
        if tensor.excerpt is None and len(tensor.values or ()) <= _PREVIEW_VALUES:
            return None if tensor.values is None else self._text(_contents(tensor))
        first = tensor.excerpt.first[:_PREVIEW_VALUES].tolist() if tensor.excerpt else tensor.values
        start = _listed((first or ())[:_PREVIEW_VALUES], tensor.dtype)[:_PREVIEW_CHARACTERS]
        count = tensor.excerpt.count if tensor.excerpt else len(tensor.values or ())
        return Value(text=f"[{start}, …", whole=self._index(tensor), size=f"{count:,} values")

    def _text(self, text: str) -> Value:
        if len(text) <= _PREVIEW_CHARACTERS:
            return Value(text=text, whole=None, size="")
        start = f"{text[:_PREVIEW_CHARACTERS]}…"
        return Value(text=start, whole=self._index(text), size=f"{len(text):,} characters")

    def _index(self, value: _Long) -> int:
        if value not in self._index_of:
            self._index_of[value] = len(self._long)
            self._long.append(value)
        return self._index_of[value]


def other_names(node: Node) -> list[str]:
    """What else finds a node: the nodes that it replaces, and in ONNX its weights and inputs."""
    sources = zip(node.input_names, node.input_origins, strict=False)
    tensors = [name for name, origin in sources if name and origin]
    # Only ONNX records origins, and only there do the outputs' names belong to one node.
    outputs = node.output_names if node.input_origins else ()
    return [*map(str, node.attrs.get(ORIGINAL_NAMES) or ()), *tensors, *outputs]


def _characters(value: _Long) -> int:
    if isinstance(value, str):
        return len(value)
    if value.dtype == "STRING":
        return len(_contents(value))
    return len(value.excerpt.first if value.excerpt else value.values or ()) * _ELEMENT_CHARACTERS


def _listed(values: Sequence[object], dtype: str | None) -> str:
    return ", ".join(element_text(value, dtype) for value in values)


def _contents(tensor: Tensor) -> str:
    if tensor.excerpt is None:
        listed = _listed(tensor.values or (), tensor.dtype)
        return listed if tensor.shape == () else f"[{listed}]"
    first, count = tensor.excerpt.first.tolist(), tensor.excerpt.count
    listed = _listed(first, tensor.dtype)
    if len(first) == count:
        return f"[{listed}]"
    return f"The first {len(first):,} of {count:,} values: [{listed}, …]"


def _attribute_text(value: object) -> str:
    if isinstance(value, Subgraph):
        return " › ".join(member.op_type for member in value.nodes)
    if isinstance(value, Tensor):
        if value.values is not None or value.excerpt:
            return f"{value.description} = {_contents(value)}"
        return value.description
    if isinstance(value, Mapping):
        entries = (f"{key}: {_attribute_text(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(_attribute_text(item) for item in value)}]"
    if value is None:
        return "not read"
    return value if isinstance(value, str) and value else element_text(value)
