"""Find out in Jupyter why a step is slow on an Ascend NPU, and what to change."""

from typing import TYPE_CHECKING

import lazy_loader

from npulens.chips import display as _chip_display

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.2.0"

# `__init__.pyi` lists the public names, so that a script waits only for the modules that it uses.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_chip_display.make_view = lambda chip: __getattr__("PlatformInspector")(chip)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Called by `%load_ext npulens`."""
    from npulens.recorder import magic

    magic.load_ipython_extension(shell)
