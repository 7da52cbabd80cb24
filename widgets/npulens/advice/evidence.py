"""What a profile shows about one site, and whether a rule's condition holds for it."""

from collections.abc import Sequence
from typing import NamedTuple

from npulens.advice.limits import Condition, Mode
from npulens.advice.operands import TRAITS, Call
from npulens.advice.patterns import Choice, Node, Op, Repeat, Run
from npulens.advice.scan import Kind
from npulens.chips.generations import Generation


class Evidence(NamedTuple):
    """Unknown is None, or empty."""

    calls: Sequence[Call]
    # The name and trait of each call.
    kinds: Sequence[Kind]
    # That of the first op's first input, as the profiler spells it.
    dtype: str | None
    mode: Mode
    cann_version: str | None
    chips: frozenset[Generation]

    def meets(self, condition: Condition) -> bool:
        return (
            (condition.modes is None or self.mode in condition.modes)
            and (condition.chips is None or bool(self.chips and self.chips <= condition.chips))
            and (condition.has is None or self._end_of(condition.has, 0) is not None)
            and (condition.lacks is None or self._end_of(condition.lacks, 0) is None)
        )

    def _end_of(self, node: Node, start: int) -> int | None:
        """The earliest position by which the node's ops have all come, in order, with any gaps."""
        match node:
            case Op():
                for position in range(start, len(self.kinds)):
                    name, trait = self.kinds[position]
                    # Unlike in a search, a trait that was not recorded proves nothing.
                    if node.accepts(name, trait) and (trait or node.traits == TRAITS):
                        return position + 1
                return None
            case Run(parts):
                for part in parts:
                    if (end := self._end_of(part, start)) is None:
                        return None
                    start = end
                return start
            case Choice(options):
                ends = (self._end_of(option, start) for option in options)
                return min((end for end in ends if end is not None), default=None)
            case Repeat(part, is_optional):
                return start if is_optional else self._end_of(part, start)
