"""An API's limits as a rule file states them. `docs/rules.md` explains each key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, TypeAlias

import msgspec

from npulens.advice.rules.formulas import Term, parse_formula
from npulens.advice.rules.patterns import Node, Op, PatternError, ops_in, parse_ops, parse_sequence
from npulens.advice.rules.shape_patterns import ShapePattern, names_in, parse_shapes
from npulens.chips.generations import Generation

Mode: TypeAlias = Literal["training", "inference", "unknown"]
Level: TypeAlias = Literal["order", "shapes", "data flow"]
Which: TypeAlias = Literal["first", "last", "each"]
Dtype: TypeAlias = Literal[
    "fp16", "bf16", "fp32", "fp64", "int8", "int16", "int32", "int64", "uint8", "bool"
]
Text: TypeAlias = Annotated[str, msgspec.Meta(min_length=1)]
_Chips: TypeAlias = Annotated[list[Generation], msgspec.Meta(min_length=1)]
_Release: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,4}\.[0-9]{1,4}(\.\w{1,8})*$")]


class _Written(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Bounds(_Written, frozen=True):
    min: int | None = None
    max: int | None = None
    multiple_of: Annotated[int, msgspec.Meta(ge=1)] = 1

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")

    def allow(self, size: float) -> bool:
        is_within = (self.min is None or size >= self.min) and (
            self.max is None or size <= self.max
        )
        return is_within and (self.multiple_of == 1 or size % self.multiple_of == 0)

    def __str__(self) -> str:
        if self.min is not None and self.min == self.max:
            return f"{self.min:,}"
        words = {"at least": self.min, "at most": self.max}
        words["a multiple of"] = self.multiple_of if self.multiple_of > 1 else None
        return " and ".join(f"{word} {n:,}" for word, n in words.items() if n is not None)


class ConditionText(_Written, frozen=True):
    has: Text | None = None
    lacks: Text | None = None
    mode: Mode | list[Mode] | None = None
    chips: _Chips | None = None
    evidence: Level | list[Level] | None = None


class CheckText(_Written, frozen=True):
    when: ConditionText | None = None
    of: Text | list[Text] | None = None
    which: Which = "first"
    rank: Bounds | None = None
    shapes: Text | list[Text] = []
    not_shapes: Text | list[Text] = []
    sizes: dict[str, Bounds] = {}
    argument: Annotated[int, msgspec.Meta(ge=0)] | None = None
    equals: Literal["last axis"] | list[float] | Bounds | None = None
    layout: list[Literal["packed", "sliced", "stepped"]] = []
    computes: Text | list[Text] = []
    fit: Literal["does not fit", "unknown", "no match"] = "does not fit"
    # The verdict if the profile does not show the shapes or the argument.
    unrecorded: Literal["fits", "unknown", "no match"] = "unknown"
    reason: Text | None = None


class LimitsText(_Written, frozen=True):
    dtypes: Annotated[list[Dtype], msgspec.Meta(min_length=1)] | None = None
    dtype_of: Text | None = None
    cann: _Release | None = None
    chips: _Chips | None = None
    has_backward: bool | None = None
    only_for: Literal["training", "inference"] | None = None
    checks: list[CheckText] = []


@dataclass(frozen=True)
class Condition:
    """Holds for a site if all of its parts do."""

    has: Node | None = None
    lacks: Node | None = None
    modes: frozenset[Mode] | None = None
    chips: frozenset[Generation] | None = None
    levels: frozenset[Level] | None = None

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """It is a key of a cache that every site asks."""
        return hash((self.has, self.lacks))

    @property
    def ops(self) -> frozenset[Op]:
        return ops_in(self.has) | ops_in(self.lacks)


@dataclass(frozen=True)
class Check:
    text: CheckText
    when: Condition
    of: frozenset[Op]
    shapes: tuple[ShapePattern, ...]
    # The names to multiply, and the bounds on their product.
    sizes: tuple[tuple[tuple[str, ...], Bounds], ...]
    # Where `of` is a list: the op that gives each of the shapes.
    of_each_shape: tuple[frozenset[Op], ...] = ()
    formulas: tuple[Term, ...] = ()
    not_shapes: tuple[ShapePattern, ...] = ()

    @property
    def reads_block(self) -> bool:
        return bool(self.formulas or self.text.layout) or self.text.argument is not None

    @property
    def reads_shapes(self) -> bool:
        return bool(self.shapes or self.not_shapes or self.text.rank)


@dataclass(frozen=True)
class Limits:
    text: LimitsText
    checks: tuple[Check, ...]
    dtype_of: frozenset[Op] = frozenset()

    @property
    def ops(self) -> frozenset[Op]:
        return self.dtype_of.union(*(check.of | check.when.ops for check in self.checks))

    @property
    def reads_mode(self) -> bool:
        is_limited = self.text.only_for is not None or self.text.has_backward is False
        return is_limited or any(check.when.modes for check in self.checks)


def compile_limits(
    text: LimitsText | None, groups: Mapping[str, str], base: Limits | None = None
) -> Limits | None:
    """`text` on top of `base`: its keys replace those of `base`, and its checks are added."""
    if text is None:
        return base
    checks = tuple(compile_check(check, groups) for check in text.checks)
    dtype_of = parse_ops(text.dtype_of or "", groups)
    if base is None:
        return Limits(text, checks, dtype_of)
    given = {key: value for key, value in msgspec.structs.asdict(text).items() if value is not None}
    given["checks"] = base.text.checks + text.checks
    merged = msgspec.structs.replace(base.text, **given)
    return Limits(merged, base.checks + checks, dtype_of or base.dtype_of)


def for_kernels(limits: Limits | None) -> Limits | None:
    """An API's limits without the checks that name ops, of which kernels show nothing."""
    if limits is None:
        return None
    checks = tuple(check for check in limits.checks if not check.of and not check.when.ops)
    text = msgspec.structs.replace(limits.text, dtype_of=None, checks=[c.text for c in checks])
    return Limits(text, checks)


