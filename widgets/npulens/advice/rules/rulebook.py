"""Reads rules: the built-in ones, and users' from a file or from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec

from npulens.advice.rules.limits import (
    Check,
    CheckText,
    Condition,
    ConditionText,
    Limits,
    LimitsText,
    Text,
    compile_check,
    compile_condition,
    compile_limits,
    for_kernels,
)
from npulens.advice.rules.op_names import is_custom, warn_of_misspelt
from npulens.advice.rules.patterns import (
    Op,
    Pattern,
    PatternError,
    ops_in,
    parse_ops,
    parse_pattern,
    required_ops,
)
from npulens.errors import InputError
from npulens.model.profile import Profile

RuleSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Rules: TypeAlias = RuleSource | Sequence[RuleSource] | None

Subject: TypeAlias = Literal["ops", "kernels"]

BUILT_IN = "built-in"
_DICT = "dict"
_INSIGHT = "insight"
_VERSION = 1
_MOST_BYTES = 1_000_000
# In order of precedence.
_OP_FILES = ("attention", "rotary", "norms", "gates", "others", "experts", "serving")
_Content = TypeVar("_Content")


class CaseText(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Other advice for some of a rule's sites. A key that is left out keeps the rule's value."""

    when: ConditionText
    api: Text | None = None
    note: str | None = None
    code: str | None = None
    numerics: str | None = None
    limits: LimitsText | None = None


_OTHERWISE = CaseText(ConditionText())


