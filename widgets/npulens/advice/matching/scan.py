"""Finds a pattern in a long sequence of ops, in time linear in its length.

Each kind of op is one character, so a pattern is a regular expression. Polars runs it on an
automaton that never backtracks.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from npulens.advice.rules.patterns import (
    Choice,
    Node,
    Op,
    Pattern,
    Repeat,
    Run,
    may_be_empty,
    ops_in,
    plain_name,
)
from npulens.model.tables import Ints, as_ints

# An op's name, and the trait of its operands if their shapes were recorded.
Kind = tuple[str, str | None]

# The lowest code points take one byte each, which halves the time of a scan.
_MARK, _WALL, _FIRST_LETTER = "\0", "\1", 2


def _family(name: str) -> str:
    return plain_name(name.rstrip("_"))


class OpText:
    """Ops as text. No match crosses a border, which stands before the op at each of `borders`."""

    def __init__(self, kinds: Sequence[Kind], kind_of_op: Ints, borders: Ints) -> None:
        self._letters: dict[str, list[tuple[str, Kind]]] = {}
        for number, kind in enumerate(kinds):
            letter = rf"\x{{{_FIRST_LETTER + number:x}}}"
            self._letters.setdefault(_family(kind[0]), []).append((letter, kind))
        self._letters_of_op: dict[Op, set[str]] = {}
        self._kind_of_op = kind_of_op
        self._borders = borders

    def find(self, pattern: Pattern, through: Iterable[Op]) -> tuple[Ints, Ints]:
        """The first op, and the one past the last, of each leftmost match that shares no op."""
        if not self.may_hold(pattern.site):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        gap = f"{self._any_of(through)}*?"
        site = self._leading(pattern.site, gap)
        if not (pattern.after or pattern.not_after or pattern.not_before):
            first, stop = self._places(site, "${0}")
            return first, stop
        # The automaton cannot look around, so it captures the context and vetoes are applied here.
        before = pattern.after or pattern.not_after
        prefix = f"(?:{self._leading(before, gap)}{gap})" if before else "(?:)"
        suffix = self._following(pattern.not_before, gap) if pattern.not_before else ""
        regex = f"({prefix}{'' if pattern.after else '?'})({site})((?:{suffix})?)"
        opening, first, stop, closing = self._places(regex, "${1}", "${2}", "${3}")
        is_allowed = (closing == stop) & ((opening == first) | (pattern.after is not None))
        return first[is_allowed], stop[is_allowed]

    @cached_property
    def _text(self) -> pl.Series:
        codes = np.insert(self._kind_of_op + _FIRST_LETTER, self._borders, ord(_WALL))
        return pl.Series([codes.astype("<u4").tobytes().decode("utf-32-le")])

    def _places(self, regex: str, *groups: str) -> Ints:
        """The op at which each group starts in each match, and the one past the last group."""
        template = _MARK.join(["", *groups, ""])
        pieces = self._text.str.replace_all(regex, template).str.split(_MARK)[0]
        in_text = np.cumsum(as_ints(pieces.str.len_chars()))[:-1]
        walls = self._borders + np.arange(len(self._borders))
        return (in_text - walls.searchsorted(in_text)).reshape(-1, len(groups) + 1).T

    def _taken_by(self, ops: Iterable[Op]) -> set[str]:
        return set().union(*map(self._letters_of, ops))

    def _letters_of(self, op: Op) -> set[str]:
        if (letters := self._letters_of_op.get(op)) is None:
            named = self._letters.get(_family(op.name), ())
            letters = {letter for letter, kind in named if op.accepts(*kind)}
            self._letters_of_op[op] = letters
        return letters

    def _any_of(self, ops: Iterable[Op]) -> str:
        # A class may not be empty, and the text never holds a mark.
        return f"[{''.join(sorted(self._taken_by(ops))) or _MARK}]"

    def _is_one_class(self, options: Sequence[Node], gap: str) -> bool:
        """Single ops can share a class, unless the gap may skip one to reach a preferred one."""
        ops = [option for option in options if isinstance(option, Op)]
        return len(ops) == len(options) and not any(letter in gap for letter in self._taken_by(ops))

    def may_hold(self, node: Node) -> bool:
        """Most models lack some op that a given pattern needs, which saves reading the text."""
        match node:
            case Op(name):
                return _family(name) in self._letters
            case Run(parts):
                return all(map(self.may_hold, parts))
            case Choice(options):
                return any(map(self.may_hold, options))
            case Repeat(part, is_optional):
                return is_optional or self.may_hold(part)

    def _following(self, node: Node, gap: str) -> str:
        """A node that comes after some op, so that a gap may stand before each of its own."""
        match node:
            case Op():
                return gap + self._any_of([node])
            case Run(parts):
                return "".join(self._following(part, gap) for part in parts)
            case Choice(options) if self._is_one_class(options, gap):
                return gap + self._any_of(ops_in(node))
            case Choice(options):
                # The mark never matches. Without it the regex compiler factors the gap out of the
                # options, and then prefers the nearest op to the first option.
                branches = [*(self._following(option, gap) for option in options), _MARK]
                return f"(?:{'|'.join(branches)})"
            case Repeat(part, is_optional, is_unbounded):
                sign = "?" if not is_unbounded else "*" if is_optional else "+"
                return f"(?:{self._following(part, gap)}){sign}"

    def _leading(self, node: Node, gap: str) -> str:
        """A node that takes at least one op and has no gap before the first."""
        match node:
            case Op():
                return self._any_of([node])
            case Run(parts):
                solid = next((i for i, part in enumerate(parts) if not may_be_empty(part)), None)
                starts = (
                    self._leading(part, gap) + self._following(Run(parts[index + 1 :]), gap)
                    for index, part in enumerate(parts if solid is None else parts[: solid + 1])
                )
                return f"(?:{'|'.join(starts)})"
            case Choice(options):
                return f"(?:{'|'.join(self._leading(option, gap) for option in options)})"
            case Repeat(part, _, is_unbounded):
                more = f"(?:{self._following(part, gap)})*" if is_unbounded else ""
                return self._leading(part, gap) + more
