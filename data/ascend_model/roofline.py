"""Times of kernels and collectives on a modelled 910B3."""

import math
from dataclasses import dataclass

from .kernels import Kernel

CLOCK_MHZ = 1800
CUBE_CORES = 20
VECTOR_CORES = 40
CUBE_FLOAT32_FLOPS_PER_CYCLE = 2048
VECTOR_FLOAT32_ELEMENTS_PER_CYCLE = 64
MEMORY_BYTES_PER_NS = 1152

# The rest are assumptions, not properties of the chip.
CUBE_TILE = 128
ELEMENTS_PER_VECTOR_BLOCK = 4096
PIPE_EFFICIENCY = 0.85
CORE_SETUP_NS = 600
TASK_START_NS = 1200
SCALAR_SHARE = 0.08
MTE1_SHARE_OF_MAC = 0.4
LINK_BYTES_PER_NS = 20
LINK_LATENCY_NS = 30_000

_CYCLES_PER_NS = CLOCK_MHZ / 1000


@dataclass(frozen=True)
class Cost:
    blocks: int
    core_ns: int
    pipe_ns: dict[str, float]

    @property
    def duration_ns(self) -> int:
        return self.core_ns + TASK_START_NS

    @property
    def total_cycles(self) -> int:
        return round(self.core_ns * _CYCLES_PER_NS * self.blocks)


def kernel_cost(kernel: Kernel) -> Cost:
    return _cube_cost(kernel) if kernel.on_cube else _vector_cost(kernel)


def all_reduce_ns(size_bytes: int) -> int:
    """Between two ranks, a ring sends each byte once."""
    return LINK_LATENCY_NS + round(size_bytes / LINK_BYTES_PER_NS)


def _cube_cost(kernel: Kernel) -> Cost:
    *batch, rows, columns = kernel.output.shape
    tiles = math.prod(batch) * math.ceil(rows / CUBE_TILE) * math.ceil(columns / CUBE_TILE)
    blocks = min(tiles, CUBE_CORES)
    flops = 2 * kernel.output.elements * kernel.inputs[0].shape[-1]
    mac_ns = flops / (CUBE_FLOAT32_FLOPS_PER_CYCLE * blocks * _CYCLES_PER_NS)
    read_ns, write_ns = _transfer_ns(kernel, blocks / CUBE_CORES)
    pipes = {
        "mac": mac_ns,
        "mte1": mac_ns * MTE1_SHARE_OF_MAC,
        "mte2": read_ns,
        "fixpipe": write_ns,
    }
    return _cost(blocks, max(mac_ns, read_ns + write_ns), pipes)


def _vector_cost(kernel: Kernel) -> Cost:
    elements = max(tensor.elements for tensor in (*kernel.inputs, kernel.output))
    blocks = min(math.ceil(elements / ELEMENTS_PER_VECTOR_BLOCK), VECTOR_CORES)
    cycles = elements * kernel.passes / VECTOR_FLOAT32_ELEMENTS_PER_CYCLE
    vec_ns = cycles / (blocks * _CYCLES_PER_NS)
    read_ns, write_ns = _transfer_ns(kernel, blocks / VECTOR_CORES)
    pipes = {"vec": vec_ns, "mte2": read_ns, "mte3": write_ns}
    return _cost(blocks, max(vec_ns, read_ns + write_ns), pipes)


def _transfer_ns(kernel: Kernel, share_of_cores: float) -> tuple[float, float]:
    bytes_per_ns = MEMORY_BYTES_PER_NS * share_of_cores
    read_bytes = sum(tensor.size_bytes for tensor in kernel.inputs)
    return read_bytes / bytes_per_ns, kernel.output.size_bytes / bytes_per_ns


def _cost(blocks: int, bound_ns: float, pipe_ns: dict[str, float]) -> Cost:
    core_ns = CORE_SETUP_NS + math.ceil(bound_ns / PIPE_EFFICIENCY)
    return Cost(blocks, core_ns, {**pipe_ns, "scalar": CORE_SETUP_NS + SCALAR_SHARE * bound_ns})
