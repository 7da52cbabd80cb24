"""A platform from the cluster down to the cores. A level holds one typical child and a count."""

from dataclasses import dataclass

from npulens.chips.data_paths import DataPath
from npulens.chips.figures import Registers
from npulens.chips.intrinsics import Intrinsic
from npulens.chips.memory import MemoryType


@dataclass(frozen=True)
class Memory:
    type: MemoryType
    size_bytes: int | None


@dataclass(frozen=True)
class Cache:
    size_bytes: int | None
    read_bytes_per_cycle: float | None
    write_bytes_per_cycle: float | None
    # No chip file gives these three.
    line_bytes: int | None = None
    hit_cycles: int | None = None
    miss_extra_cycles: int | None = None


@dataclass(frozen=True)
class Core:
    compiler_target: str | None
    mhz: int | None
    memories: tuple[Memory, ...]
    intrinsics: tuple[Intrinsic, ...]


@dataclass(frozen=True)
class CubeCore(Core):
    version: str | None
    has_fixpipe: bool


@dataclass(frozen=True)
class VectorCore(Core):
    registers: Registers


@dataclass(frozen=True)
class CoreWrap:
    """A cube unit and the vector units that work with it."""

    cube: CubeCore
    cube_count: int
    vector: VectorCore
    vector_count: int | None


@dataclass(frozen=True)
class Aicpu:
    syncs_by_software: bool | None
    tscpu_syncs_by_software: bool | None


@dataclass(frozen=True)
class Die:
    global_memory: Memory
    host_memory: Memory
    cache: Cache
    core_wrap: CoreWrap
    core_wrap_count: int | None
    aicpu: Aicpu
    aicpu_count: int | None
    data_paths: tuple[DataPath, ...]


@dataclass(frozen=True)
class SoC:
    name: str
    family: str | None
    arch: int | None
    is_lite: bool
    ai_cores: int | None
    cube_cores: int | None
    vector_cores: int | None
    die: Die
    # A chip file describes one device and does not say how many dies make it.
    die_count: int | None = None


@dataclass(frozen=True)
class Cluster:
    soc: SoC
    soc_count: int = 1


@dataclass(frozen=True)
class Platform:
    cluster: Cluster
    cluster_count: int = 1
    host_count: int = 1
