"""Attention that is written out op by op, whatever branches lie between its two products."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from npulens.fusing.runtime.attention import ALL, HIDES, autocast, folded_attention, take_rows

STEPS: dict[str, Callable[..., Any]] = {}


def handles(*names: str) -> Callable[[Any], Any]:
    """Registers how `Scores` takes these torch functions. None means that it cannot."""
    return lambda function: STEPS.update(dict.fromkeys(names, function)) or function


def filled(x: Tensor, mask: Tensor, value: float) -> Tensor:
    return torch.where(mask, x.new_tensor(value), x)


def less_maximum(x: Tensor) -> Tensor:
    return x - x.amax(-1, keepdim=True)


class Scores(Tensor):
    """Attention scores that are not computed: scale, masks, softmax and dropout are only noted.

    The product with the values then makes one fused call. Any other use, such as reading the
    attention weights, computes them as the model always did.
    """

    value: Tensor | None

    @staticmethod
    def __new__(cls: Any, q: Tensor, k: Any, steps: Any, shape: Any, dtype: Any) -> Any:
        self = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=q.device)
        self.q, self.k, self.steps, self.value = q, k, steps, q if k is None else None
        self.had_grad, self.part, self.part_of = torch.is_grad_enabled(), None, None
        return self

    def then(self, *step: Any, dtype: Any = None) -> Any:
        return Scores(self.q, self.k, (*self.steps, step), self.shape, dtype or self.dtype)

    def as_part(self, part: str, *step: Any, width: int = 1, dtype: Any = None) -> Any:
        """A value on the way through a softmax that is written out, such as the rows' maximum."""
        shape = (*self.shape[:-1], width)
        result = Scores(self.q, self.k, (*self.steps, step), shape, dtype or self.dtype)
        result.part, result.part_of = part, self.steps
        return result

    def has(self, function: Any) -> bool:
        return any(step[0] is function for step in self.steps)

    def covers(self, other: Any) -> bool:
        """Whether `other` comes before the softmax, and leaves the shape as it is."""
        shape = torch.broadcast_shapes(self.shape, getattr(other, "shape", ()))
        return shape == self.shape and not self.has(torch.softmax) and not isinstance(other, Scores)

    def compute(self, rows: Any = ALL) -> Tensor:
        with torch.set_grad_enabled(self.had_grad):
            x = self.q[..., rows, :] @ self.k.mT
            for function, *args in self.steps:
                x = function(x, *(take_rows(arg, rows) for arg in args))
            return x.to(self.dtype)

    def computed(self) -> Tensor:
        if self.value is None:
            self.value = self.compute()
        return self.value

    def attend(self, v: Tensor) -> Any:
        before = self.steps[: [step[0] for step in self.steps].index(torch.softmax)]
        before = [step for step in before if step[0] not in (Tensor.to, less_maximum)]
        scale = math.prod(step[1] for step in before if step[0] is torch.mul)
        kept = math.prod(1 - step[1] for step in self.steps if step[0] is functional.dropout)
        mask = None
        if any(step[0] is not torch.mul for step in before):
            mask = self.q.new_zeros((1, 1), dtype=torch.float32)
            for function, *args in before:
                mask = function(mask, *args)
        return folded_attention(
            self.q, self.k, v, mask, scale, 1 - kept, lambda rows: self.compute(rows).to(v) @ v
        )

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name in ("shape", "size", "dim", "ndim", "numel", "dtype", "device"):
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        # These read only the shape or dtype of the first argument, or of the others.
        if name.startswith("new_") or name.endswith("_like"):
            args = *tree_map_only(cls, blank, args[:1]), *args[1:]
        elif name.endswith("_as") or name == "to":
            args = *args[:1], *tree_map_only(cls, blank, args[1:])
        name = name.removeprefix("__i").removesuffix("_") if name.startswith("__i") else name
        step = STEPS.get(name.strip("_"))
        if step and args and kwargs.keys().isdisjoint(("out", "input", "other", "mat2")):
            is_in_place = kwargs.get("inplace") or (name.endswith("_") and not name.endswith("__"))
            try:
                result = step(*args, **kwargs) if is_scores(args[0]) or not is_in_place else None
            except TypeError:  # An argument that the step does not know, such as NumPy's `axis`.
                result = None
            if result is not None and is_in_place:
                vars(args[0]).update(vars(result))
                return args[0]
            if result is not None:
                return result
        return cls.__torch_dispatch__(func, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, cls.computed, (args, kwargs or {}))
        return func(*args, **kwargs)


