"""Compares a model with its patched copy. It needs no npulens, so a fresh process can run it."""

import copy
import importlib.util
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

STRICT = Path(__file__).parent / "strict" / "torch_npu.py"


def _module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


strict = _module(STRICT)


def load_patch(path):
    with mock.patch.dict(sys.modules, torch_npu=strict):
        return _module(Path(path))


def run(model, args, kwargs=None, with_gradients=True):
    """Outputs and gradients by name, and the calls of torch_npu in the forward pass."""
    torch.manual_seed(1)
    model.zero_grad()
    strict.calls.clear()
    with torch.set_grad_enabled(with_gradients):
        result = model(*copy.deepcopy(args), **copy.deepcopy(kwargs or {}))
    calls = Counter(strict.calls)
    outputs = [t for t in tree_leaves(result) if torch.is_tensor(t) and t.is_floating_point()]
    found = {f"output {index}": t.detach() for index, t in enumerate(outputs)}
    if trained := [t for t in outputs if t.requires_grad]:
        waves = (torch.arange(t.numel()).add(1).cos().view(t.shape) for t in trained)
        sum((t * wave).sum() for t, wave in zip(trained, waves, strict=True)).backward()
    return found | {n: p.grad for n, p in model.named_parameters() if p.grad is not None}, calls


def assert_same(model, patched, args, kwargs=None, with_gradients=True, tolerance=2e-4):
    """Gives the calls of torch_npu."""
    expected, unpatched_calls = run(model, args, kwargs, with_gradients)
    found, calls = run(patched, args, kwargs, with_gradients)
    assert not unpatched_calls
    assert found.keys() == expected.keys()
    sizes = {
        name: float(t.nan_to_num(0, 0, 0).abs().max()) for name, t in expected.items() if t.numel()
    }
    for name, size in sizes.items():
        is_output = name.startswith("output")
        if is_output or expected[name].isfinite().all():
            largest = max(size, 0 if is_output else 0.05 * max(sizes.values()))
            torch.testing.assert_close(
                found[name],
                expected[name],
                rtol=0,
                atol=tolerance * largest,
                equal_nan=True,
                msg=lambda text, name=name: f"{name}: {text}",
            )
    return calls
