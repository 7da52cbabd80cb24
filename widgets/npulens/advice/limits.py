"""An API's limits as a rule file states them. `docs/rules.md` explains each key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import msgspec

from npulens.advice.patterns import Node, Op, PatternError, ops_in, parse_ops, parse_sequence
from npulens.advice.shape_patterns import ShapePattern, names_in, parse_shapes
from npulens.chips.generations import Generation

Mode: TypeAlias = Literal["training", "inference", "unknown"]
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

    def allow(self, size: int) -> bool:
        is_within = (self.min is None or size >= self.min) and (
            self.max is None or size <= self.max
        )
        return is_within and size % self.multiple_of == 0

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


class CheckText(_Written, frozen=True):
    when: ConditionText | None = None
    of: Text | None = None
    which: Literal["first", "last", "each"] = "first"
    rank: Bounds | None = None
    shapes: Text | list[Text] = []
    sizes: dict[str, Bounds] = {}
    fit: Literal["does not fit", "unknown"] = "does not fit"
    reason: Text | None = None


class LimitsText(_Written, frozen=True):
    dtypes: Annotated[list[Dtype], msgspec.Meta(min_length=1)] | None = None
    cann: _Release | None = None
    chips: _Chips | None = None
    has_backward: bool | None = None
    only_for: Literal["training", "inference"] | None = None
    checks: list[CheckText] = []


# Compared by identity, which makes it a cheap key for a cache.
@dataclass(frozen=True, eq=False)
class Condition:
    """Holds for a site if all of its parts do."""

    has: Node | None = None
    lacks: Node | None = None
    modes: frozenset[Mode] | None = None
    chips: frozenset[Generation] | None = None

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

    @property
    def reads_shapes(self) -> bool:
        return bool(self.shapes or self.text.rank)


@dataclass(frozen=True)
class Limits:
    text: LimitsText
    checks: tuple[Check, ...]

    @property
    def ops(self) -> frozenset[Op]:
        return frozenset().union(*(check.of | check.when.ops for check in self.checks))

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
    checks = tuple(_compile_check(check, groups) for check in text.checks)
    if base is None:
        return Limits(text, checks)
    given = {key: value for key, value in msgspec.structs.asdict(text).items() if value is not None}
    given["checks"] = base.text.checks + text.checks
    return Limits(msgspec.structs.replace(base.text, **given), base.checks + checks)


def compile_condition(text: ConditionText | None, groups: Mapping[str, str]) -> Condition:
    if text is None:
        return Condition()
    modes = [text.mode] if isinstance(text.mode, str) else text.mode
    return Condition(
        parse_sequence(text.has, groups) if text.has else None,
        parse_sequence(text.lacks, groups) if text.lacks else None,
        frozenset(modes) if modes else None,
        frozenset(text.chips) if text.chips else None,
    )


def _compile_check(text: CheckText, groups: Mapping[str, str]) -> Check:
    written = [text.shapes] if isinstance(text.shapes, str) else text.shapes
    shapes = tuple(map(parse_shapes, written))
    sizes = tuple(
        (tuple(re.split(r"\s*\*\s*", product.strip())), bounds)
        for product, bounds in text.sizes.items()
    )
    named = set().union(*map(names_in, shapes))
    if unnamed := {name for names, _ in sizes for name in names} - named:
        raise PatternError(f"`sizes` limits {min(unnamed)!r}, which is not in `shapes`")
    of = parse_ops(text.of or "", groups)
    check = Check(text, compile_condition(text.when, groups), of, shapes, sizes)
    if not check.reads_shapes and (text.of or not text.reason):
        raise PatternError("a check without `rank` or `shapes` needs a `reason`, and takes no `of`")
    return check
