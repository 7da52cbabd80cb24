"""Removes a first-dim Split or Concat from an auto-fused kernel: Data → Load → … → Store → Output.

Each rewrite returns the new nodes, and the names that replace each node that went.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TypeAlias

from npulens.graphs.model import Node, Port, Subgraph, Tensor, claim_name, with_attrs
from npulens.graphs.order import topological
from npulens.graphs.passes.result import named
from npulens.graphs.sizes import Size, dense_strides, is_known, provably_equal

Rewrite: TypeAlias = tuple[list[Node], dict[str, list[str]]]

_MEMORY_TYPES = ("Load", "Store")
# Kernel arguments: each copy names the whole buffer.
_ARGUMENT_TYPES = ("Data", "Output", "Workspace", "Scalar")
# These can keep an axis's size and still read across it.
_MIXING_TYPES = ("Transpose", "Gather", "MatMul", "BatchMatMul", "Softmax", "Cumsum")


class NotRemovableError(Exception):
    """The message completes "not removable, because"."""


def remove_split(kernel: Subgraph, split: Node, dim: int) -> Rewrite:
    """Give each output a Load of its own, at an offset into the same argument."""
    load = _sole_producer(kernel, split, "Load")
    data = _sole_producer(kernel, load, "Data")
    used = {port for node in kernel.nodes for port in node.inputs}
    for index in range(len(split.output_tensors)):
        if Port(split.name, index) not in used:
            raise NotRemovableError(f"its output {index} has no consumer. Leave that part out")
    if load.output_tensor(0).shape != split.input_tensor(0).shape:
        raise NotRemovableError(f"{load.name!r} gives another shape than it receives")
    strides = _strides(load)
    taken = set(kernel.by_name)
    copies: list[Node] = []
    for index, (start, size) in enumerate(_ranges(split.output_tensors, dim)):
        argument = data._replace(name=claim_name(f"{data.name}_splitforconvertload{index}", taken))
        part = load._replace(
            name=claim_name(f"{load.name}_{index}", taken),
            inputs=(Port(argument.name),),
            output_tensors=_narrowed(load, dim, size),
        )
        copies += [argument, _offset(part, start * strides[dim])]
    arguments, loads = copies[::2], copies[1::2]
    moved = {Port(split.name, index): Port(part.name) for index, part in enumerate(loads)}

    replaced = {split.name: [part.name for part in loads]}
    for old, new in ((load, loads), (data, arguments)):
        if any(old.name in node.producers() for node in kernel.nodes if node.name not in replaced):
            break
        replaced[old.name] = [node.name for node in new]
    sources = {part.name: part for part in loads}
    nodes: list[Node] = []
    for node in kernel.nodes:
        if node is split:
            nodes += copies
        elif node.name not in replaced:
            nodes.append(_rewired(node, moved, sources, node.name, node.output_tensors))
    return nodes, replaced


def remove_concat(kernel: Subgraph, concat: Node, dim: int) -> Rewrite:
    """Copy everything after the Concat once for each input, each copy storing at its own offset."""
    ordered = topological(kernel.nodes)
    producers = {node.name: node.producers() for node in ordered}
    consumers = defaultdict(list)
    for name, before in producers.items():
        for producer in before:
            consumers[producer].append(name)
    downstream = _reachable(consumers[concat.name], consumers)
    if not downstream:
        raise NotRemovableError("its output has no consumer. Delete the node")
    if None in concat.inputs or concat.name in downstream:
        raise NotRemovableError("an input is unconnected, or depends on its output")
    copied = _reachable(downstream, producers | {concat.name: []}) - {concat.name}
    # A side input stays where it is too if anything else needs it.
    kept = _reachable(set(producers) - copied, producers) - {concat.name}
    originals = [node for node in ordered if node.name in copied]
    joined = _known_shape(concat.name, concat.output_tensor(0))
    # A verdict depends only on a node's type and tensors, which most nodes share.
    for node in {(n.op_type, n.input_tensors, n.output_tensors): n for n in originals}.values():
        _check_separable(node, dim, joined[dim], len(joined))

    taken = set(kept)
    nodes = {node.name: node for node in ordered if node.name in kept}
    replaced: dict[str, list[str]] = {concat.name: []}
    replaced |= {node.name: [node.name] if node.name in kept else [] for node in originals}
    for index, (start, size) in enumerate(_ranges(concat.input_tensors, dim)):
        moved = {Port(concat.name): concat.inputs[index] or Port(concat.name)}
        for node in originals:
            keeps_name = index == 0 and node.name not in kept
            name = claim_name(node.name if keeps_name else f"{node.name}_split_{index}", taken)
            part = _rewired(node, moved, nodes, name, _narrowed(node, dim, size))
            if node.op_type in _MEMORY_TYPES:
                is_broadcast = _known_shape(node.name, node.output_tensor(0))[dim] == 1
                part = _offset(part, 0 if is_broadcast else start * _strides(node)[dim])
            nodes[name] = part
            replaced[node.name].append(name)
            for output in range(len(node.output_tensors)):
                moved[Port(node.name, output)] = Port(name, output)
    return list(nodes.values()), replaced


def _check_separable(node: Node, dim: int, total: Size, rank: int) -> None:
    """The compiler leaves this to earlier passes. Without it a copy would compute other values."""
    if node.op_type in _ARGUMENT_TYPES:
        return
    shapes = [_known_shape(node.name, tensor) for tensor in node.output_tensors or [Tensor()]]
    if any(len(shape) != rank for shape in shapes):
        raise NotRemovableError(
            f"{node.name!r} after it changes the number of axes. Move that op before it"
        )
    reads_axis = node.op_type != "Load" and any(
        tensor.shape and len(tensor.shape) == rank and tensor.shape[dim] != 1
        for tensor in node.input_tensors
    )
    is_whole = all(provably_equal(shape[dim], total) for shape in shapes)
    is_broadcast = not reads_axis and all(shape[dim] == 1 for shape in shapes)
    if node.op_type in _MIXING_TYPES or not (is_whole or is_broadcast):
        raise NotRemovableError(
            f"{named(node)} may work across axis {dim}, so it needs all the parts together. "
            "Join along an axis that it does not read across"
        )


def _sole_producer(kernel: Subgraph, node: Node, op_type: str) -> Node:
    port = node.inputs[0] if len(node.inputs) == 1 else None
    if port is None or kernel.by_name[port.node].op_type != op_type:
        raise NotRemovableError(
            f"{node.name!r} is not fed by a single {op_type}. The Split must read "
            "straight from the kernel's input: split first, and compute afterwards"
        )
    return kernel.by_name[port.node]


def _reachable(starts: Iterable[str], neighbours: Mapping[str, list[str]]) -> set[str]:
    pending = list(starts)
    seen = set(pending)
    for name in pending:
        fresh = set(neighbours[name]) - seen
        seen |= fresh
        pending += fresh
    return seen


def _known_shape(owner: str, tensor: Tensor) -> tuple[Size, ...]:
    if not tensor.shape or not is_known(tensor.shape):
        raise NotRemovableError(f"a size at {owner!r} is unknown. Use fixed or named sizes")
    return tensor.shape


def _ranges(parts: Sequence[Tensor], dim: int) -> list[tuple[Size, Size]]:
    """Each part's start and size along `dim`."""
    sizes = [
        part.shape[dim] if dim < len(part.shape or ()) and part.shape else None for part in parts
    ]
    if None in sizes:
        raise NotRemovableError(f"a part's size on axis {dim} is unknown")
    return list(zip(accumulate(sizes, initial=0), sizes, strict=False))


