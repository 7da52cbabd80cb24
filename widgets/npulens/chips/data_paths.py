"""Each edge of the memory graph, with its rate and the pipe that drives it."""

from dataclasses import dataclass

from npulens.chips.figures import Figures
from npulens.chips.memory import Edge, MemoryType


@dataclass(frozen=True)
class DataPath:
    """Rates are one core's. Those of L2 apply to a move to or from GM that the cache serves."""

    source: MemoryType
    target: MemoryType
    # As the profiler's metrics name it, such as `aic_mte2`.
    pipe: str | None
    bytes_per_cycle: float | None
    gb_per_s: float | None
    l2_bytes_per_cycle: float | None
    l2_gb_per_s: float | None
    is_inferred: bool


def data_path(chip: Figures, edge: Edge, *, is_inferred: bool) -> DataPath:
    is_vector = edge[0] == "UB" or edge == ("GM", "UB")
    mhz = chip.vector_mhz if is_vector else chip.cube_mhz
    rate, l2_rate = _rates(chip, edge)

    def gb_per_s(bytes_per_cycle: float | None) -> float | None:
        return bytes_per_cycle * mhz / 1000 if bytes_per_cycle and mhz else None

    rates = (rate, gb_per_s(rate), l2_rate, gb_per_s(l2_rate))
    return DataPath(*edge, _pipe(chip, edge), *rates, is_inferred)


def _rates(chip: Figures, edge: Edge) -> tuple[float | None, float | None]:
    cube = chip.rates
    side = (chip.vector_rates or cube) if "UB" in edge else cube
    match edge:
        case ("GM", _):
            return side.gm_read or side.gm, side.l2_read or side.l2
        case ("UB", "GM"):
            # Both the buffer's own port and the core's share of the memory limit this move.
            gm, l2 = side.gm_write or side.gm, side.l2_write or side.l2
            return _slowest(side.ub_to_gm, gm), _slowest(side.ub_to_l2, l2)
        case (_, "GM"):
            return side.gm_write or side.gm, side.l2_write or side.l2
    inner = {
        ("L1", "L0A"): cube.l1_to_l0a,
        ("L1", "L0B"): cube.l1_to_l0b,
        ("L1", "UB"): cube.l1_to_ub,
        ("L0C", "UB"): cube.l0c_to_ub,
        ("UB", "L1"): cube.ub_to_l1,
    }
    return inner.get(edge), None


def _slowest(*rates: float | None) -> float | None:
    return min(filter(None, rates), default=None)


def _pipe(chip: Figures, edge: Edge) -> str | None:
    match edge:
        case ("GM", "UB"):
            return "aiv_mte2"
        case ("GM", _):
            return "aic_mte2"
        case ("UB", _):
            return "aiv_mte3"
        case ("L1", "GM"):
            return "aic_mte3"
        case ("L0C", _) | ("L1", "FIX_QUANT_PRE"):
            # Before the fixpipe, the vector unit emptied the accumulator.
            return "aic_fixpipe" if chip.has_fixpipe else "aiv_vec"
        case ("L1", _):
            return "aic_mte1"
    return None
