"""The rules as a frame."""

import msgspec
import polars as pl

from npulens.advice.rules.insight import insight_rules
from npulens.advice.rules.op_names import is_custom
from npulens.advice.rules.rulebook import (
    Rule,
    Rules,
    check_spelling,
    is_insight,
    own_op_names,
    rulebook,
)

_SCHEMA = pl.Schema(
    dict.fromkeys(("rule", "api", "origin", "on"), pl.String())
    | dict.fromkeys(("patterns", "other_apis", "unknown_ops"), pl.List(pl.String))
    | dict.fromkeys(("limits", "note", "code", "numerics", "hidden"), pl.String())
)


def rules(rules: Rules = None) -> pl.DataFrame:
    """One row per rule in use with these `rules`: those on ops, then those on kernels.

    `origin` is `built-in`, `dict` or a file's path. `limits` is JSON, in the keys of a rule file.
    `unknown_ops` are names that PyTorch does not have: custom ops, or misspellings.
    `docs/rules.md` describes the columns.
    """
    if is_insight(rules):
        rows: list[dict[str, object]] = [
            {"rule": rule.sequence, "api": rule.api, "origin": "insight", "note": rule.note}
            | {"patterns": [rule.sequence], "other_apis": [], "unknown_ops": [], "on": "ops"}
            for rule in insight_rules()
        ]
    else:
        book = rulebook(rules)
        check_spelling(book, None)
        rows = [_row(rule) for rule in (*book, *rulebook(rules, "kernels"))]
    return pl.DataFrame(rows, _SCHEMA)


def _row(rule: Rule) -> dict[str, object]:
    text, limits = rule.text, rule.cases[-1].limits
    patterns = [text.pattern] if isinstance(text.pattern, str) else text.pattern
    return {key: getattr(text, key) for key in ("api", "note", "code", "numerics", "hidden")} | {
        "rule": text.name,
        "origin": rule.origin,
        "on": text.on,
        "patterns": [" ".join(pattern.split()) for pattern in patterns],
        "other_apis": sorted({case.api for case in rule.cases} - {text.api}),
        "unknown_ops": sorted(filter(is_custom, own_op_names(rule))),
        "limits": msgspec.json.encode(limits.text).decode() if limits else None,
    }