def npu_deferred(operand: Tensor) -> Tensor:
    """Marks the query or key of a product, so that the product is `Scores`."""
    return Scores(operand, None, (), operand.shape, operand.dtype)


def is_scores(x: Any) -> bool:
    return isinstance(x, Scores) and x.k is not None and x.value is None and not x.part


def is_part(x: Any, part: str, of: Any = None) -> bool:
    is_noted = isinstance(x, Scores) and x.part == part and x.value is None
    return is_noted and (of is None or (x.q is of.q and x.part_of is of.steps))


def blank(x: Tensor) -> Tensor:
    return torch.empty((), dtype=x.dtype, device=x.device).expand(x.shape)


def plain(x: Tensor) -> Tensor:
    return x.computed() if isinstance(x, Scores) else x


@handles("matmul", "bmm", "mm")
def product(a: Any, b: Any) -> Tensor | None:
    if min(a.dim(), b.dim()) < 2 or is_scores(b) or not (a.numel() and b.numel()):
        return None
    if is_scores(a):
        return a.attend(plain(b)) if a.has(torch.softmax) else None
    q, k = autocast(plain(a)), autocast(plain(b)).mT
    shape = (*torch.broadcast_shapes(q.shape[:-2], k.shape[:-2]), q.shape[-2], k.shape[-2])
    return Scores(q, k, (), shape, q.dtype)


@handles("mul", "rmul")
def scaled(a: Any, b: Any) -> Tensor | None:
    x, factor = (a, b) if is_scores(a) else (b, a)
    if not is_scores(x) or not x.covers(factor):
        return None
    if not isinstance(factor, Tensor):
        return x.then(torch.mul, factor)
    if factor.shape[-1:] in ((), (1,)) and all(step[0] is torch.mul for step in x.steps):
        q = (x.q * factor).to(x.q.dtype)
        return Scores(q, x.k, x.steps, x.shape, torch.result_type(x.q, factor))
    return None


@handles("div", "truediv")
def divided(x: Any, divisor: Any, rounding_mode: Any = None) -> Tensor | None:
    if is_part(x, "exp") and is_part(divisor, "sum", of=x) and not rounding_mode:
        return softmax(Scores(x.q, x.k, x.part_of, x.shape, x.dtype), -1)
    return scaled(x, 1 / divisor) if is_scores(x) and not rounding_mode else None


@handles("add", "radd")
def masked_by_adding(a: Any, b: Any, alpha: float = 1) -> Tensor | None:
    x, mask = (a, b) if is_scores(a) else (b, a)
    if not (is_scores(x) and isinstance(mask, Tensor) and x.covers(mask) and alpha == 1):
        return None
    return x.then(torch.add, mask, dtype=torch.result_type(x.q.new_empty(1, dtype=x.dtype), mask))


@handles("sub")
def masked_by_subtracting(x: Any, mask: Any, alpha: float = 1) -> Tensor | None:
    if is_scores(x) and is_part(mask, "maximum", of=x) and alpha == 1:
        return x.then(less_maximum)
    return (
        masked_by_adding(x, -plain(mask), alpha)
        if is_scores(x) and isinstance(mask, Tensor)
        else None
    )


