"""The product generations by which the vendor says where an API runs."""

from typing import Literal, TypeAlias, get_args

from npulens.chips.identify import Identification

Generation: TypeAlias = Literal["Kirin", "910", "310P", "310B", "A2", "A3", "950PR", "950DT"]
# Oldest first, as far as APIs go: Kirin's lite cores run none.
GENERATIONS: tuple[Generation, ...] = get_args(Generation)

# The first that a chip's name starts with decides.
_BY_NAME: dict[str, Generation] = {
    "Ascend910_93": "A3",
    "Ascend910B": "A2",
    "Ascend910": "910",
    "Ascend310P": "310P",
    "Ascend310B": "310B",
    "Ascend950PR": "950PR",
    "Ascend950DT": "950DT",
    "Kirin": "Kirin",
}


def possible_generations(found: Identification) -> frozenset[Generation]:
    """Those of every chip that may have run a profile. Empty if it shows nothing of its chip."""
    return frozenset(
        next(generation for start, generation in _BY_NAME.items() if name.startswith(start))
        for name in found.candidates
    )
