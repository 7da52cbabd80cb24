"""Whether an API takes a site's tensors, by the limits that the vendor documents for it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from npulens.advice.operands import Call, Shape

_DTYPES = {
    "float": "fp32",
    "c10::Half": "fp16",
    "c10::BFloat16": "bf16",
    "double": "fp64",
    "c10::complex<float>": "fp32",
}
_WITHOUT_BF16 = ("fp16", "fp32")
# Older chips have no bf16, and the APIs that name chips at all name this generation or later.
_ATLAS_A2 = 2201


class Setting(NamedTuple):
    """What a profile shows of where it ran. Unknown is None."""

    cann_version: str | None
    arch: int | None


class Verdict(NamedTuple):
    # None if the evidence is missing.
    passes: bool | None
    reason: str


@dataclass(frozen=True)
class _Limits:
    shapes: Callable[[Sequence[Call]], Verdict]
    dtypes: tuple[str, ...] | None = ("fp16", "bf16", "fp32")
    cann: str | None = None
    needs_a2: bool = False


def judge(api: str, calls: Sequence[Call], dtype: str | None, setting: Setting) -> tuple[str, str]:
    """`fits`, `does not fit` or `unknown`, and why. `dtype` is the first op's, as recorded."""
    if api not in _LIMITS:
        return "unknown", "The limits of this API are not known to npulens."
    limits = _LIMITS[api]
    dtype = _DTYPES.get(dtype or "")
    verdicts = list(_setting_verdicts(limits, dtype, setting))
    if all(call.shapes is not None for call in calls):
        verdicts = [_dtype_verdict(limits, dtype), limits.shapes(calls), *verdicts]
    else:
        verdicts.append(Verdict(None, "Shapes and dtypes were not recorded."))
    for passes, fit in ((False, "does not fit"), (None, "unknown")):
        if reasons := [verdict.reason for verdict in verdicts if verdict.passes is passes]:
            return fit, " ".join(reasons)
    return "fits", " ".join(verdict.reason for verdict in verdicts)


def _dtype_verdict(limits: _Limits, dtype: str | None) -> Verdict:
    if dtype is None or limits.dtypes is None:
        return Verdict(None, "The dtype could not be checked.")
    if dtype in limits.dtypes:
        return Verdict(True, f"It takes {dtype}.")
    return Verdict(False, f"The input is {dtype}; it takes {', '.join(limits.dtypes)}.")


def _setting_verdicts(limits: _Limits, dtype: str | None, setting: Setting) -> Iterator[Verdict]:
    """Most profiles name neither version nor chip, so their absence is told but decides nothing."""
    if limits.cann:
        version = _release(setting.cann_version or "")
        found = f"has {setting.cann_version}" if version else "does not say which it ran on"
        is_enough = not version or version >= _release(limits.cann)
        yield Verdict(is_enough, f"It needs CANN {limits.cann}; the profile {found}.")
    if limits.needs_a2 or dtype == "bf16":
        needs = f"{'It' if limits.needs_a2 else 'For bf16 it'} needs Atlas A2 or later"
        if setting.arch is None:
            yield Verdict(True, f"{needs}; the chip is not known.")
        elif setting.arch < _ATLAS_A2:
            yield Verdict(False, f"{needs}; the chip is older.")


def _release(version: str) -> tuple[int, ...]:
    """Release candidates are full releases, and come before the plain number: 7.0.RC1 < 7.0.0."""
    parts = re.match(r"(\d+)\.(\d+)(?:\.(RC|T)?(\d+))?", version, re.IGNORECASE)
    return (int(parts[1]), int(parts[2]), not parts[3], int(parts[4] or 0)) if parts else ()


def _input_of(calls: Sequence[Call], *functions: str) -> Shape | None:
    return next((c.shapes[0] for c in calls if c.function in functions and c.shapes), None)


def _check(shape: Shape | None, holds: Callable[[Shape], bool], limit: str) -> Verdict:
    if not shape:
        return Verdict(None, "The recorded shapes do not show whether it fits.")
    text = "×".join(map(str, shape))
    if holds(shape):
        return Verdict(True, f"{text} is within its limits.")
    return Verdict(False, f"The shape is {text}; {limit}.")