@handles("masked_fill")
def masked_by_filling(x: Any, mask: Any, value: Any) -> Tensor | None:
    if not is_scores(x) or getattr(value, "requires_grad", False):
        return None
    if x.has(torch.softmax):
        # Zeroing what was hidden changes only the queries that see nothing.
        is_hidden = any(step[0] is filled and step[1] is mask for step in x.steps)
        fits = is_hidden and not isinstance(value, Tensor) and value == 0
    else:
        is_number = not isinstance(value, Tensor) or value.numel() == 1
        fits = x.covers(mask) and is_number and float(value) < HIDES
    return x.then(filled, mask, float(value)) if fits else None


@handles("where")
def masked_by_choosing(a: Any, b: Any, c: Any) -> Tensor | None:
    if is_scores(a):
        a, b = b, a
    return masked_by_filling(b, ~a, c) if is_scores(b) else masked_by_filling(c, a, b)


@handles("softmax")
def softmax(x: Any, dim: Any = None, dtype: Any = None, **_: Any) -> Tensor | None:
    fits = is_scores(x) and not x.has(torch.softmax) and dim in (-1, x.dim() - 1)
    return x.then(torch.softmax, -1, dtype, dtype=dtype) if fits else None


@handles("dropout")
def dropout(x: Any, p: float, training: bool = True, train: bool = True, **_: Any) -> Tensor | None:
    fits = is_scores(x) and x.has(torch.softmax)
    return x.then(functional.dropout, p if training and train else 0.0) if fits else None


@handles("to", "type", "type_as")
def cast(x: Any, target: Any = None, *more: Any, dtype: Any = None, **other: Any) -> Tensor | None:
    dtype = dtype or (target.dtype if isinstance(target, Tensor) else target)
    fits = is_scores(x) and isinstance(dtype, torch.dtype) and dtype.is_floating_point
    return x.then(Tensor.to, dtype, dtype=dtype) if fits and not (more or other) else None


@handles("float")
def upcast(x: Any) -> Tensor | None:
    return cast(x, torch.float32)


@handles("contiguous", "clone")
def copied(x: Any, **_: Any) -> Tensor | None:
    return cast(x, x.dtype)


