"""Whether an API takes a site, by the limits that its rule states."""

import re
from collections.abc import Iterator, Sequence
from math import prod

from npulens.advice.matching.block_checks import (
    DOES_NOT_FIT,
    FITS,
    NO_MATCH,
    UNKNOWN,
    Verdict,
    block_verdicts,
    reuse_verdicts,
)
from npulens.advice.matching.evidence import Evidence
from npulens.advice.rules.limits import Check, Limits, LimitsText
from npulens.advice.rules.shape_patterns import Shape, named_sizes
from npulens.chips.generations import GENERATIONS, Generation

_DTYPES = {
    "float": "fp32",
    "c10::Half": "fp16",
    "c10::BFloat16": "bf16",
    "double": "fp64",
    "c10::complex<float>": "fp32",
    "signed char": "int8",
    "short int": "int16",
    "int": "int32",
    "long int": "int64",
    "unsigned char": "uint8",
    "bool": "bool",
}
# A kernel's dtype has its usual name already.
_DTYPES |= {name: name for name in _DTYPES.values()}
_WITH_BF16 = GENERATIONS[GENERATIONS.index("A2") :]


def judge(limits: Limits | None, site: Evidence) -> Verdict:
    """The worst verdict on any limit, with every reason for it."""
    verdicts = [*_limit_verdicts(limits, site), *reuse_verdicts(site)]
    for fit in (NO_MATCH, DOES_NOT_FIT, UNKNOWN, FITS):
        if reasons := dict.fromkeys(v.reason for v in verdicts if v.fit == fit):
            return Verdict(fit, " ".join(reasons))
    return Verdict(FITS, "None of its limits applies here.")


def passes(check: Check, site: Evidence) -> bool:
    """Whether the site is known to meet a check's condition, and its bounds if it has any."""
    if not site.meets(check.when) or not check.reads_shapes:
        return site.meets(check.when)
    tested = _tested_operands(check, site)
    return bool(tested) and all(each and not _shape_fault(check, each) for each in tested)


def _limit_verdicts(limits: Limits | None, site: Evidence) -> list[Verdict]:
    if limits is None:
        return [Verdict(UNKNOWN, "The limits of this API are not known to npulens.")]
    checks = [check for check in limits.checks if site.meets(check.when)]
    on_shapes = [check for check in checks if check.reads_shapes]
    on_block = [check for check in checks if check.reads_block]
    unconditional = (check.text for check in checks if not check.reads_shapes | check.reads_block)
    verdicts = [Verdict(text.fit, text.reason or "") for text in unconditional]
    if site.has_shapes:
        verdicts += _dtype_verdicts(limits, site)
        verdicts += [verdict for check in on_shapes for verdict in _shape_verdicts(check, site)]
    elif on_shapes or limits.text.dtypes:
        verdicts.append(Verdict(UNKNOWN, "Shapes and dtypes were not recorded."))
    verdicts += [verdict for check in on_block for verdict in block_verdicts(check, site)]
    return [*verdicts, *_mode_verdicts(limits.text, site), *_setting_verdicts(limits.text, site)]


def _dtype_verdicts(compiled: Limits, site: Evidence) -> Iterator[Verdict]:
    limits = compiled.text
    if limits.dtypes is None:
        return
    named = (each for call in site.chosen(compiled.dtype_of, "first") for each in call.dtypes)
    dtype = _DTYPES.get(next(named, site.dtype) or "")
    # `where` takes its condition first.
    if dtype is None or (dtype == "bool" and site.calls[0].function == "where"):
        yield Verdict(UNKNOWN, "The dtype could not be checked.")
    elif dtype not in limits.dtypes:
        yield Verdict(DOES_NOT_FIT, f"The input is {dtype}; it takes {', '.join(limits.dtypes)}.")
    else:
        yield Verdict(FITS, f"It takes {dtype}.")
        if dtype == "bf16" and limits.chips is None:
            yield from _chip_verdicts("For bf16 it", _WITH_BF16, site.chips)


def _shape_verdicts(check: Check, site: Evidence) -> Iterator[Verdict]:
    for operands in _tested_operands(check, site):
        if not operands:
            if check.text.unrecorded != FITS:
                reason = "The recorded shapes do not show whether it fits."
                yield Verdict(check.text.unrecorded, reason)
        elif fault := _shape_fault(check, operands):
            shown = operands[: max(map(len, check.shapes + check.not_shapes), default=1)]
            opening = "The shapes are" if len(shown) > 1 else "The shape is"
            listed = " and ".join(map(_shape_text, shown))
            yield Verdict(check.text.fit, f"{opening} {listed}. {check.text.reason or fault}")
            return
        elif check.text.fit == DOES_NOT_FIT and check.text.which == "first":
            yield Verdict(FITS, f"{_shape_text(operands[0])} is within its limits.")


