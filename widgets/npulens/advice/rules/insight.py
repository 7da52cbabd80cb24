"""MindStudio Insight's affinity rules, applied literally."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np
import polars as pl

from npulens.model.tables import as_ints


class _RuleGroup(msgspec.Struct):
    api: str
    sequences: list[str]
    note: str | None = None


@dataclass(frozen=True)
class InsightRule:
    api: str
    sequence: str
    note: str | None

    @property
    def steps(self) -> list[list[str]]:
        """The full op names allowed at each position."""
        return [
            [name[2:] if name.startswith("::") else f"aten::{name}" for name in step.split("|")]
            for step in self.sequence.split()
        ]


@cache
def insight_rules() -> tuple[InsightRule, ...]:
    text = files(__package__).joinpath("built_in/insight.toml").read_bytes()
    groups = msgspec.toml.decode(text, type=dict[str, list[_RuleGroup]])["rule"]
    return tuple(
        InsightRule(group.api, sequence, group.note)
        for group in groups
        for sequence in group.sequences
    )


def insight_hits(ops: pl.DataFrame) -> pl.DataFrame:
    """Try every rule at every op. `first` and `stop` are row numbers in `ops`."""
    rules = insight_rules()
    names = sorted({name for rule in rules for step in rule.steps for name in step})
    symbol_of = {name: symbol for symbol, name in enumerate(names)}
    symbols = as_ints(ops["name"].replace_strict(symbol_of, default=None, return_dtype=pl.Int64))
    track = as_ints(ops["track"])
    places = [np.flatnonzero(symbols == symbol) for symbol in range(len(names))]

    def hits(rule: InsightRule) -> pl.DataFrame:
        opening, *rest = ([symbol_of[name] for name in step] for step in rule.steps)
        first = np.concatenate([places[symbol] for symbol in opening])
        first = first[first + len(rest) < len(symbols)]
        first = first[track[first] == track[first + len(rest)]]
        for offset, allowed in enumerate(rest, 1):
            first = first[np.isin(symbols[first + offset], allowed)]
        return pl.DataFrame({"first": first, "stop": first + len(rest) + 1}).with_columns(
            api=pl.lit(rule.api), rule=pl.lit(rule.sequence), note=pl.lit(rule.note, pl.String)
        )

    return pl.concat(map(hits, rules))
