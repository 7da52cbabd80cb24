"""`nl.fuse`. This module loads without torch."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from npulens.errors import InputError
from npulens.fusing.patch import Patch


def fuse(model: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None) -> Patch:
    """Find the blocks of `model` that a torch_npu API can replace, test each, and write a patch.

    `model(*args, **kwargs)` is run a few times, forward and backward. Afterwards the model, its
    gradients and the random state are as before. A lone tensor as `args` is one argument.
    """
    if find_spec("torch") is None:
        raise InputError("nl.fuse runs a PyTorch model, and torch is not installed.")
    from npulens.fusing.pipeline import make_patch

    return make_patch(model, args, kwargs)
