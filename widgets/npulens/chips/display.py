"""How a chip is shown in a notebook. The views lie above the chips, so one is handed in."""

from collections.abc import Callable
from typing import Any

# Makes a widget of a chip. `npulens/__init__.py` sets it.
make_view: Callable[[Any], Any]
