"""A chip's hierarchy as a tree of labelled figures. `js/core/chip.ts` has its type."""

from dataclasses import dataclass
from typing import Literal

from npulens.chips import hierarchy
from npulens.chips.chip import Chip
from npulens.chips.memory import ROLES
from npulens.chips.peaks import peaks


@dataclass(frozen=True)
class Node:
    label: str
    value: str | float | None
    unit: str = ""
    # "estimate" is worked out by us, and "assumed" is in no chip file.
    basis: Literal["file", "estimate", "assumed"] = "file"
    children: tuple["Node", ...] = ()
    # Whether a child that is missing does not exist. Else it is only unknown.
    is_complete: bool = False


def chip_tree(chip: Chip) -> Node:
    platform = chip.platform
    soc = platform.cluster.soc
    figures = (
        Node("Family", soc.family),
        Node("Architecture", soc.arch and f"DAV_{soc.arch}"),
        Node("Lite NPU", _yes_or_no(soc.is_lite)),
        Node("AI cores", soc.ai_cores),
        Node("Cube cores", soc.cube_cores),
        Node("Vector cores", soc.vector_cores),
        _die(chip, soc.die),
        Node("Peaks", "", children=tuple(_peak(*peak) for peak in peaks(chip).items())),
    )
    socs = (Node("SoC", soc.name, children=figures),)
    cluster = Node("Cluster", platform.cluster_count, "×", "assumed", socs)
    return Node(
        "Platform", "", children=(Node("Host", platform.host_count, "×", "assumed"), cluster)
    )


def _yes_or_no(flag: bool | None) -> str | None:
    return None if flag is None else "yes" if flag else "no"


def _peak(name: str, value: float) -> Node:
    if name.endswith("_tflops"):
        return Node(
            name.removesuffix("_tflops").replace("_", " ").capitalize(), value, "TFLOPS", "estimate"
        )
    return Node(f"{name[:2].upper()} bandwidth", value, "GB/s", "estimate")


def _die(chip: Chip, die: hierarchy.Die) -> Node:
    wrap, aicpu = die.core_wrap, die.aicpu
    # The vendor's table names every buffer and every path.
    has_table = any(not path.is_inferred for path in die.data_paths)
    cube = _core(chip, wrap.cube, Node("Fixpipe", _yes_or_no(wrap.cube.has_fixpipe)))
    registers = (
        Node(f"{kind.capitalize()} register width", width)
        for kind, width in vars(wrap.vector.registers).items()
    )
    cores = (
        Node("Cube core (AIC)", wrap.cube_count, "×", children=cube, is_complete=has_table),
        Node(
            "Vector core (AIV)",
            wrap.vector_count,
            "×",
            children=_core(chip, wrap.vector, *registers),
        ),
    )
    syncs = (
        Node("Syncs by software", _yes_or_no(aicpu.syncs_by_software)),
        Node("Task scheduler syncs by software", _yes_or_no(aicpu.tscpu_syncs_by_software)),
    )
    paths = tuple(
        Node(
            f"{path.source} → {path.target}",
            path.gb_per_s or "no rate given",
            "GB/s",
            "estimate" if path.is_inferred or "GM" in (path.source, path.target) else "file",
        )
        for path in die.data_paths
    )
    parts = (
        Node("Global memory (GM)", die.global_memory.size_bytes, "bytes"),
        Node("L2 cache", die.cache.size_bytes, "bytes"),
        Node("Core wrap", die.core_wrap_count, "×", children=cores),
        Node("AICPU", die.aicpu_count, "×", children=syncs),
        Node("Data paths, per core", "" if paths else None, children=paths, is_complete=has_table),
    )
    return Node("Die", "", children=parts)


def _core(chip: Chip, core: hierarchy.Core, *more: Node) -> tuple[Node, ...]:
    constants = chip.memories.filter(basis="compiler constant")["memory"].to_list()
    memories = (
        Node(
            f"{memory.type} ({ROLES[memory.type]})",
            memory.size_bytes,
            "bytes",
            "assumed" if memory.type in constants else "file",
        )
        for memory in core.memories
    )
    return (
        Node("Compiler target", core.compiler_target),
        Node("Clock", core.mhz, "MHz"),
        *memories,
        *more,
    )
