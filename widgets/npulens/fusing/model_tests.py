"""Runs the whole model with and without a patch, which tests the rewritten code itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import torch

from npulens.fusing.agreement import FP32_TOLERANCE, random_like, relative_error
from npulens.fusing.backend import Backend
from npulens.fusing.blocks import RefusedError
from npulens.fusing.bundling import load_text
from npulens.fusing.state import State, reachable

# Of each tensor, so that a second set of gradients is never held.
_KEPT_OUTPUTS, _KEPT_GRADIENTS = 1 << 20, 1 << 13
# Rounding grows from layer to layer.
_GROWTH_IN_FP32, _GROWTH_IN_HALF = 40, 8


class Outcome(NamedTuple):
    outputs: list[Any]
    gradients: list[Any]
    calls: Counter[str]


@contextmanager
def applied(patch: Any, model: Any) -> Iterator[None]:
    changes = list(patch.changes(model))
    before = [(module, name, vars(module).get(name)) for module, name, _ in changes]
    try:
        for module, name, method in changes:
            vars(module)[name] = method
        yield
    finally:
        for module, name, method in before:
            vars(module).pop(name, None)
            if method is not None:
                vars(module)[name] = method


class ModelTester:
    def __init__(
        self, model: Any, forward: Callable[[], Any], state: State, backend: Backend
    ) -> None:
        self._model, self._forward, self._state, self._backend = model, forward, state, backend
        self._expected: dict[bool, Outcome] = {}

    def run_unpatched(self, watching: AbstractContextManager[Any]) -> None:
        self._expected[False] = self._run(False, watching)

    def test(self, text: str, calls: Counter[str], allowed: float, has_dropout: bool) -> float:
        """The largest error of an output or gradient. Raises if it is too large."""
        if has_dropout and True not in self._expected:
            self._expected[True] = self._run(True, nullcontext())
        try:
            patch = load_text(text, self._backend)
            with applied(patch, self._model):
                found = self._run(False, nullcontext())
                # The fused call draws other random numbers, so results are compared in eval mode.
                compared = self._run(True, nullcontext()) if has_dropout else found
        except Exception as fault:
            raise RefusedError(
                f"With it, the model raised {type(fault).__name__}: {fault}"
            ) from fault
        if calls - found.calls:
            raise RefusedError("The model does not call the rewritten function.")
        expected = self._expected[has_dropout]
        is_half = allowed > FP32_TOLERANCE
        floor = 1.0 if is_half else 1e-2
        error = max(
            relative_error(compared.outputs, expected.outputs, floor=0),
            relative_error(compared.gradients, expected.gradients, floor),
        )
        if error > allowed * (_GROWTH_IN_HALF if is_half else _GROWTH_IN_FP32):
            raise RefusedError("With it, the model's outputs or gradients change.", error)
        return error

    def _run(self, in_eval: bool, watching: AbstractContextManager[Any]) -> Outcome:
        with self._state.borrowed():
            if in_eval:
                self._model.eval()
            self._backend.calls.clear()
            with watching:
                result = self._forward()
            calls = self._backend.calls.copy()
            outputs = [t for t in reachable(result) if isinstance(t, torch.Tensor)]
            outputs = [t for t in outputs if t.is_floating_point() or t.is_complex()]
            kept = [_sample(t, _KEPT_OUTPUTS) for t in outputs]
            outputs = [t for t in outputs if t.grad_fn is not None]
            weights = [
                random_like(t.shape[-1:], t.dtype, t.device).expand(t.shape) for t in outputs
            ]
            try:
                torch.autograd.backward(outputs, weights)
            except RuntimeError:
                # A model for inference, as with a cache that is written in place, has no backward.
                return Outcome(kept, [], calls)
            gradients = [leaf.grad for leaf in self._state.leaves if leaf.grad is not None]
            return Outcome(kept, [_sample(g, _KEPT_GRADIENTS) for g in gradients], calls)


def _sample(tensor: Any, most: int) -> Any:
    flat = (tensor.to_dense() if tensor.is_sparse else tensor).detach().flatten()
    return flat[:: len(flat) // most | 1].clone()
