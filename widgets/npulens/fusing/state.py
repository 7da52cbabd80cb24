"""Lets a model be run and then put back as it was."""

import copy
import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

_OPAQUE = (type, ModuleType, FunctionType, MethodType, str, bytes, int, float)
_CONTAINERS = (dict, list, set, deque)


def reachable(*roots: Any) -> Iterator[Any]:
    """Every container, tensor and object that the roots hold, such as a cache of keys."""
    seen: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        item = waiting.pop()
        if item is None or isinstance(item, _OPAQUE) or id(item) in seen:
            continue
        seen[id(item)] = item
        yield item
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, (tuple, *_CONTAINERS)):
            waiting += item
        # A logger leads to every other logger, and to streams that other threads write.
        is_shared = type(item).__module__.partition(".")[0] in ("logging", "threading", "queue")
        if not is_shared and not isinstance(item, torch.Tensor):
            waiting.append(getattr(item, "__dict__", None))


class State:
    """Attributes, buffers, gradients and random state. A weight is copied when written to."""

    def __init__(self, *roots: Any) -> None:
        items = list(reachable(*roots))
        tensors = [item for item in items if isinstance(item, torch.Tensor)]
        self.leaves = [t for t in tensors if t.is_leaf and t.requires_grad]
        self._containers = [(c, copy.copy(c)) for c in items if type(c) in (*_CONTAINERS,)]
        self._containers += [(c, dict(c)) for c in items if type(c).__name__ == "OrderedDict"]
        self._data = [(t, t.data) for t in tensors if t.is_leaf]
        weights = [t for t in tensors if isinstance(t, torch.nn.Parameter)]
        self._weights = {w.untyped_storage().data_ptr(): w for w in weights}
        self._copies = [
            (t, t.detach().clone()) for t in tensors if not isinstance(t, torch.nn.Parameter)
        ]
        self._generators = [(g, g.get_state()) for g in items if isinstance(g, torch.Generator)]
        self._devices = {t.device for t in tensors if t.device.type not in ("cpu", "meta")}

    def before_change(self, tensor: Any) -> None:
        if tensor.layout == torch.strided and not tensor.is_nested:
            weight = self._weights.pop(tensor.untyped_storage().data_ptr(), None)
            if weight is not None:
                self._copies.append((weight, weight.detach().clone()))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Inside, gradients start empty. Afterwards everything is as before."""
        gradients = [leaf.grad for leaf in self.leaves]
        # Such a hook may step an optimizer.
        hooks = [h for leaf in self.leaves if (h := leaf._post_accumulate_grad_hooks)]
        held = [(each, each.copy()) for each in hooks]
        restore_random = self._random_state()
        try:
            for each in hooks:
                each.clear()
            for leaf in self.leaves:
                leaf.grad = None
            yield
        finally:
            for container, before in (*self._containers, *held):
                container.clear()
                (container.update if isinstance(container, dict | set) else container.extend)(
                    before
                )
            for tensor, data in self._data:
                tensor.data = data
            for tensor, before in self._copies:
                if tensor.layout == torch.strided and not torch.equal(tensor, before):
                    with torch.inference_mode(tensor.is_inference()):
                        tensor.data.copy_(before)
            for leaf, gradient in zip(self.leaves, gradients, strict=True):
                leaf.grad = gradient
            restore_random()

    def _random_state(self) -> Callable[[], None]:
        python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()
        devices = {d: torch.get_device_module(d).get_rng_state(d) for d in self._devices}

        def restore() -> None:
            random.setstate(python)
            np.random.set_state(numpy)
            torch.set_rng_state(cpu)
            for device, state in devices.items():
                torch.get_device_module(device).set_rng_state(state, device)
            for generator, state in self._generators:
                generator.set_state(state)

        return restore
