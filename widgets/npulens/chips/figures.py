"""The plain figures of a chip, as both a chip file and the catalogue give them.

None is unknown. A size of 0 means that the chip has no such buffer.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """Bytes. `gm` and `l2` are the whole chip's, and the rest are one core's."""

    gm: int | None = None
    l2: int | None = None
    l1: int | None = None
    l0a: int | None = None
    l0b: int | None = None
    l0c: int | None = None
    bt: int | None = None
    fix_quant_pre: int | None = None
    ub: int | None = None


@dataclass(frozen=True)
class Rates:
    """Bytes per cycle and core. A rate does not prove that the chip has the path."""

    gm: float | None = None
    gm_read: float | None = None
    gm_write: float | None = None
    l2: float | None = None
    l2_read: float | None = None
    l2_write: float | None = None
    l1_to_l0a: float | None = None
    l1_to_l0b: float | None = None
    l1_to_ub: float | None = None
    l0c_to_ub: float | None = None
    ub_to_l1: float | None = None
    ub_to_l2: float | None = None
    ub_to_gm: float | None = None


@dataclass(frozen=True)
class CubeFlops:
    """Operations per cycle and cube core, counting a multiply-add as two."""

    fp16: int | None = None
    bf16: int | None = None
    fp32: int | None = None
    hf32: int | None = None
    int8: int | None = None
    fp8: int | None = None
    int4: int | None = None
    fp4: int | None = None


@dataclass(frozen=True)
class Registers:
    """Widths of the vector core's registers, as the file gives them."""

    vector: int | None = None
    predicate: int | None = None
    wide: int | None = None


@dataclass(frozen=True, kw_only=True)
class Figures:
    name: str
    family: str | None = None
    arch: int | None = None
    ai_cores: int | None = None
    cube_cores: int | None = None
    vector_cores: int | None = None
    aicpus: int | None = None
    cube_mhz: int | None = None
    vector_mhz: int | None = None
    cube_version: str | None = None
    cube_target: str | None = None
    vector_target: str | None = None
    has_fixpipe: bool = False
    # Cube and vector units are cores of their own, each with its own scalar unit.
    has_split_cores: bool = False
    aicpu_syncs_by_software: bool | None = None
    tscpu_syncs_by_software: bool | None = None
    # Half-precision elements that a vector instruction handles in a cycle.
    vector_lanes: int | None = None
    sizes: Sizes = Sizes()
    rates: Rates = Rates()
    # Where the vector cores have rates of their own.
    vector_rates: Rates | None = None
    cube_flops: CubeFlops = CubeFlops()
    registers: Registers = Registers()
