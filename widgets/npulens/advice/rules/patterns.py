"""The pattern language of rules: its syntax tree, and the parser that `docs/rules.md` describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

# What a pattern can say of an op's operands, as in `mul[scalar]`.
TRAITS = frozenset({"scalar", "same", "vector", "broadcast", "offset"})
_TOKEN = re.compile(
    r"(?:not_after|not_before|after)\s*\(|@\w[\w:.]*|\w[\w:.]*(?:\s*\[[^\]]*\])?|\S"
)
_OP = re.compile(r"(\w[\w:.]*)(?:\[(!?)([^\]]*)\])?")
_VARIANT = re.compile(r"_$|(?<=[a-z])(?:V\d+D?|D)$")
_CLOSERS = (")", "|", "not_before(", "")
_OFFSET = frozenset({"offset"})
_MOST_TOKENS = 1000
_MOST_NESTING = 30


class PatternError(ValueError):
    """What is wrong with a pattern's text."""


@dataclass(frozen=True)
class Op:
    name: str
    traits: frozenset[str] = TRAITS

    def accepts(self, name: str, trait: str | None) -> bool:
        """A name also stands for its variants. Unrecorded shapes may be all but an offset."""
        return self.name in (name, plain_name(name)) and (
            trait in self.traits if trait else self.traits != _OFFSET
        )


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Without the mark of an in-place op (`mul_`) or of a kernel's version (`MatMulV3`)."""
    return _VARIANT.sub("", name)


@dataclass(frozen=True)
class Run:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    part: "Node"
    is_optional: bool
    is_unbounded: bool


Node: TypeAlias = Op | Run | Choice | Repeat


@dataclass(frozen=True)
class Pattern:
    """The ops of a site, and what must or must not stand beside them."""

    site: Node
    after: Node | None = None
    not_after: Node | None = None
    not_before: Node | None = None


def parse_pattern(text: str, groups: Mapping[str, str]) -> Pattern:
    parser = _Parser(text, groups)
    after = parser.context("after(")
    not_after = None if after else parser.context("not_after(")
    pattern = Pattern(parser.nonempty_choice(), after, not_after, parser.context("not_before("))
    parser.expect("")
    return pattern


def parse_sequence(text: str, groups: Mapping[str, str]) -> Node:
    """A pattern without `after`, `not_after` or `not_before`."""
    parser = _Parser(text, groups)
    node = parser.nonempty_choice()
    parser.expect("")
    return node


def parse_ops(text: str, groups: Mapping[str, str]) -> frozenset[Op]:
    """The ops of a list such as `@cast | dropout`."""
    parser = _Parser(text, groups)
    ops = ops_in(parser.choice()) if text.strip() else frozenset()
    parser.expect("")
    return ops


def ops_in(node: Node | None) -> frozenset[Op]:
    match node:
        case Op():
            return frozenset([node])
        case Run(children) | Choice(children):
            return frozenset().union(*map(ops_in, children))
        case Repeat(part):
            return ops_in(part)
    return frozenset()


def required_ops(node: Node) -> frozenset[Op]:
    """Those that no `?` or `*` makes optional."""
    match node:
        case Run(children) | Choice(children):
            return frozenset().union(*map(required_ops, children))
        case Repeat(part, is_optional):
            return frozenset() if is_optional else required_ops(part)
    return ops_in(node)


def last_ops(node: Node) -> frozenset[Op]:
    """Those that a match may end with."""
    match node:
        case Run([*before, last]) if before and may_be_empty(last):
            return last_ops(Run(tuple(before))) | last_ops(last)
        case Run([*_, last]) | Repeat(last):
            return last_ops(last)
        case Choice(options):
            return frozenset().union(*map(last_ops, options))
    return ops_in(node)


@lru_cache(16384)
def any_accepts(ops: frozenset[Op], name: str, trait: str | None) -> bool:
    return any(op.accepts(name, trait) for op in ops)


def may_be_empty(node: Node) -> bool:
    match node:
        case Run(parts):
            return all(map(may_be_empty, parts))
        case Choice(options):
            return any(map(may_be_empty, options))
        case Repeat(_, is_optional):
            return is_optional
    return False


def _tokens(text: str, groups: Mapping[str, str], inside: tuple[str, ...] = ()) -> list[str]:
    """The tokens of a text, with each `@group` replaced by its own in parentheses."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if not token.startswith("@"):
            tokens.append("".join(token.split()))
        elif token in inside:
            raise PatternError(f"{token} is defined in terms of itself")
        elif len(inside) > _MOST_NESTING:
            raise PatternError(f"groups nest more than {_MOST_NESTING} deep")
        elif token[1:] in groups:
            tokens += ["(", *_tokens(groups[token[1:]], groups, (*inside, token)), ")"]
        else:
            raise PatternError(f"there is no group {token}; known are {', '.join(sorted(groups))}")
        if len(tokens) > _MOST_TOKENS:
            raise PatternError(f"it is longer than {_MOST_TOKENS} words with its groups spelt out")
    return tokens


class _Parser:
    def __init__(self, text: str, groups: Mapping[str, str]) -> None:
        # The next token is the last, and an empty one marks the end.
        self._pending = ["", *reversed(_tokens(text, groups))]
        self._depth = 0

    def expect(self, token: str) -> None:
        if not self._takes(token):
            raise self._unexpected(repr(token) if token else "the end")

    def context(self, opening: str) -> Node | None:
        if not self._takes(opening):
            return None
        node = self.nonempty_choice()
        self.expect(")")
        return node

    def nonempty_choice(self) -> Node:
        node = self.choice()
        if may_be_empty(node):
            raise PatternError("every op in it is optional, so it would match anywhere")
        return node

    def choice(self) -> Node:
        options = [self._run()]
        while self._takes("|"):
            options.append(self._run())
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def _run(self) -> Node:
        parts = [self._repeat()]
        while self._pending[-1] not in _CLOSERS:
            parts.append(self._repeat())
        return parts[0] if len(parts) == 1 else Run(tuple(parts))

    def _repeat(self) -> Node:
        part = self._term()
        if self._pending[-1] not in ("?", "*", "+"):
            return part
        sign = self._pending.pop()
        if may_be_empty(part):
            raise PatternError(f"{sign!r} follows a group in which every op is already optional")
        return Repeat(part, is_optional=sign != "+", is_unbounded=sign != "?")

    def _term(self) -> Node:
        if self._takes("("):
            self._depth += 1
            if self._depth > _MOST_NESTING:
                raise PatternError(f"groups nest more than {_MOST_NESTING} deep")
            node = self.choice()
            self.expect(")")
            self._depth -= 1
            return node
        if not (op := _OP.fullmatch(self._pending[-1])):
            raise self._unexpected("an op's name")
        self._pending.pop()
        name, is_negated, listed = op.groups()
        traits = TRAITS if listed is None else frozenset(listed.split(","))
        if unknown := traits - TRAITS:
            raise PatternError(f"{min(unknown)!r} is not one of {', '.join(sorted(TRAITS))}")
        traits |= _OFFSET if "scalar" in traits else frozenset()
        return Op(name.removeprefix("aten::"), TRAITS - traits if is_negated else traits)

    def _takes(self, token: str) -> bool:
        if is_next := self._pending[-1] == token:
            self._pending.pop()
        return is_next

    def _unexpected(self, wanted: str) -> PatternError:
        found = self._pending[-1]
        return PatternError(f"expected {wanted}, found {repr(found) if found else 'the end'}")
