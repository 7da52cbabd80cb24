"""Reads rules: the built-in ones, and users' from a file or from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from npulens.advice.patterns import Op, Pattern, PatternError, ops_in, parse_ops, parse_pattern
from npulens.errors import InputError

RuleSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Rules: TypeAlias = RuleSource | Sequence[RuleSource] | None

_INSIGHT = "insight"
_VERSION = 1
_MOST_BYTES = 1_000_000
_Text: TypeAlias = Annotated[str, msgspec.Meta(min_length=1)]


class RuleText(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rule as it is written. `docs/rules.md` explains each key."""

    name: _Text
    api: _Text
    pattern: _Text | Annotated[list[_Text], msgspec.Meta(min_length=1)]
    through: str = ""
    keeps: str = ""
    modules: Literal["one", "nested", "any"] = "nested"
    shapes: Literal["equal", "connected", "any"] = "connected"
    in_backward: bool = False
    note: str | None = None
    code: str | None = None
    numerics: str | None = None
    hidden: _Text | None = None


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    rule: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    version: int = _VERSION
    groups: dict[str, str] = {}


@dataclass(frozen=True)
class Rule:
    text: RuleText
    patterns: tuple[Pattern, ...]
    through: frozenset[Op]
    keeps: frozenset[Op]

    @cached_property
    def ops(self) -> frozenset[Op]:
        """All that it may read: in a site, between its ops or beside it."""
        parts = ((p.site, p.after, p.not_after, p.not_before) for p in self.patterns)
        return self.through.union(*map(ops_in, chain(*parts)))


def rulebook(extra: Rules) -> list[Rule]:
    """The user's rules, then the built-in ones whose names those have not taken."""
    if extra is None:
        return list(_built_in_rules())
    own: dict[str, Rule] = {}
    for rule in (rule for source in _sources(extra) for rule in _users_rules(source)):
        if own.setdefault(rule.text.name, rule) is not rule:
            raise InputError(f"Two rules are named {rule.text.name!r}. Rename one of them.")
    return [*own.values(), *(rule for rule in _built_in_rules() if rule.text.name not in own)]


def is_insight(rules: Rules) -> bool:
    return _sources(rules) == [_INSIGHT]


def portable(rules: Rules) -> Rules:
    """Rules for later, or for another process: checked now, and with absolute paths."""
    if rules is None or is_insight(rules):
        return rules
    rulebook(rules)
    return [
        source if isinstance(source, Mapping) else Path(source).expanduser().resolve()
        for source in _sources(rules)
    ]


def _sources(rules: Rules) -> list[Any]:
    return list(rules) if isinstance(rules, list | tuple) else [rules]


@cache
def _built_in_file() -> _RuleFile:
    text = files("npulens.advice").joinpath("rules/sites.toml").read_bytes()
    return msgspec.toml.decode(text, type=_RuleFile)


@cache
def _built_in_rules() -> tuple[Rule, ...]:
    return tuple(_compile(_built_in_file(), "Built-in rules: "))


def _users_rules(source: object) -> list[Rule]:
    if source == _INSIGHT:
        raise InputError('"insight" replaces all other rules, so give it alone.')
    if isinstance(source, Mapping):
        return _compile(_RuleFile([dict(source)]), "")
    if isinstance(source, str | os.PathLike):
        return _compile(_read(Path(source).expanduser()), f"{source}: ")
    raise InputError(f"A rule is a dict or the path of a TOML file, not {source!r}.")


def _read(path: Path) -> _RuleFile:
    if not path.is_file():
        raise InputError(f'There is no rule file {path}. Pass a TOML file, a dict or "insight".')
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is too large for a rule file: the limit is 1 MB.")
    try:
        document = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if (version := document.get("version", _VERSION)) != _VERSION:
            raise InputError(f"{path} has version {version!r}; this npulens reads {_VERSION}.")
        return msgspec.convert(document, _RuleFile)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} cannot be read as a rule file: {error}") from None


def _compile(file: _RuleFile, origin: str) -> list[Rule]:
    groups = _built_in_file().groups | file.groups
    rules = []
    for number, entry in enumerate(file.rule, 1):
        label = f"{origin}Rule {(entry.get('name') or number)!r}"
        try:
            text = msgspec.convert(entry, RuleText)
            written = [text.pattern] if isinstance(text.pattern, str) else text.pattern
            patterns = tuple(parse_pattern(pattern, groups) for pattern in written)
            through, keeps = parse_ops(text.through, groups), parse_ops(text.keeps, groups)
        except msgspec.ValidationError as error:
            raise InputError(f"{label} is not valid: {error}.") from None
        except PatternError as error:
            raise InputError(f"{label} has a bad pattern: {error}.") from None
        rules.append(Rule(text, patterns, through, keeps))
    return rules
