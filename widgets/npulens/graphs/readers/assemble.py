"""What every reader does last: check the names and complete the ports."""

from collections.abc import Iterable, Sequence

from npulens.graphs.constants import contents, unpacked
from npulens.graphs.model import (
    CONSTANT_TYPES,
    UNKNOWN_TENSOR,
    Graph,
    Node,
    Port,
    Subgraph,
    Tensor,
    claim_name,
)

MOST_PORTS = 100_000
_CONTROL_PORT = "-1"
# A port is a 32-bit number.
_MOST_PORT_DIGITS = 9


def split_inputs(spelt: Iterable[str]) -> tuple[tuple[Port | None, ...], tuple[str, ...]]:
    """Data and control inputs, from `name`, `name:2`, `name:-1`, `^name` and the empty string."""
    inputs: list[Port | None] = []
    controls = []
    for entry in spelt:
        name, colon, port = entry.rpartition(":")
        if entry.startswith("^"):
            controls.append(entry[1:])
        elif colon and port == _CONTROL_PORT:
            controls.append(name)
        elif colon and port.isdecimal() and len(port) <= _MOST_PORT_DIGITS:
            inputs.append(Port(name, int(port)))
        else:
            inputs.append(Port(entry) if entry else None)
    return tuple(inputs), tuple(controls)


def with_contents(tensor: Tensor, data: bytes) -> Tensor:
    """A constant with its little-endian `data`. Weight-free dumps have none."""
    values, excerpt = contents(unpacked(data, tensor.dtype))
    return tensor._replace(values=values, excerpt=excerpt)


def assemble(
    parts: Iterable[tuple[str, Sequence[Node]]], file_format: str, warnings: Iterable[str] = ()
) -> Graph:
    """A graph from each subgraph's name and nodes, the root first."""
    subgraphs = []
    subgraph_names: set[str] = set()
    repeated: list[str] = []
    dangling: list[str] = []
    for name, nodes in parts:
        by_name: dict[str, Node] = {}
        taken = {node.name for node in nodes}
        for node in nodes:
            if node.name in by_name:
                repeated.append(node.name)
                node = node._replace(name=claim_name(node.name, taken))
            by_name[node.name] = node
        _add_read_outputs(by_name)
        linked = tuple(_link(node, by_name, dangling) for node in by_name.values())
        subgraphs.append(Subgraph(claim_name(name, subgraph_names), linked))

    notes = list(warnings)
    if repeated:
        notes.append(
            f"Repeated node names were numbered: {len(repeated):,}, the first {repeated[0]!r}. "
            "Edges lead from the first node of each name."
        )
    if dangling:
        notes.append(
            f"Inputs that name a missing node are left unconnected: {len(dangling):,}, the first "
            f"{dangling[0]!r}. The file may be incomplete."
        )
    called = {name for part in subgraphs for node in part.nodes for name in node.subgraphs}
    if absent := sorted(called - subgraph_names - {""}):
        notes.append(f"Subgraphs named but not in the file: {len(absent):,}, first {absent[0]!r}.")
    return Graph(tuple(subgraphs), file_format, tuple(notes))


def _add_read_outputs(by_name: dict[str, Node]) -> None:
    """An output that some node reads exists, even if the file does not describe it."""
    for port in [port for node in by_name.values() for port in node.inputs if port]:
        producer = by_name.get(port.node)
        if producer and len(producer.output_tensors) <= port.output < MOST_PORTS:
            missing = (UNKNOWN_TENSOR,) * (port.output + 1 - len(producer.output_tensors))
            by_name[port.node] = producer._replace(output_tensors=producer.output_tensors + missing)


def _link(node: Node, by_name: dict[str, Node], dangling: list[str]) -> Node:
    dangling += [name for name in node.producers() if name not in by_name]
    inputs = tuple(port if port and port.node in by_name else None for port in node.inputs)
    # Trailing optional inputs can have a description and no entry.
    inputs += (None,) * (len(node.input_tensors) - len(inputs))
    return node._replace(
        inputs=inputs,
        control_inputs=tuple(name for name in node.control_inputs if name in by_name),
        input_tensors=tuple(
            _received(node.input_tensor(index), _sent(port, by_name))
            for index, port in enumerate(inputs)
        ),
    )


def _sent(port: Port | None, by_name: dict[str, Node]) -> Tensor:
    if port is None:
        return UNKNOWN_TENSOR
    producer = by_name[port.node]
    tensor = producer.output_tensor(port.output)
    value = producer.attrs.get("value")
    if producer.op_type in CONSTANT_TYPES and isinstance(value, Tensor):
        return _received(tensor, value)
    return tensor


def _received(own: Tensor, sent: Tensor) -> Tensor:
    """A port's own description, with its gaps filled from the other end of the edge."""
    return Tensor(
        sent.shape if own.shape is None else own.shape,
        own.dtype or sent.dtype,
        own.layout or sent.layout,
        own.strides or sent.strides,
        sent.values if own.values is None else own.values,
        own.is_reference,
        own.excerpt or sent.excerpt,
    )
