"""The memory bandwidths that the vendor's own roofline tool, msopprof, draws."""

from typing import NamedTuple


class Roofs(NamedTuple):
    gm_gb_per_s: float
    l2_gb_per_s: float


class VendorRoofs(NamedTuple):
    """A model is sold with one of two kinds of memory, and no profile records which."""

    usual: Roofs
    cj_memory: Roofs


_B2_AND_B3 = VendorRoofs(Roofs(1750, 7780), Roofs(1300, 7200))
_B4 = VendorRoofs(Roofs(800, 4000), Roofs(1250, 6300))
VENDOR_ROOFS = {
    "Ascend910B1": VendorRoofs(Roofs(1800, 8000), Roofs(1340, 7400)),
    "Ascend910B2": _B2_AND_B3,
    "Ascend910B3": _B2_AND_B3,
    "Ascend910B4": _B4,
    "Ascend910B4-1": _B4,
}


def memory_roof_note(chip_name: str) -> str:
    """Where a chip's memory roofs come from, and how far to trust them."""
    if chip_name not in VENDOR_ROOFS:
        return "GM and L2 are rough estimates from the chip's rates per core."
    gm, l2 = VENDOR_ROOFS[chip_name].cj_memory
    return (
        "GM and L2 are the vendor's figures for the usual memory. Parts with CJ memory "
        f"have {gm:,} and {l2:,} GB/s; a profile does not show which you have."
    )