@handles("amax")
def row_maximum(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    """Taking this off, as some do for stability, does not change the softmax."""
    if not (is_scores(x) and keepdim and dim in (-1, x.dim() - 1)) or x.has(torch.softmax):
        return None
    return x.as_part("maximum", torch.amax, -1, True)


@handles("detach")
def detached_maximum(x: Any) -> Any:
    if not is_part(x, "maximum"):
        return None
    top = x.then(torch.detach)
    top.part, top.part_of = x.part, x.part_of
    return top


@handles("exp")
def exponent(x: Any) -> Any:
    """Without the maximum taken off, it can overflow where a softmax does not."""
    fits = is_scores(x) and x.steps and x.steps[-1][0] is less_maximum
    return x.as_part("exp", torch.exp, width=x.shape[-1]) if fits else None


@handles("sum")
def row_sum(x: Any, dim: Any = None, keepdim: bool = False, **other: Any) -> Any:
    fits = is_part(x, "exp") and keepdim and dim in (-1, x.dim() - 1) and not other
    return x.as_part("sum", torch.sum, -1, True) if fits else None


@handles("max", "maximum")
def maximum(x: Any, other: Any = None, keepdim: bool = False, *, dim: Any = None) -> Any:
    if not keepdim:
        return floored(x, other, torch.maximum)
    if row_maximum(x, other if dim is None else dim, keepdim) is None:
        return None
    top = x.as_part("maximum", lambda scores: scores.max(-1, True).values)
    where = x.as_part("place", torch.argmax, -1, True, dtype=torch.int64)
    return torch.return_types.max((top, where))


def floored(x: Any, floor: Any, by: Any) -> Any:
    """A floor that only masked scores reach."""
    is_number = isinstance(floor, float) or (isinstance(floor, Tensor) and floor.numel() == 1)
    fits = is_scores(x) and is_number and x.covers(floor)
    return x.then(by, floor) if fits and float(floor) < HIDES else None


@handles("clamp", "clamp_min")
def clamped(x: Any, min: Any = None, *more: Any, **other: Any) -> Any:
    """At the floor itself, its gradient is not that of `maximum`."""
    return None if more or other else floored(x, min, torch.clamp_min)


@handles("nan_to_num")
def without_nan(x: Any, nan: float = 0.0, **_: Any) -> Any:
    return x.then(torch.nan_to_num, nan) if is_scores(x) and x.has(torch.softmax) else None


@handles("view", "reshape")
def regrouped(x: Any, *sizes: Any, **other: Any) -> Tensor | None:
    """Splits or merges the batch and head axes."""
    if not is_scores(x) or other or isinstance(sizes[0], torch.dtype):
        return None
    shape = torch.empty(x.shape, device="meta").view(*sizes).shape
    if shape[-2:] != x.shape[-2:]:
        return None

    def regroup(t: Any) -> Any:
        if not isinstance(t, Tensor) or t.dim() < 3:
            return t
        return t.expand(*x.shape[:-2], -1, -1).reshape(*shape[:-2], *t.shape[-2:])

    steps = tuple(tuple(map(regroup, step)) for step in x.steps)
    return Scores(regroup(x.q), regroup(x.k), steps, shape, x.dtype)


@handles("flatten")
def flattened(x: Any, *args: Any, **kwargs: Any) -> Tensor | None:
    return regrouped(x, torch.empty(x.shape, device="meta").flatten(*args, **kwargs).shape)


@handles("unflatten")
def unflattened(x: Any, *args: Any, **kwargs: Any) -> Tensor | None:
    return regrouped(x, torch.empty(x.shape, device="meta").unflatten(*args, **kwargs).shape)


@handles("baddbmm")
def biased_product(bias: Any, batch1: Any, batch2: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    if is_scores(batch1) or (x := product(batch1, batch2)) is None:
        return None
    x = scaled(x, alpha)
    return masked_by_adding(x, (bias * beta).to(batch1.dtype)) if beta else x


@handles("einsum")
def product_by_letters(equation: Any, *operands: Any) -> Tensor | None:
    operands = tuple(operands[0]) if len(operands) == 1 else operands
    if len(operands) != 2 or "->" not in equation:
        return None
    spare = "".join(letter for letter in "ZYXWVUTS" if letter not in equation)
    left, right, out = equation.replace(" ", "").replace("->", ",").split(",")
    counts = [
        t.dim() - len(s) + 3 if "..." in s else 0
        for s, t in zip((left, right), operands, strict=True)
    ]
    left, right, out = (
        letters.replace("...", spare[:count][::-1])
        for letters, count in zip((left, right, out), (*counts, max(counts)), strict=True)
    )
    a, b = operands
    if len(out) < 2 or is_scores(b) or (not is_scores(a) and out[-1] in left):
        a, b, left, right = b, a, right, left
    summed = [letter for letter in left if letter not in out]
    own = [letter for letter in right if letter not in left]
    if len(summed) != 1 or len(own) != 1 or own[0] not in out or summed[0] not in right:
        return None
    lead = left[:-1] if is_scores(a) else out[:-1]
    fits = left[-1] == summed[0] if is_scores(a) else out[-1] == own[0]
    if not (fits and lead) or lead[-1] in right:
        return None

    def arrange(t: Tensor, letters: str, order: str) -> Tensor:
        present = "".join(letter for letter in order if letter in letters)
        axes = tuple(slice(None) if letter in letters else None for letter in order)
        return torch.einsum(f"{letters}->{present}", plain(t))[axes]

    a = a if is_scores(a) else arrange(a, left, lead + summed[0])
    y = product(a, arrange(b, right, lead[:-1] + summed[0] + own[0]))
    return y if y is None or is_scores(y) else torch.einsum(f"{lead}{own[0]}->{out}", y)