class RuleText(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rule as it is written. `docs/rules.md` explains each key."""

    name: Text
    api: Text
    pattern: Text | Annotated[list[Text], msgspec.Meta(min_length=1)]
    through: str = ""
    keeps: str = ""
    returns: str = ""
    modules: Literal["one", "nested", "any"] = "nested"
    shapes: Literal["equal", "connected", "any"] = "connected"
    data_flow: Literal["closed", "any"] = "closed"
    in_backward: bool = False
    note: str | None = None
    code: str | None = None
    numerics: str | None = None
    hidden: Text | None = None
    limits: LimitsText | None = None
    case: list[CaseText] = []
    checks: list[CheckText] = []
    fuse: bool = False
    on: Subject = "ops"
    backward: Text | list[Text] = []
    unless: list[CheckText] = []
    change: Literal["fuse", "remove", "once", "overlap", "tune"] = "fuse"


# The keys that mean something for only one subject.
_ONLY_FOR: dict[Subject, set[str]] = {
    "ops": {"modules", "in_backward", "data_flow", "fuse"},
    "kernels": {"backward", "unless", "change"},
}


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    rule: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    version: int = _VERSION
    groups: dict[str, str] = {}


@dataclass(frozen=True)
class Case:
    """What to say about the sites for which `when` holds."""

    when: Condition
    api: str
    note: str | None
    code: str | None
    numerics: str | None
    limits: Limits | None


@dataclass(frozen=True)
class Rule:
    text: RuleText
    patterns: tuple[Pattern, ...]
    through: frozenset[Op]
    keeps: frozenset[Op]
    # The first that holds applies. The last is the rule's own advice, which always holds.
    cases: tuple[Case, ...]
    # The user's file, "dict" or "built-in".
    origin: str
    returns: frozenset[Op] = frozenset()
    backward: tuple[Pattern, ...] = ()
    unless: tuple[Check, ...] = ()

    @cached_property
    def required(self) -> frozenset[Op]:
        return frozenset().union(*(required_ops(pattern.site) for pattern in self.patterns))

    @cached_property
    def ops(self) -> frozenset[Op]:
        """All that it may read: in a site, between its ops or beside it."""
        parts = ((p.site, p.after, p.not_after, p.not_before) for p in self.patterns)
        return self.through.union(*map(ops_in, chain(*parts)))

    @cached_property
    def op_names(self) -> frozenset[str]:
        """Every op that it names anywhere."""
        in_limits = (case.limits.ops for case in self.cases if case.limits)
        named = self.ops.union(
            self.keeps, self.returns, *in_limits, *(case.when.ops for case in self.cases)
        )
        return frozenset(op.name for op in named)

    @cached_property
    def custom_ops(self) -> frozenset[str]:
        """The ops in its patterns that are neither PyTorch's nor torch_npu's."""
        names = () if self.origin == BUILT_IN else (op.name for op in self.ops)
        return frozenset(filter(is_custom, names))

    @cached_property
    def reads_mode(self) -> bool:
        return any(c.when.modes or (c.limits and c.limits.reads_mode) for c in self.cases)


def rulebook(extra: Rules, on: Subject = "ops") -> list[Rule]:
    """The user's rules, then the built-in ones whose names those have not taken."""
    if extra is None:
        return list(_built_in_rules(on))
    own: dict[str, Rule] = {}
    for rule in (rule for source in _sources(extra) for rule in _users_rules(source)):
        if own.setdefault(rule.text.name, rule) is not rule:
            raise InputError(f"Two rules are named {rule.text.name!r}. Rename one of them.")
    built_in = (rule for rule in _built_in_rules(on) if rule.text.name not in own)
    return [*(rule for rule in own.values() if rule.text.on == on), *built_in]


def kernel_rules(extra: Rules) -> list[Rule]:
    """Insight has rules for ops only, so it leaves the built-in ones for kernels."""
    return rulebook(None if is_insight(extra) else extra, "kernels")


def check_spelling(rules: Sequence[Rule], profile: Profile | None) -> None:
    for rule in rules:
        warn_of_misspelt(f"Rule {rule.text.name!r}", own_op_names(rule), profile)


def own_op_names(rule: Rule) -> frozenset[str]:
    """The ops that a user's rule names and no built-in one does."""
    is_own = rule.origin != BUILT_IN and rule.text.on == "ops"
    return rule.op_names - _built_in_ops() if is_own else frozenset()


def is_insight(rules: Rules) -> bool:
    return _sources(rules) == [_INSIGHT]


def portable(rules: Rules) -> Rules:
    """Rules for later, or for another process: checked now, and with absolute paths."""
    if rules is None or is_insight(rules):
        return rules
    check_spelling(rulebook(rules), None)
    return [
        source if isinstance(source, Mapping) else Path(source).expanduser().resolve()
        for source in _sources(rules)
    ]


def _sources(rules: Rules) -> list[Any]:
    return list(rules) if isinstance(rules, list | tuple) else [rules]


@cache
def _built_in_file(on: Subject = "ops") -> _RuleFile:
    if on == "kernels":
        return _packaged("kernels", _RuleFile)
    rules = [rule for name in _OP_FILES for rule in _packaged(f"ops/{name}", _RuleFile).rule]
    return _RuleFile(rules, groups=_packaged("ops/groups", dict[str, str]))


def _packaged(name: str, kind: type[_Content]) -> _Content:
    text = files(__package__).joinpath(f"built_in/{name}.toml").read_bytes()
    return msgspec.toml.decode(text, type=kind)


@cache
def _built_in_rules(on: Subject = "ops") -> tuple[Rule, ...]:
    return tuple(_compile(_built_in_file(on), BUILT_IN))


@cache
def _built_in_ops() -> frozenset[str]:
    """A user's rule comes by these through the built-in groups and limits."""
    return frozenset().union(*(rule.op_names for rule in _built_in_rules()))


@cache
def api_limits() -> dict[str, Limits | None]:
    apis = _packaged("apis", dict[str, LimitsText])
    return {api: compile_limits(limits, _built_in_file().groups) for api, limits in apis.items()}


def _users_rules(source: object) -> list[Rule]:
    if source == _INSIGHT:
        raise InputError('"insight" replaces all other rules, so give it alone.')
    if isinstance(source, Mapping):
        return _compile(_RuleFile([dict(source)]), _DICT)
    if isinstance(source, str | os.PathLike):
        return _compile(_read(Path(source).expanduser()), str(source))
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
    groups = _built_in_file().groups | _built_in_file("kernels").groups | file.groups
    rules = []
    for number, entry in enumerate(file.rule, 1):
        label = f"{'' if origin == _DICT else origin + ': '}Rule {(entry.get('name') or number)!r}"
        try:
            text = msgspec.convert(entry, RuleText)
            patterns, backward = _patterns(text.pattern, groups), _patterns(text.backward, groups)
            through, keeps = parse_ops(text.through, groups), parse_ops(text.keeps, groups)
            returns = parse_ops(text.returns, groups)
        except msgspec.ValidationError as error:
            raise InputError(f"{label} is not valid: {error}.") from None
        except PatternError as error:
            raise InputError(f"{label} has a bad pattern: {error}.") from None
        for subject, keys in _ONLY_FOR.items():
            if subject != text.on and (stray := keys & entry.keys()):
                raise InputError(f'{label} has `{min(stray)}`, which needs on = "{subject}".')
        try:
            unless = tuple(compile_check(check, groups) for check in text.unless)
            cases = tuple(_case(text, case, groups) for case in (*text.case, _OTHERWISE))
        except PatternError as error:
            raise InputError(f"{label} has a bad limit or case: {error}.") from None
        rules.append(Rule(text, patterns, through, keeps, cases, origin, returns, backward, unless))
    return rules


def _patterns(written: str | list[str], groups: Mapping[str, str]) -> tuple[Pattern, ...]:
    texts = [written] if isinstance(written, str) else written
    return tuple(parse_pattern(text, groups) for text in texts)


def _case(rule: RuleText, case: CaseText, groups: Mapping[str, str]) -> Case:
    api = case.api or rule.api
    # The rule's own limits are those of its own API.
    of_api = api_limits().get(api) if rule.on == "ops" else for_kernels(api_limits().get(api))
    limits = compile_limits(rule.limits if api == rule.api else None, groups, of_api)
    if rule.checks:
        limits = compile_limits(LimitsText(checks=rule.checks), groups, limits)
    return Case(
        compile_condition(case.when, groups),
        api,
        case.note or rule.note,
        case.code or rule.code,
        case.numerics or rule.numerics,
        compile_limits(case.limits, groups, limits),
    )