def compile_condition(text: ConditionText | None, groups: Mapping[str, str]) -> Condition:
    if text is None:
        return Condition()
    modes = [text.mode] if isinstance(text.mode, str) else text.mode
    levels = [text.evidence] if isinstance(text.evidence, str) else text.evidence
    return Condition(
        parse_sequence(text.has, groups) if text.has else None,
        parse_sequence(text.lacks, groups) if text.lacks else None,
        frozenset(modes) if modes else None,
        frozenset(text.chips) if text.chips else None,
        frozenset(levels) if levels else None,
    )


def compile_check(text: CheckText, groups: Mapping[str, str]) -> Check:
    shapes = tuple(map(parse_shapes, _listed(text.shapes)))
    sizes = tuple(
        (tuple(re.split(r"\s*\*\s*", product.strip())), bounds)
        for product, bounds in text.sizes.items()
    )
    named = set().union(*map(names_in, shapes))
    if unnamed := {name for names, _ in sizes for name in names} - named:
        raise PatternError(f"`sizes` limits {min(unnamed)!r}, which is not in `shapes`")
    ops = tuple(parse_ops(each, groups) for each in _listed(text.of or []))
    check = Check(
        text,
        compile_condition(text.when, groups),
        frozenset().union(*ops),
        shapes,
        sizes,
        ops if isinstance(text.of, list) else (),
        tuple(map(parse_formula, _listed(text.computes))),
        tuple(map(parse_shapes, _listed(text.not_shapes))),
    )
    _validate(check)
    return check


def _validate(check: Check) -> None:
    text = check.text
    reads_ops = text.argument is not None or bool(text.layout)
    if (text.argument is None) != (text.equals is None):
        raise PatternError("`argument` and `equals` go together")
    if reads_ops and not isinstance(text.of, str):
        raise PatternError("a check with `argument` or `layout` needs one pattern as its `of`")
    if check.reads_shapes and check.reads_block:
        raise PatternError("`rank` and `shapes` need a check of their own")
    if check.reads_block and not text.reason:
        raise PatternError("a check with `argument`, `layout` or `computes` needs a `reason`")
    if not (check.reads_shapes or reads_ops) and (text.of or not text.reason):
        raise PatternError("a check without `rank` or `shapes` needs a `reason`, and takes no `of`")


def _listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts
