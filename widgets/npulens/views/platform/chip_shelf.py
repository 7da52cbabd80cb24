"""The chips that a view offers, and the one that it shows."""

from contextlib import suppress
from itertools import chain, count, permutations

import traitlets

from npulens.analysis.roofline import profile_ceilings
from npulens.chips.catalogue import catalogue
from npulens.chips.chip import Chip
from npulens.chips.identify import Identification
from npulens.chips.lookup import ChipLike, as_chip, installed_files, name_key
from npulens.chips.memory_roofs import memory_roof_note
from npulens.errors import InputError
from npulens.views.platform.chip_tree import chip_tree


class ChipShelf:
    """The catalogue, the user's CANN install, and whatever chips the user has passed in."""

    def __init__(self, found: Identification) -> None:
        self.found = found
        built_in = {name_key(chip.name): chip.name for chip in catalogue()}
        installed = {key: path for key, path in installed_files().items() if key not in built_in}
        self._chips: dict[str, ChipLike] = {name: name for name in built_in.values()}
        # By path, since Ascend910B.ini cannot be asked for by name.
        self._chips |= {path.stem: path for path in installed.values()}

    def __getitem__(self, chip_id: str) -> Chip:
        return as_chip(self._chips[chip_id])

    def add(self, chip: Chip) -> str:
        """The chip's id. One that differs from the shelf's chip of that name gets its own."""
        own = chip.file or chip.name
        for chip_id in chain([chip.name, own], (f"{own} ({number})" for number in count(2))):
            self._chips.setdefault(chip_id, chip)
            # A broken file of the install is one of those that differ.
            with suppress(InputError):
                if self[chip_id] == chip:
                    break
        return chip_id

    def share_with(self, other: "ChipShelf") -> None:
        """Linked views pass ids to each other, so an id must mean the same chip to both."""
        self._chips |= other._chips | self._chips
        other._chips = self._chips

    def summary(self) -> dict[str, object]:
        found = self.found
        return {
            "ids": list(self._chips),
            "fitting": [chip.name for chip in found.fitting],
            "candidates": found.candidates,
            "evidence": found.evidence,
        }

    def describe(self) -> dict[str, object]:
        """Every chip at once, so that a saved page can switch between them."""
        chips, problems = [], []
        # The files of a family list the same intrinsics, which are most of their bulk.
        tables: dict[object, Chip] = {}
        for chip_id in self._chips:
            try:
                chip = self[chip_id]
            except InputError as error:
                problems.append({"id": chip_id, "message": str(error)})
                continue
            tables.setdefault(chip._intrinsics, chip)
            table = list(tables).index(chip._intrinsics)
            chips.append({"id": chip_id, "intrinsic_table": table} | self._figures(chip))
        intrinsics = [chip.intrinsics.to_dicts() for chip in tables.values()]
        return {"chips": chips, "intrinsic_tables": intrinsics, "problems": problems}

    def _figures(self, chip: Chip) -> dict[str, object]:
        routes = (chip._graph.nearest_path(*ends) for ends in permutations(chip._graph.nodes, 2))
        plain = ("name", "file", "arch", "is_lite", "warnings", "has_fixpipe", "has_split_cores")
        counts = ("ai_cores", "cube_cores", "vector_cores", "aicpus", "cube_mhz", "vector_mhz")
        return {name: getattr(chip, name) for name in (*plain, *counts)} | {
            "memories": chip.memories.filter("is_present").drop("is_present").to_dicts(),
            "paths": chip._data_paths,
            "routes": list(filter(None, routes)),
            # Pairs, because the keys of a map would arrive in camelCase.
            "ceilings": list(profile_ceilings(chip, self.found).items()),
            "memory_roof_note": memory_roof_note(chip.name),
            "measured_mhz": self.found.clock_mhz if self.found.allows(chip) else None,
            "is_ruled_out": not self.found.allows(chip),
            "tree": chip_tree(chip),
        }


class ChipChoice(traitlets.HasTraits):
    """Gives a view its `chip`."""

    _shelf: ChipShelf
    # None until the user picks one.
    _chip_id = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    @property
    def chip(self) -> Chip | None:
        """The chip on show: the user's pick, else the likeliest. Set it to a chip, name or path."""
        chip_id = self._chip_id or self._shelf.found.likeliest
        return self._shelf[chip_id] if chip_id else None

    @chip.setter
    def chip(self, chip: ChipLike | None) -> None:
        self._chip_id = None if chip is None else self._shelf.add(as_chip(chip))