def _rank(least: int, most: int) -> Callable[[Sequence[Call]], Verdict]:
    def check(calls: Sequence[Call]) -> Verdict:
        inputs = (shape for call in calls for shape in (call.shapes or ())[:2])
        limit = f"it takes {least if least == most else f'{least} to {most}'} dimensions"
        return _check(max(inputs, key=prod, default=None), lambda s: least <= len(s) <= most, limit)

    return check


def _any_shape(_: Sequence[Call]) -> Verdict:
    return Verdict(True, "It has no limit on shapes.")


def _undocumented(_: Sequence[Call]) -> Verdict:
    return Verdict(None, "Its limits on shapes were not checked.")


def _linear(calls: Sequence[Call]) -> Verdict:
    return _check(_input_of(calls, "linear"), lambda shape: len(shape) == 2, "it takes a matrix")


def _rotary(calls: Sequence[Call]) -> Verdict:
    products = [call for call in calls if call.function == "mul" and call.trait != "scalar"]
    product = products[0].result if products else None
    # Four products, or a complex one, are taken half by half.
    if product and (len(products) == 4 or any(call.function == "view_as_real" for call in calls)):
        product = (*product[:-1], 2 * product[-1])
    return _check(
        product,
        lambda shape: len(shape) in (3, 4) and shape[-1] % 2 == 0 and shape[-1] < 896,
        "it takes 3 or 4 dimensions, the last even and under 896",
    )


def _attention(calls: Sequence[Call]) -> Verdict:
    functions = {call.function for call in calls}
    if "tanh" in functions:
        return Verdict(False, "The scores are capped with tanh, which it has no option for.")
    first = calls[0]
    operands = (first.shapes or ())[first.function == "baddbmm" :]
    # With three dimensions, batch and heads are one axis.
    return _check(
        operands[0] if operands and first.function != "einsum" else None,
        lambda q: q[-1] <= 768 and (len(q) != 4 or q[1] <= 256) and max(q[-2:]) <= 2**20,
        "it takes a head size up to 768, 256 heads and 1M tokens",
    )


def _masked_softmax(calls: Sequence[Call]) -> Verdict:
    if not any(call.function in ("masked_fill", "where") for call in calls):
        return Verdict(False, "The mask is added; it takes only a boolean mask.")
    return _check(
        _input_of(calls, "softmax", "_softmax", "_safe_softmax", "exp"),
        lambda shape: len(shape) > 1 and all(n % 32 == 0 and 0 < n <= 4096 for n in shape[-2:]),
        "the last two sizes must be multiples of 32, up to 4096",
    )


_LIMITS = {
    "torch_npu.fast_gelu": _Limits(_rank(1, 8), cann="6.3.RC2"),
    "torch_npu.npu_linear": _Limits(_linear, _WITHOUT_BF16),
    "torch_npu.npu_mish": _Limits(_any_shape, _WITHOUT_BF16),
    "torch_npu.npu_silu": _Limits(_any_shape, _WITHOUT_BF16),
    "torch_npu.npu_confusion_transpose": _Limits(_any_shape, _WITHOUT_BF16, "6.3.RC2"),
    "optimizer.clip_grad_norm_fused_": _Limits(_any_shape, _WITHOUT_BF16, "6.3.RC2"),
    "torch_npu.npu_scaled_masked_softmax": _Limits(_masked_softmax, cann="6.3.RC2"),
    "torch_npu.npu_rotary_mul": _Limits(_rotary, cann="7.0.RC1"),
    "torch_npu.npu_fusion_attention": _Limits(_attention, cann="7.0.RC1", needs_a2=True),
    "torch_npu.npu_rms_norm": _Limits(_rank(2, 8), cann="7.0.0"),
    "torch_npu.npu_swiglu": _Limits(_rank(1, 8), cann="7.0.0", needs_a2=True),
    "torch_npu.npu_geglu": _Limits(_any_shape, cann="8.0.0"),
    "torch.nn.functional.silu": _Limits(_any_shape),
    "torch.addmm": _Limits(_any_shape),
    "torch_npu.npu_add_layer_norm": _Limits(_undocumented, None, "8.0.0"),
    "torch_npu.npu_group_norm_silu": _Limits(_rank(2, 8), None, "8.0.0"),
    "mindspeed.ops.npu_matmul_add": _Limits(_undocumented, None, "8.0.RC3"),
    "mindspeed.ops.npu_moe_token_permute": _Limits(_undocumented, None, "8.0.RC3"),
    "mindspeed.ops.npu_moe_token_unpermute": _Limits(_undocumented, None, "8.0.RC3"),
}
