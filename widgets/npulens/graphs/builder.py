"""Graphs written by hand in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from npulens.errors import InputError
from npulens.graphs.dtypes import given_dtype
from npulens.graphs.engines import engine_and_lib
from npulens.graphs.model import UNKNOWN_TENSOR, Graph, Node, Port, Subgraph, Tensor
from npulens.graphs.sizes import as_shape


class GraphBuilder:
    """Collects nodes, producers first. `build` gives the graph."""

    def __init__(self, name: str = "graph") -> None:
        self._name = name
        self._nodes: dict[str, Node] = {}
        self._nested: list[Subgraph] = []

    def add(
        self,
        name: str,
        op_type: str,
        *inputs: str | None,
        shape: Iterable[object] | None = None,
        shapes: Iterable[Iterable[object]] | None = None,
        dtype: object = None,
        strides: Iterable[object] | None = None,
        engine: str | None = None,
        after: Iterable[str] = (),
        in_place: bool = False,
        attrs: Mapping[str, object] | None = None,
        subgraphs: Sequence[Graph] = (),
    ) -> str:
        """Add a node and return its name.

        An input is `"producer"`, `"producer:port"`, or None if unconnected; `after` names control
        inputs. The output has `shape`, or there is one for each of `shapes`. Shape and dtype
        default to those of the first input. `in_place` makes input 0 and output 0 references.
        """
        if not (isinstance(name, str) and isinstance(op_type, str)):
            raise InputError(f"A node's name and op type are text, unlike {name!r}, {op_type!r}.")
        if not (isinstance(subgraphs, Sequence) and all(isinstance(g, Graph) for g in subgraphs)):
            raise InputError(f"The subgraphs of {name!r} must be a list of built graphs.")
        if name in self._nodes:
            raise InputError(f"There is already a node named {name!r}.")
        ports = tuple(None if text is None else self._port(text) for text in inputs)
        received = [self._tensor_at(port) for port in ports]
        first = received[0] if received else UNKNOWN_TENSOR
        if shape is not None and shapes is not None:
            raise InputError(f"Give {name!r} a shape or shapes, not both.")
        listed = shapes if shape is None else [shape]
        outputs = [
            Tensor(
                sizes,
                first.dtype if dtype is None else given_dtype(dtype),
                strides=None if strides is None else as_shape(strides),
            )
            for sizes in ([first.shape] if listed is None else map(as_shape, listed))
        ]
        if strides is not None and any(len(t.strides or ()) != len(t.shape or ()) for t in outputs):
            raise InputError(f"{name!r} needs one stride for each axis of its shape.")
        for tensors in (received, outputs):
            if in_place and tensors:
                tensors[0] = tensors[0]._replace(is_reference=True)
        controls = [after] if isinstance(after, str) else after
        self._nodes[name] = Node(
            name,
            op_type,
            ports,
            tuple(self._port(text).node for text in controls),
            tuple(received),
            tuple(outputs),
            *engine_and_lib(engine, None),
            MappingProxyType(dict(attrs or {})),
            tuple(graph.name for graph in subgraphs),
        )
        self._nested += [nested for graph in subgraphs for nested in graph.subgraphs]
        return name

    def build(self) -> Graph:
        subgraphs = (Subgraph(self._name, tuple(self._nodes.values())), *self._nested)
        if len({subgraph.name for subgraph in subgraphs}) < len(subgraphs):
            raise InputError("Two subgraphs share a name. Give each GraphBuilder its own.")
        return Graph(subgraphs, "built")

    def _port(self, text: str) -> Port:
        if isinstance(text, str) and text in self._nodes:
            return Port(text)
        name, _, output = str(text).rpartition(":")
        if name not in self._nodes or not output.isdecimal():
            raise InputError(f"There is no node named {text!r}. Add producers first.")
        if int(output) >= len(self._nodes[name].output_tensors):
            raise InputError(f"{name!r} has no output {output}. Give it `shapes`, one per output.")
        return Port(name, int(output))

    def _tensor_at(self, port: Port | None) -> Tensor:
        if port is None:
            return UNKNOWN_TENSOR
        return self._nodes[port.node].output_tensor(port.output)._replace(is_reference=False)
