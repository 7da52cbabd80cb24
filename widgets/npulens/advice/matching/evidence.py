"""What a profile shows about one site, and whether a rule's condition holds for it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from npulens.advice.matching.operands import Call
from npulens.advice.matching.scan import Kind
from npulens.advice.matching.wiring import Wiring
from npulens.advice.rules.limits import Condition, Level, Mode, Which
from npulens.advice.rules.patterns import TRAITS, Choice, Node, Op, Repeat, Run, any_accepts
from npulens.chips.generations import Generation


class Evidence(NamedTuple):
    """Unknown is None, or empty."""

    calls: Sequence[Call]
    # The name and trait of each call.
    kinds: tuple[Kind, ...]
    # That of the first op's first input, as the profiler spells it.
    dtype: str | None
    mode: Mode
    cann_version: str | None
    chips: frozenset[Generation]
    wiring: Wiring | None = None
    # The op whose result is used elsewhere. Without `wiring`, shapes only suggest that.
    reused: str | None = None
    # What a condition reads, if other kernels or collectives run between the calls.
    span: tuple[Kind, ...] = ()

    @property
    def has_shapes(self) -> bool:
        return all(call.shapes is not None for call in self.calls)

    @property
    def level(self) -> Level:
        return "data flow" if self.wiring else "shapes" if self.has_shapes else "order"

    def chosen(self, ops: frozenset[Op], which: Which) -> list[Call]:
        places = _places_of(ops, self.kinds)
        places = places if which == "each" else places[:1] if which == "first" else places[-1:]
        return [self.calls[place] for place in places]

    def meets(self, condition: Condition) -> bool:
        return (
            (condition.modes is None or self.mode in condition.modes)
            and (condition.chips is None or bool(self.chips and self.chips <= condition.chips))
            and (condition.levels is None or self.level in condition.levels)
            and _has_the_ops(condition, self.span or self.kinds)
        )


@lru_cache(4096)
def _places_of(ops: frozenset[Op], kinds: tuple[Kind, ...]) -> list[int]:
    return [place for place, kind in enumerate(kinds) if any_accepts(ops, *kind)]


# Sites that differ only in their sizes, as when lengths vary, share the answer.
@lru_cache(4096)
def _has_the_ops(condition: Condition, kinds: tuple[Kind, ...]) -> bool:
    has = condition.has is None or _end_of(condition.has, kinds, 0) is not None
    return has and (condition.lacks is None or _end_of(condition.lacks, kinds, 0) is None)


def _end_of(node: Node, kinds: Sequence[Kind], start: int) -> int | None:
    """The earliest position by which the node's ops have all come, in order, with any gaps."""
    match node:
        case Op():
            for position, (name, trait) in enumerate(kinds[start:], start):
                # Unlike in a search, a trait that was not recorded proves nothing.
                if node.accepts(name, trait) and (trait or node.traits == TRAITS):
                    return position + 1
            return None
        case Run(parts):
            for part in parts:
                if (end := _end_of(part, kinds, start)) is None:
                    return None
                start = end
            return start
        case Choice(options):
            ends = (_end_of(option, kinds, start) for option in options)
            return min((end for end in ends if end is not None), default=None)
        case Repeat(part, is_optional):
            return start if is_optional else _end_of(part, kinds, start)
