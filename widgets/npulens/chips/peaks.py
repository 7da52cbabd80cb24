"""A chip's ceilings: operations and bytes per second, worked out from its figures."""

from dataclasses import asdict

from npulens.chips.figures import Figures
from npulens.chips.memory_roofs import VENDOR_ROOFS

# Their AI cores hold a vector unit each, and `vector_cores` counts only the additional ones.
_ARCHS_WITH_EXTRA_VECTOR_CORES = (1001, 2002)


def peaks(chip: Figures, mhz: int | None = None) -> dict[str, float]:
    """The known ones of `cube_<dtype>_tflops`, `vector_<dtype>_tflops`, `gm_` and `l2_gb_per_s`.

    `mhz` is a measured clock. Global memory has its own, so that estimate keeps to the file's.
    The vendor's own memory roofs replace both estimates where it has published them.
    """
    cube_mhz, vector_mhz = mhz or chip.cube_mhz or 0, mhz or chip.vector_mhz or 0
    ai_cores = chip.ai_cores or 0
    vector_cycles = (chip.vector_cores or 0) * vector_mhz
    if chip.arch in _ARCHS_WITH_EXTRA_VECTOR_CORES:
        vector_cycles += ai_cores * cube_mhz
    figures = {
        f"cube_{dtype}_tflops": (flops or 0) * (chip.cube_cores or 0) * cube_mhz / 1e6
        for dtype, flops in asdict(chip.cube_flops).items()
    }
    # A multiply-add counts as two, and a float32 takes two lanes.
    figures["vector_fp16_tflops"] = 2 * (chip.vector_lanes or 0) * vector_cycles / 1e6
    figures["vector_fp32_tflops"] = figures["vector_fp16_tflops"] / 2
    figures["gm_gb_per_s"] = (chip.rates.gm or 0) * ai_cores * (chip.cube_mhz or 0) / 1000
    figures["l2_gb_per_s"] = (chip.rates.l2 or 0) * ai_cores * cube_mhz / 1000
    if chip.name in VENDOR_ROOFS:
        figures |= VENDOR_ROOFS[chip.name].usual._asdict()
    return {name: figure for name, figure in figures.items() if figure}
