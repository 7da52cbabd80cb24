"""The libraries of the `graphs` extra, which are slow to import and may be missing."""

from importlib import import_module
from types import ModuleType


def require(module: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}. Install it with: pip install 'npulens[graphs]'",
            name=error.name,
        ) from None
