"""The kinds of memory on a chip, and the graph of moves between them."""

from collections import deque
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from npulens.errors import InputError

# In the order of the compiler's numbering, which breaks ties between routes.
MemoryType: TypeAlias = Literal[
    "UB",
    "L1",
    "L0A",
    "L0B",
    "L0C",
    "FIX",
    "FIX_QUANT_PRE",
    "FIX_RELU_PRE",
    "FIX_RELU_POST",
    "FIX_QUANT_POST",
    "FIX_ELT_ANTIQ",
    "FIX_MTE2_ANTIQ",
    "BT",
    "L2",
    "L3",
    "GM",
    "HOST1",
    "FAR1",
    "FAR2",
    "WORKSPACE",
    "VECTOR_REG",
    "L0AMX",
    "L0BMX",
    "UNKNOWN",
]
MEMORY_TYPES: tuple[MemoryType, ...] = get_args(MemoryType)

Edge: TypeAlias = tuple[MemoryType, MemoryType]

ROLES: dict[MemoryType, str] = {
    "GM": "global memory",
    "L2": "shared cache",
    "L1": "cube staging buffer",
    "L0A": "left operand",
    "L0B": "right operand",
    "L0C": "accumulator",
    "BT": "bias table",
    "FIX": "fixpipe parameters",
    "FIX_QUANT_PRE": "fixpipe scales",
    "L0AMX": "left MX scales",
    "L0BMX": "right MX scales",
    "UB": "unified buffer",
}

_SPELLINGS: dict[str, MemoryType] = {name: name for name in MEMORY_TYPES}
_SPELLINGS |= {"DEVICE_DDR": "GM", "DDR": "GM", "HBM": "GM"}


def find_memory(name: str) -> MemoryType | None:
    return _SPELLINGS.get(name.strip().upper().removeprefix("MEM_"))


def memory_type(name: str) -> MemoryType:
    """The memory that `UB`, `ub` or `MEM_UB` names."""
    memory = find_memory(str(name))
    if memory is None:
        raise InputError(f"No memory is named {name!r}. Choose from: {', '.join(MEMORY_TYPES)}.")
    return memory


@dataclass(frozen=True)
class MemoryGraph:
    """The directed moves that a chip can make in one instruction."""

    edges: tuple[Edge, ...] = ()
    # The edges are our reading of the chip's intrinsics, and not from a table of the vendor's.
    is_inferred: bool = False

    @property
    def nodes(self) -> tuple[MemoryType, ...]:
        ends = {end for edge in self.edges for end in edge}
        return tuple(memory for memory in MEMORY_TYPES if memory in ends)

    def nearest_path(self, source: MemoryType, target: MemoryType) -> list[MemoryType]:
        """The route of fewest hops, with both ends. Empty if there is none, or nowhere to go."""
        nodes = self.nodes
        routes = {source: [source]}
        frontier = deque([source])
        while frontier:
            here = frontier.popleft()
            for there in nodes:
                if there not in routes and (here, there) in self.edges:
                    routes[there] = [*routes[here], there]
                    frontier.append(there)
        return [] if source == target else routes.get(target, [])
