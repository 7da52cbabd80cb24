"""Tells a misspelt op from one of PyTorch's and from a user's own."""

import warnings
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from npulens.model.profile import Profile

_LEAST_LIKENESS = 0.7
# Names in one namespace share a long start, which says nothing.
_LEAST_LIKENESS_IN_A_NAMESPACE = 0.88
# Every rank of a job is matched with the same rules.
_already_warned: dict[Any, Any] = {}


@cache
def _aten_ops() -> frozenset[str]:
    text = files(__package__).joinpath("built_in/aten_ops.txt").read_text(encoding="utf-8")
    return frozenset(text.split())


def is_aten(name: str) -> bool:
    return name in _aten_ops() or name.removesuffix("_") in _aten_ops()


def is_custom(name: str) -> bool:
    return not is_aten(name) and not name.startswith("npu::")


def warn_of_misspelt(subject: str, names: Collection[str], profile: Profile | None) -> None:
    """Warn of each name that neither PyTorch nor the profile has.

    One rule file serves many models, so a custom op may well be absent. A name with a namespace,
    or any name when there is no profile to ask, is reported only if it is close to a known one.
    """
    if not (suspects := sorted(name for name in names if not is_aten(name))):
        return
    recorded = _recorded_ops(profile) if profile else set()
    for name in suspects:
        if name in recorded or f"{name}_" in recorded:
            continue
        close = _closest(name, recorded)
        if close or (profile and "::" not in name):
            where = " and is not in this profile" if profile else ""
            advice = f"Did you mean {close!r}?" if close else "Check its spelling."
            message = f"{subject} names {name!r}, which is not a PyTorch op{where}. {advice}"
            # The fault is in a rule, so no line of Python is worth quoting.
            warnings.warn_explicit(message, UserWarning, "<rules>", 1, registry=_already_warned)


def _recorded_ops(profile: Profile) -> set[str]:
    on_host = pl.col("track").is_in(profile.tracks.filter(kind="host_ops")["id"].implode())
    names = pl.col("name").filter(on_host).unique()
    return set(profile.slices.select(names.drop_nulls().str.strip_prefix("aten::")).to_series())


def _closest(name: str, recorded: set[str]) -> str | None:
    known = _aten_ops() | recorded
    if "::" in name:
        known = frozenset(each if "::" in each else f"aten::{each}" for each in known)
        return next(iter(get_close_matches(name, known, 1, _LEAST_LIKENESS_IN_A_NAMESPACE)), None)
    # As in `torch.relu` or `ReLU`.
    plain = name.rpartition(".")[2].lower()
    # An op that the profile ran is the likelier meaning.
    close = get_close_matches(plain, recorded, 1, _LEAST_LIKENESS) or get_close_matches(
        plain, known, 1, _LEAST_LIKENESS
    )
    return next(iter(close), None)
