"""Runs one block in both forms, on made-up values and on the model's own."""

import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from npulens.fusing.agreement import FP32_TOLERANCE, random_like, relative_error, tolerance
from npulens.fusing.backend import Backend
from npulens.fusing.blocks import Argument, Block, RefusedError
from npulens.fusing.bundling import bundle, entry_points, import_lines, load_text
from npulens.fusing.trace import Op, Value, tensors_in

Tensors = dict[Value, Any]
# Their values matter as they are: random ones would be no mask, or a negative epsilon.
_NOT_DATA = ("mask", "hidden", "eps", "target")
# Large values tell curves apart, and small ones show where epsilon is added.
_SCALES = (3.0, 1e-2, 1e-4)


class MismatchError(RefusedError):
    """The two forms give different results. Without a reason, they are different functions."""


@dataclass
class Result:
    error: float
    gradient_error: float | None
    tolerance: float
    calls: Counter[str]
    # The APIs that are called only when no gradient is needed.
    calls_without_gradients: Counter[str]
    unfused_ns: int | None = None
    fused_ns: int | None = None


class BlockTester:
    def __init__(self, backend: Backend, captured: Tensors) -> None:
        self._backend, self._captured = backend, captured
        runtime = bundle(entry_points(), None)
        self._runtime = load_text(f"{import_lines(runtime.imports)}\n{runtime.text}", backend)
        self._probed: dict[object, float] = {}

    def probe(self, block: Block) -> None:
        """Raises unless the two forms are one function. In fp32, which tells near misses apart."""
        if not self._captured.keys() >= block.inputs.keys() & {
            v for op in block.ops for v in op.inputs
        }:
            raise RefusedError("The model ran other ops the second time, on the same inputs.")
        if block.edit != "expression":
            return
        key = _signature(block)
        if key not in self._probed:
            self._probed[key] = self._probe_error(block)
        if (error := self._probed[key]) > FP32_TOLERANCE:
            raise MismatchError("", error)

    def _probe_error(self, block: Block) -> float:
        worst = 0.0
        for scale in _SCALES if "norm" in block.rule else _SCALES[:1]:
            tensors = self._inputs(block)
            for value, name in block.inputs.items():
                if name not in _NOT_DATA and value in tensors:
                    dtype = torch.complex64 if value.dtype.is_complex else torch.float32
                    seed = sorted(block.inputs.values()).index(name)
                    tensors[value] = scale * random_like(
                        value.shape, dtype, self._backend.device, seed
                    )
            try:
                with torch.no_grad():
                    expected = block.replay(_copies(tensors), in_fp32=True)
                    found = self._fused(block, tensors, in_fp32=True)
            except (RuntimeError, IndexError):
                return float("inf")
            worst = max(worst, relative_error([found.float()], [expected.float()]))
        return worst

    def test(self, block: Block) -> Result:
        """Outputs and gradients, on the values and in the dtypes that the model has."""
        dtypes = [v.dtype for op in block.ops for v in (*op.inputs, *op.outputs)]
        allowed = tolerance(dtypes)
        forms = partial(block.replay), partial(self._fused, block)
        self._backend.calls.clear()
        try:
            expected, found = (self._with_gradients(block, form) for form in forms)
            calls = self._backend.calls.copy()
            without: Counter[str] = Counter()
            if not calls or block.side_output:
                with torch.no_grad():
                    plain = forms[1](_copies(self._inputs(block)))
                without = self._backend.calls - calls
                if relative_error([plain], expected[:1]) > relative_error(found[:1], expected[:1]):
                    found[0] = plain
        except (RuntimeError, IndexError, TypeError) as fault:
            raise RefusedError(f"Testing it raised {type(fault).__name__}: {fault}") from fault
        if not calls and not without:
            raise RefusedError(self._obstacle(block))
        errors = relative_error(found[:1], expected[:1]), relative_error(found[1:], expected[1:])
        if max(errors) > allowed > FP32_TOLERANCE:
            # In half precision the model's own form may be the one that is far from the truth.
            exact = self._with_gradients(block, partial(block.replay, in_fp32=True), in_fp32=True)
            exact = [t.to(like.dtype) for t, like in zip(exact, expected, strict=True)]
            allowed = max(allowed, 2 * relative_error(expected, exact, floor=0))
        if max(errors) > allowed:
            part = "output" if errors[0] > allowed else "gradient"
            raise MismatchError(f"Its {part} changes by more than rounding explains.", max(errors))
        result = Result(errors[0], errors[1] if found[1:] else None, allowed, calls, without)
        if self._backend.is_npu and calls:
            result.unfused_ns, result.fused_ns = (self._time(block, form) for form in forms)
        return result

    def _inputs(self, block: Block) -> Tensors:
        return {value: self._captured[value] for value in block.inputs if value in self._captured}

    def _with_gradients(
        self, block: Block, form: Callable[[Tensors], Any], in_fp32: bool = False
    ) -> list[Any]:
        tensors: Tensors = {}
        leaves: dict[object, Any] = {}
        for value, tensor in self._inputs(block).items():
            name = block.inputs[value]
            tensor = tensor.float() if in_fp32 and tensor.is_floating_point() else tensor
            is_data = name not in _NOT_DATA and (tensor.is_floating_point() or tensor.is_complex())
            is_data &= block.rule != "cross_entropy" or not leaves
            if value.requires_grad or is_data:
                key = name if block.edit == "expression" else value
                tensor = leaves.setdefault(key, tensor.detach().requires_grad_())
            tensors[value] = tensor
        output = form(_copies(tensors) if any(op.is_in_place for op in block.ops) else tensors)
        weights = random_like(output.shape, output.dtype, output.device)
        gradients = torch.autograd.grad(
            output, list(leaves.values()), weights, allow_unused=True, materialize_grads=True
        )
        return [output.detach(), *gradients]

    def _fused(self, block: Block, tensors: Tensors, in_fp32: bool = False) -> Any:
        if block.edit == "callee":
            helper = getattr(self._runtime, block.code)
            return block.replay(tensors, run=lambda _, args, kwargs: helper(*args, **kwargs))
        if block.edit == "operand":
            return block.replay(tensors, run=partial(self._deferred, block, tensors))
        values = {block.inputs[value]: tensor for value, tensor in tensors.items()}
        for name, setting in block.settings.items():
            if isinstance(setting, Argument):
                values[name] = setting.value
            else:
                values[name] = torch.float32 if in_fp32 else setting.op.outputs[0].dtype
        autocast = None if in_fp32 else block.ops[-1].autocast
        with torch.autocast(self._backend.device.type, autocast, bool(autocast)):
            # The code is a finder's own template, never the model's.
            result = eval(block.code, vars(self._runtime), values)
        return result[0] if block.side_output else result

    def _deferred(self, block: Block, tensors: Tensors, op: Op, args: Any, kwargs: Any) -> Any:
        if op is block.first_op:
            marked = next(tensors[v] for v, name in block.inputs.items() if name == "operand")
            mark = self._runtime.npu_deferred
            args, kwargs = tree_map_only(
                torch.Tensor, lambda t: mark(t) if t is marked else t, (args, kwargs)
            )
        return op.function(*args, **kwargs)

    def _obstacle(self, block: Block) -> str:
        """Why no API was called."""
        obstacles: list[Op] = []
        if block.edit == "operand":
            tensors = _copies(self._inputs(block))

            def run(op: Op, args: Any, kwargs: Any) -> Any:
                result = self._deferred(block, tensors, op, args, kwargs)
                is_noted = any(isinstance(t, self._runtime.Scores) for t in tensors_in(result))
                if op.index >= block.first_op.index and not is_noted:
                    obstacles.append(op)
                return result

            block.replay(tensors, run=run)
        if obstacles and obstacles[0] is not block.ops[-1]:
            op = obstacles[0]
            return f"The API has no option for this `{op.name}`, on line {op.place.f_lineno}."
        first = block.ops[0].inputs[0] if block.ops[0].inputs else block.output
        shape, dtype = "×".join(map(str, first.shape)), str(first.dtype).removeprefix("torch.")
        return f"Its options, or its input ({shape}, {dtype}), are outside the API's limits."

    def _time(self, block: Block, form: Callable[[Tensors], Any]) -> int:
        device = torch.get_device_module(self._backend.device)
        times = []
        for _ in range(7):
            tensors = _copies(self._inputs(block))
            device.synchronize()
            started = time.perf_counter_ns()
            with torch.no_grad():
                form(tensors)
            device.synchronize()
            times.append(time.perf_counter_ns() - started)
        return int(statistics.median(times[2:]))


def _copies(tensors: Tensors) -> Tensors:
    return {value: tensor.clone() for value, tensor in tensors.items()}


def _signature(block: Block) -> object:
    """Equal for the same block in another layer."""
    order = {value: index for index, value in enumerate(v for op in block.ops for v in op.inputs)}

    def label(value: Value) -> object:
        return order.get(value), block.inputs.get(value), value.shape

    ops = [(op.name, tree_map_only(Value, label, (op.args, op.kwargs))) for op in block.ops]
    return repr((block.code, ops))
