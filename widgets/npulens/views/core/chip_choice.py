"""The chips that a view offers, and the one that it shows."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count

import traitlets

from npulens.chips.catalogue import catalogue
from npulens.chips.chip import Chip
from npulens.chips.identify import Identification
from npulens.chips.lookup import ChipLike, as_chip, installed_files, name_key
from npulens.errors import InputError


class AvailableChips:
    """The catalogue, the user's CANN install, and whatever chips the user has passed in."""

    def __init__(self, found: Identification) -> None:
        self.found = found
        built_in = {name_key(chip.name): chip.name for chip in catalogue()}
        installed = {key: path for key, path in installed_files().items() if key not in built_in}
        self._chips: dict[str, ChipLike] = {name: name for name in built_in.values()}
        # By path, since Ascend910B.ini cannot be asked for by name.
        self._chips |= {path.stem: path for path in installed.values()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._chips)

    def __getitem__(self, chip_id: str) -> Chip:
        return as_chip(self._chips[chip_id])

    def add(self, chip: Chip) -> str:
        """The chip's id. One that differs from the known chip of that name gets its own."""
        own = chip.file or chip.name
        for chip_id in chain([chip.name, own], (f"{own} ({number})" for number in count(2))):
            self._chips.setdefault(chip_id, chip)
            # A broken file of the install is one of those that differ.
            with suppress(InputError):
                if self[chip_id] == chip:
                    break
        return chip_id

    def id_of(self, chip: ChipLike | None) -> str | None:
        return None if chip is None else self.add(as_chip(chip))

    def share_with(self, other: "AvailableChips") -> None:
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


class ChipChoice(traitlets.HasTraits):
    """Gives a view its `chip`."""

    # None until the user picks one.
    _chip_id = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    @property
    def _chips(self) -> AvailableChips:
        raise NotImplementedError

    @property
    def chip(self) -> Chip | None:
        """The chip on show: the user's pick, else the likeliest. Set it to a chip, name or path."""
        chip_id = self._chip_id or self._chips.found.likeliest
        return self._chips[chip_id] if chip_id else None

    @chip.setter
    def chip(self, chip: ChipLike | None) -> None:
        self._chip_id = self._chips.id_of(chip)
