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
    except (ImportError, TypeError) as error:
        # Generated protobuf code fails in these two ways under a protobuf of another version.
        raise ImportError(
            f"{purpose} needs {module}, which fails to import: {error}\n"
            "If you must keep protobuf 3.20, as Ascend images do, install an onnx that supports "
            "it: pip install 'onnx==1.16.*' 'protobuf==3.20.*'",
            name=module,
        ) from error
