"""Follows an unknown shape back to the node where it was lost, and says how to get it."""

from npulens.graphs.model import Node, Subgraph, port_text
from npulens.graphs.passes.result import named
from npulens.graphs.sizes import is_known, shape_text

EARLIER_DUMP = "A dump from before the formats are chosen shows them: DUMP_GRAPH_LEVEL=4."
_INPUT_TYPES = {"Placeholder", "PlaceholderV2", "Data", "RefData", "_Arg", "IteratorGetNext"}
_SIZED_BY_VALUES = {"Unique", "UniqueV2", "UniqueWithCounts", "NonZero", "NonMaxSuppression"} | {
    *("DynamicPartition", "MaskedSelect", "Compress")
}
_FIX_INPUT = "Give that input a fixed shape, and export the graph again."
_RECORD_SHAPES = {
    **dict.fromkeys(("tf_pbtxt", "tf_pb"), "Export the graph with as_graph_def(add_shapes=True)."),
    "onnx": "Export the model with fixed input sizes, or fold its constants first.",
    "torchair": "Open the ge_proto_*_Build.txt dump, which is written after shapes are worked out.",
}
_USE_PROFILE = "nl.advise(profile) uses the sizes that a run really had."


class LostShapes:
    def __init__(self, subgraph: Subgraph, file_format: str) -> None:
        self._subgraph, self._format = subgraph, file_format
        self._origins: dict[str, Node] = {}

    def explain(self, node: Node) -> str:
        """Sentences on the first unknown shape at a node's ports. Empty if all are known."""
        if all(is_known(t.shape) for t in (*node.input_tensors, *node.output_tensors)):
            return ""
        origin = self._origin(node)
        if origin.op_type in _SIZED_BY_VALUES:
            return f"The size of the result of {named(origin)} depends on the data. {_USE_PROFILE}"
        port = _first_unknown_input(origin)
        if port is not None and port_text(origin.input_origins, port) == "graph input":
            shape = origin.input_tensor(port).shape
            source = f"the graph input '{origin.input_names[port]}'"
        elif origin.op_type in _INPUT_TYPES:
            shape, source = origin.output_tensor(0).shape, f"the input {named(origin)}"
        else:
            remedies = filter(None, (_RECORD_SHAPES.get(self._format), _USE_PROFILE))
            return f"The shape is first unknown at {named(origin)}. {' '.join(remedies)}"
        declared = "no shape" if shape is None else f"the shape {shape_text(shape)}"
        return f"This comes from {source}, which has {declared}. {_FIX_INPUT} {_USE_PROFILE}"

    def _origin(self, node: Node) -> Node:
        passed: set[str] = set()
        while node.name not in self._origins and node.name not in passed:
            passed.add(node.name)
            node = self._producer_of_unknown(node) or node
        origin = self._origins.get(node.name, node)
        self._origins |= dict.fromkeys(passed, origin)
        return origin

    def _producer_of_unknown(self, node: Node) -> Node | None:
        if node.op_type in _SIZED_BY_VALUES:
            return None
        producers = [port and self._subgraph.by_name[port.node] for port in node.inputs]
        if (port := _first_unknown_input(node)) is not None:
            return producers[port]
        # A Reshape, Fill or Tile may take its sizes from the shape of another tensor.
        measuring = (each for each in producers if each and each.op_type == "Shape")
        return next((each for each in measuring if _first_unknown_input(each) is not None), None)


def _first_unknown_input(node: Node) -> int | None:
    for index, (port, tensor) in enumerate(zip(node.inputs, node.input_tensors, strict=False)):
        is_fed = port or port_text(node.input_origins, index) == "graph input"
        if is_fed and not is_known(tensor.shape):
            return index
    return None
