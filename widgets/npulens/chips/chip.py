"""One chip: its figures, its memory graph and its intrinsics."""

import json
from dataclasses import asdict, astuple, dataclass
from typing import Any

import polars as pl

from npulens.chips import display, hierarchy
from npulens.chips.data_paths import DataPath, data_path
from npulens.chips.figures import Figures
from npulens.chips.intrinsics import Intrinsic
from npulens.chips.memory import MEMORY_TYPES, ROLES, MemoryGraph, MemoryType, memory_type

_LITE_ARCHS = (3003, 3113)
_NO_PATHS = MemoryGraph()
# No file gives these sizes: the compiler assumes them for every chip.
_CONSTANT_BYTES: dict[MemoryType, int] = {"FIX": 1024, "L0AMX": 2048, "L0BMX": 2048}
_CUBE_BUFFERS: tuple[MemoryType, ...] = ("L1", "L0A", "L0B", "L0C")
_SIDE_BUFFERS: tuple[MemoryType, ...] = ("BT", "FIX", "FIX_QUANT_PRE", "L0AMX", "L0BMX")

_MEMORIES = pl.Schema(
    {"memory": pl.String, "bytes": pl.Int64, "role": pl.String, "basis": pl.String}
    | {"is_present": pl.Boolean}
)
_RATES = ("bytes_per_cycle", "gb_per_s", "l2_bytes_per_cycle", "l2_gb_per_s")
_PATHS = pl.Schema(
    dict.fromkeys(("source", "target", "pipe"), pl.String)
    | dict.fromkeys(_RATES, pl.Float64)
    | {"is_inferred": pl.Boolean}
)
_INTRINSICS = pl.Schema(
    dict.fromkeys(("name", "core", "category"), pl.String) | {"variants": pl.List(pl.String)}
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Chip(Figures):
    """An Ascend chip. Make one with `npulens.chip`; `docs/chips.md` lists its members.

    An unknown figure is None. In a notebook it displays as a `PlatformInspector`.
    """

    # The name of the .ini that was read, or None for the built-in catalogue.
    file: str | None = None
    warnings: tuple[str, ...] = ()
    _graph: MemoryGraph = _NO_PATHS
    _intrinsics: tuple[Intrinsic, ...] = ()

    @property
    def is_lite(self) -> bool:
        return self.arch in _LITE_ARCHS

    def memory_bytes(self, memory: str) -> int | None:
        """The limit of a memory: the chip's for GM and L2, and one core's for the others."""
        kind = memory_type(memory)
        return _CONSTANT_BYTES.get(kind) or getattr(self.sizes, kind.lower(), None)

    def has_direct_path(self, source: str, target: str, *, inferred: bool = False) -> bool:
        return len(self.nearest_path(source, target, inferred=inferred)) == 2

    def nearest_path(self, source: str, target: str, *, inferred: bool = False) -> list[MemoryType]:
        """The memories on the route of fewest hops, both ends included. Empty if there is none.

        Where the vendor has no path table, `inferred=True` follows the paths that npulens infers.
        """
        graph = _NO_PATHS if self._graph.is_inferred and not inferred else self._graph
        return graph.nearest_path(memory_type(source), memory_type(target))

    @property
    def memories(self) -> pl.DataFrame:
        """One row per memory type: memory, bytes, role, basis, is_present."""
        rows = [
            (kind, self.memory_bytes(kind), ROLES.get(kind), self._basis(kind), self._has(kind))
            for kind in MEMORY_TYPES
        ]
        return pl.DataFrame(rows, _MEMORIES, orient="row")

    @property
    def paths(self) -> pl.DataFrame:
        """One row per direct path: source, target, pipe, one core's rates, is_inferred."""
        return pl.DataFrame([astuple(path) for path in self._data_paths], _PATHS, orient="row")

    @property
    def intrinsics(self) -> pl.DataFrame:
        """name, core, category, variants. Empty for the catalogue, which lists none."""
        rows = [
            (item.name, item.core, item.category, [variant.raw for variant in item.variants])
            for item in self._intrinsics
        ]
        return pl.DataFrame(rows, _INTRINSICS, orient="row")

    @property
    def platform(self) -> hierarchy.Platform:
        """The same figures as a tree: cluster, SoC, die, core wrap and cores."""
        die = hierarchy.Die(
            global_memory=self._memory("GM"),
            host_memory=self._memory("HOST1"),
            cache=hierarchy.Cache(self.sizes.l2, self.rates.l2_read, self.rates.l2_write),
            core_wrap=self._core_wrap(),
            core_wrap_count=self.ai_cores,
            aicpu=hierarchy.Aicpu(self.aicpu_syncs_by_software, self.tscpu_syncs_by_software),
            aicpu_count=self.aicpus,
            data_paths=self._data_paths,
        )
        cores = (self.ai_cores, self.cube_cores, self.vector_cores)
        soc = hierarchy.SoC(self.name, self.family, self.arch, self.is_lite, *cores, die)
        return hierarchy.Platform(hierarchy.Cluster(soc))

    def to_json(self) -> str:
        """The whole of `platform`, with null for what is unknown."""
        return json.dumps(asdict(self.platform), indent=2)

    @property
    def _data_paths(self) -> tuple[DataPath, ...]:
        graph = self._graph
        return tuple(data_path(self, edge, is_inferred=graph.is_inferred) for edge in graph.edges)

    def _has(self, kind: MemoryType) -> bool:
        if kind == "FIX":
            return self.has_fixpipe
        size = None if kind in _CONSTANT_BYTES else self.memory_bytes(kind)
        return size > 0 if size is not None else kind == "GM" or kind in self._graph.nodes

    def _basis(self, kind: MemoryType) -> str | None:
        if kind in _CONSTANT_BYTES:
            return "compiler constant"
        return None if self.memory_bytes(kind) is None else "chip file"

    def _memory(self, kind: MemoryType) -> hierarchy.Memory:
        return hierarchy.Memory(kind, self.memory_bytes(kind))

    def _core_wrap(self) -> hierarchy.CoreWrap:
        buffers = [*_CUBE_BUFFERS, *filter(self._has, _SIDE_BUFFERS)]
        cube = hierarchy.CubeCore(
            self.cube_target,
            self.cube_mhz,
            tuple(map(self._memory, buffers)),
            tuple(item for item in self._intrinsics if item.core != "vector"),
            self.cube_version,
            self.has_fixpipe,
        )
        vector = hierarchy.VectorCore(
            self.vector_target,
            self.vector_mhz,
            (self._memory("UB"),),
            tuple(item for item in self._intrinsics if item.core == "vector"),
            self.registers,
        )
        if not self.has_split_cores:
            return hierarchy.CoreWrap(cube, 1, vector, 1)
        cubes, vectors = self.cube_cores, self.vector_cores
        return hierarchy.CoreWrap(cube, 1, vector, vectors // cubes if cubes and vectors else None)

    def _ipython_display_(self) -> None:
        display.make_view(self)._ipython_display_(repr(self))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = display.make_view(self)._repr_mimebundle_(**options)
        return data | {"text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        facts = {
            "architecture {}": self.arch,
            "{} cube": self.cube_cores,
            "{} vector cores": self.vector_cores,
            "{} MHz": self.cube_mhz,
        }
        known = [text.format(value) for text, value in facts.items() if value is not None]
        notes = "".join(f"\n  Warning: {warning}" for warning in self.warnings)
        origin = f"from {self.file or 'the built-in catalogue'}"
        return f"Chip {self.name!r}: {', '.join([*known, origin])}{notes}"
