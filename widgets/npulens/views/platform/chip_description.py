"""The chips that a view offers, as `js/core/chip.ts` takes them."""

from itertools import permutations

from npulens.analysis.roofline import profile_ceilings
from npulens.chips.chip import Chip
from npulens.chips.identify import Identification
from npulens.chips.memory_roofs import memory_roof_note
from npulens.errors import InputError
from npulens.views.core.chip_choice import AvailableChips
from npulens.views.platform.chip_tree import chip_tree


def describe_chips(available: AvailableChips) -> dict[str, object]:
    """Every chip at once, so that a saved page can switch between them."""
    chips, problems = [], []
    # The files of a family list the same intrinsics, which are most of their bulk.
    tables: dict[object, Chip] = {}
    for chip_id in available:
        try:
            chip = available[chip_id]
        except InputError as error:
            problems.append({"id": chip_id, "message": str(error)})
            continue
        tables.setdefault(chip._intrinsics, chip)
        table = list(tables).index(chip._intrinsics)
        chips.append({"id": chip_id, "intrinsic_table": table} | _figures(chip, available.found))
    intrinsics = [chip.intrinsics.to_dicts() for chip in tables.values()]
    return {"chips": chips, "intrinsic_tables": intrinsics, "problems": problems}


def _figures(chip: Chip, found: Identification) -> dict[str, object]:
    routes = (chip._graph.nearest_path(*ends) for ends in permutations(chip._graph.nodes, 2))
    plain = ("name", "file", "arch", "is_lite", "warnings", "has_fixpipe", "has_split_cores")
    counts = ("ai_cores", "cube_cores", "vector_cores", "aicpus", "cube_mhz", "vector_mhz")
    return {name: getattr(chip, name) for name in (*plain, *counts)} | {
        "memories": chip.memories.filter("is_present").drop("is_present").to_dicts(),
        "paths": chip._data_paths,
        "routes": list(filter(None, routes)),
        # Pairs, because the keys of a map would arrive in camelCase.
        "ceilings": list(profile_ceilings(chip, found).items()),
        "memory_roof_note": memory_roof_note(chip.name),
        "measured_mhz": found.clock_mhz if found.allows(chip) else None,
        "is_ruled_out": not found.allows(chip),
        "tree": chip_tree(chip),
    }
