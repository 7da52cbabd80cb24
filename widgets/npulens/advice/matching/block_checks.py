"""The checks that tell a block from a look-alike: scalar arguments, strides and data flow."""

from collections.abc import Iterator
from typing import NamedTuple

from npulens.advice.matching.evidence import Evidence
from npulens.advice.matching.operands import Call
from npulens.advice.rules.formulas import has_form
from npulens.advice.rules.limits import Bounds, Check

FITS, UNKNOWN, DOES_NOT_FIT, NO_MATCH = "fits", "unknown", "does not fit", "no match"
_NOT_RECORDED = "The profile does not record all scalar arguments and strides, so check this:"
_NO_DATA_FLOW = "Only an execution trace shows which op feeds which, so check this in your code:"


class Verdict(NamedTuple):
    fit: str
    reason: str


def block_verdicts(check: Check, site: Evidence) -> Iterator[Verdict]:
    """A check of ops that the site does not have gives none."""
    reason = check.text.reason or ""
    if check.formulas and not site.wiring and (fit := check.text.unrecorded) != FITS:
        yield from (Verdict(fit, _NO_DATA_FLOW), Verdict(fit, reason))
    for holds, found in _outcomes(check, site):
        if holds is None and (fit := check.text.unrecorded) != FITS:
            yield from (Verdict(fit, _NOT_RECORDED), Verdict(fit, reason))
        elif holds is False:
            yield Verdict(check.text.fit, found + reason)


def reuse_verdicts(site: Evidence) -> Iterator[Verdict]:
    if site.reused and site.wiring:
        found = f"The result of `{site.reused}` is also used elsewhere"
        yield Verdict(DOES_NOT_FIT, f"{found}, and one call would not give it.")
    elif site.reused:
        found = f"A later op takes a tensor with the shape of the result of `{site.reused}`"
        yield Verdict(UNKNOWN, f"{found}. Check that this result is not used elsewhere.")


def _outcomes(check: Check, site: Evidence) -> Iterator[tuple[bool | None, str]]:
    """Whether it holds, or None if that was not recorded; and what was found."""
    if check.formulas and site.wiring:
        expression = site.wiring.expression
        holds = expression and any(has_form(formula, expression) for formula in check.formulas)
        yield holds, "The data flow shows another formula. "
    for call in site.chosen(check.of, check.text.which) if check.of else ():
        if (position := check.text.argument) is not None:
            numbers = call.argument(position) or ()
            listed = ", ".join(f"{number:g}" for number in numbers)
            yield _is_allowed(check, call, numbers), f"`{call.function}` is given {listed}. "
        if check.text.layout:
            layouts = call.layouts[: len(check.text.layout)]
            yield (layouts == check.text.layout if layouts and all(layouts) else None), ""


def _is_allowed(check: Check, call: Call, numbers: tuple[float, ...]) -> bool | None:
    match check.text.equals, numbers:
        case _, ():
            return None
        case Bounds() as bounds, _:
            return all(map(bounds.allow, numbers))
        case "last axis", [-1]:
            return True
        case "last axis", _:
            # `stack` counts the axes of its result.
            added = call.function == "stack"
            ranks = [len(shape) + added for shape in call.operands]
            return numbers == (ranks[0] - 1,) if ranks else None
        case allowed, _:
            return isinstance(allowed, list) and set(numbers) <= set(allowed)