def _tested_operands(check: Check, site: Evidence) -> list[list[Shape]]:
    """The operands of each op that a check is about. Without `of`, the site's largest input."""
    if not check.of:
        inputs = [shape for call in site.calls for shape in (call.shapes or ())[:2] if shape]
        return [[max(inputs, key=prod)] if inputs else []]
    if check.of_each_shape:
        calls = [call for ops in check.of_each_shape for call in site.chosen(ops, check.text.which)]
        shapes = [shape for call in calls for shape in call.operands[:1]]
        return [shapes if len(shapes) == len(check.of_each_shape) else []]
    chosen = [call.operands for call in site.chosen(check.of, check.text.which)]
    return chosen if check.text.which == "each" else chosen or [[]]


def _shape_fault(check: Check, operands: Sequence[Shape]) -> str | None:
    """What is wrong, unless the rank is allowed and some listed form is within its bounds."""
    if (rank := check.text.rank) and not rank.allow(len(operands[0])):
        return f"The number of dimensions must be {rank}."
    if any(named_sizes(form, operands) is not None for form in check.not_shapes):
        return "It does not take this form."
    fault = None
    for form in check.shapes:
        if (sizes := named_sizes(form, operands)) is None:
            continue
        faults = [
            f"With axes {' '.join(form[0])}, {' × '.join(names)} must be {bounds}."
            for names, bounds in check.sizes
            # A form need not have every axis, as when there is no batch.
            if sizes.keys() & names and not bounds.allow(prod(sizes.get(n, 1) for n in names))
        ]
        if not faults:
            return None
        fault = fault or faults[0]
    forms = " or ".join(", ".join(f"[{' '.join(axes)}]" for axes in form) for form in check.shapes)
    return fault or (f"It takes {forms}." if forms else None)


def _shape_text(shape: Shape) -> str:
    return "×".join(map(str, shape))


def _mode_verdicts(limits: LimitsText, site: Evidence) -> Iterator[Verdict]:
    needs = {"It has no backward": "inference"} if limits.has_backward is False else {}
    if limits.only_for:
        needs[f"It is for {limits.only_for} only"] = limits.only_for
    for limit, mode in needs.items():
        if site.mode == "unknown":
            found = "gradients were enabled here, but the profile has no backward pass"
            yield Verdict(UNKNOWN, f"{limit}; {found}.")
        else:
            found = "is trained" if site.mode == "training" else "ran without gradients"
            fit = FITS if site.mode == mode else DOES_NOT_FIT
            yield Verdict(fit, f"{limit}, and this block {found}.")


def _setting_verdicts(limits: LimitsText, site: Evidence) -> Iterator[Verdict]:
    """Most profiles name neither version nor chip, so their absence is told but decides nothing."""
    if limits.cann:
        version = _release(site.cann_version or "")
        found = f"has {site.cann_version}" if version else "does not say which it ran on"
        fit = FITS if not version or version >= _release(limits.cann) else DOES_NOT_FIT
        yield Verdict(fit, f"It needs CANN {limits.cann}; the profile {found}.")
    if limits.chips:
        yield from _chip_verdicts("It", limits.chips, site.chips)


def _chip_verdicts(
    subject: str, listed: Sequence[Generation], possible: frozenset[Generation]
) -> Iterator[Verdict]:
    limit = f"{subject} is documented for {', '.join(listed)}"
    found = f"the chip is {' or '.join(sorted(possible, key=GENERATIONS.index)) or 'not known'}"
    if not possible or possible.intersection(listed):
        if not possible or not possible.issubset(listed):
            yield Verdict(FITS, f"{limit}; {found}.")
    else:
        # Documentation lags behind new chips, but an older one will not gain the API.
        is_older = max(map(GENERATIONS.index, possible)) < min(map(GENERATIONS.index, listed))
        yield Verdict(DOES_NOT_FIT if is_older else UNKNOWN, f"{limit}; {found}.")


def _release(version: str) -> tuple[int, ...]:
    """Release candidates are full releases, and come before the plain number: 7.0.RC1 < 7.0.0."""
    parts = re.match(r"(\d+)\.(\d+)(?:\.(RC|T)?(\d+))?", version, re.IGNORECASE)
    return (int(parts[1]), int(parts[2]), not parts[3], int(parts[4] or 0)) if parts else ()
