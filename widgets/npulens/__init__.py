"""Explore Ascend NPU profiles in Jupyter and find the ops that a fused API could replace."""

from importlib import import_module
from typing import TYPE_CHECKING

from npulens.advice.advise import advise
from npulens.advice.matches import matches
from npulens.analysis.breakdown import breakdown
from npulens.analysis.roofline import roofline
from npulens.chips.chip import Chip
from npulens.chips.lookup import chip
from npulens.errors import InputError
from npulens.model.profile import Profile
from npulens.readers.load import load
from npulens.samples import sample

if TYPE_CHECKING:
    from npulens.views.explorer import Explorer, explore

__all__ = [
    "Chip",
    "Explorer",
    "InputError",
    "Profile",
    "advise",
    "breakdown",
    "chip",
    "explore",
    "load",
    "matches",
    "roofline",
    "sample",
]

# Widgets pull in IPython, which scripts should not wait for.
_LAZY_MODULES = {
    "Explorer": "npulens.views.explorer",
    "explore": "npulens.views.explorer",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'npulens' has no attribute {name!r}")
    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