def _strides(node: Node) -> tuple[Size, ...]:
    tensor = node.output_tensor(0)
    return tensor.strides or dense_strides(_known_shape(node.name, tensor))


def _narrowed(node: Node, dim: int, size: Size) -> tuple[Tensor, ...]:
    """A node's outputs with `size` on `dim`, unless it is broadcast there."""
    if node.op_type in _ARGUMENT_TYPES:
        return node.output_tensors
    strides = _strides(node) if node.op_type in _MEMORY_TYPES else None
    return _narrowed_tensors(node.output_tensors, dim, size, strides)


@lru_cache(maxsize=1024)
def _narrowed_tensors(
    tensors: tuple[Tensor, ...], dim: int, size: Size, memory_strides: tuple[Size, ...] | None
) -> tuple[Tensor, ...]:
    return tuple(_narrowed_tensor(tensor, dim, size, memory_strides) for tensor in tensors)


def _narrowed_tensor(
    tensor: Tensor, dim: int, size: Size, memory_strides: tuple[Size, ...] | None
) -> Tensor:
    shape = list(tensor.shape or ())
    shape[dim] = 1 if shape[dim] == 1 else size
    strides = list(memory_strides or dense_strides(shape))
    strides[dim] = 0 if shape[dim] == 1 else strides[dim]
    return tensor._replace(shape=tuple(shape), strides=tuple(strides))


def _offset(node: Node, elements: Size) -> Node:
    return with_attrs(node, offset=node.attrs.get("offset", 0) + elements)


def _rewired(
    node: Node,
    moved: Mapping[Port, Port],
    sources: Mapping[str, Node],
    name: str,
    outputs: tuple[Tensor, ...],
) -> Node:
    inputs, tensors = list(node.inputs), list(node.input_tensors)
    for index, port in enumerate(node.inputs):
        if port and (new := moved.get(port)):
            inputs[index] = new
            tensors[index] = sources[new.node].output_tensor(new.output)
    # Several times faster than `_replace`, and every node of every copy comes through here.
    return Node(
        name,
        node.op_type,
        tuple(inputs),
        node.control_inputs,
        tuple(tensors),
        outputs,
        node.engine,
        node.kernel_lib,
        node.attrs,
        node.subgraphs,
        node.input_names,
        node.output_names,
    )
