"""The sites of the rules over kernels, as findings. They also serve graph mode and msprof."""

from collections.abc import Sequence
from itertools import groupby

import polars as pl

from npulens.advice.autograd import modes
from npulens.advice.findings import no_occurrences, occurrences
from npulens.advice.matching.block_checks import DOES_NOT_FIT, FITS
from npulens.advice.matching.fit import judge
from npulens.advice.matching.kernels.changes import CHANGES
from npulens.advice.matching.kernels.sequence import KernelSequence
from npulens.advice.matching.kernels.sites import Form, find_sites, members_of
from npulens.advice.rules.limits import Mode
from npulens.advice.rules.rulebook import BUILT_IN, Rule
from npulens.advice.wording import sentences
from npulens.advice.workload import work_of_steps, workload_of
from npulens.chips.generations import possible_generations
from npulens.chips.identify import identify
from npulens.model.lookup import source_lines
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

KERNEL_SEQUENCE = "kernel_sequence"
_MOST_NAMED = 10
_OPS_SAMPLED = 200
_TEXTS = ("title", "advice", "code", "fit", "change")


def kernel_sequences(profile: Profile, rules: Sequence[Rule], matched: pl.Series) -> pl.DataFrame:
    """`matched` are the kernels that matches of ops have launched, which count there."""
    rules = [rule for rule in rules if profile.capture.is_ascend or rule.origin != BUILT_IN]
    if not rules or profile.kernels.is_empty():
        return no_occurrences()
    sequence = KernelSequence(profile)
    forms, sites = find_sites(sequence, rules)
    if sites.is_empty():
        return no_occurrences()
    members = members_of(sequence, forms, sites).join(
        work_of_steps(profile), on="slice", how="semi"
    )
    members = _unmatched(members, matched)
    texts = _texts(profile, forms, set(members["form"].unique()))
    members = members.join(texts.select("form", "change"), on="form")
    found = [
        _gathered(profile, CHANGES[change].edit(profile, some)).with_columns(
            assumption=pl.lit(CHANGES[change].assumption), area=pl.lit(CHANGES[change].area)
        )
        for (change,), some in members.partition_by("change", as_dict=True).items()
    ]
    if not found:
        return no_occurrences()
    edits = pl.col("shortened", "shortened_to_ns", "scaled")
    rows = (
        pl.concat(found)
        .join(texts, on="form")
        .with_columns(
            pl.when(pl.col("fit").ne_missing(DOES_NOT_FIT)).then(edits),
            # One row for the whole model, though each layer may have several such lines.
            source=pl.col("source")
            .sort_by("time_ns", "start_ns")
            .drop_nulls()
            .last()
            .over("title"),
        )
    )
    return occurrences(rows, advisor=KERNEL_SEQUENCE, time_kind="device", factor=0.0)


def _unmatched(members: pl.DataFrame, matched: pl.Series) -> pl.DataFrame:
    """A site yields to matches that hold half of it. A lesser one only takes its own kernels."""
    is_free, dur = ~pl.col("slice").is_in(matched.implode()), pl.col("dur_ns")
    is_mostly_free = (2 * dur.filter(is_free).sum() > dur.sum()) & (is_free.sum() > 1)
    return members.filter(is_free, (is_free.all() | is_mostly_free).over("site"))


def _gathered(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    """One row for each site. An op is no longer called if all its kernels go into another's."""
    launchers = profile.kernels.select("slice", "launcher", launched=pl.len().over("launcher"))
    start, dur, new, launcher = map(pl.col, ("start_ns", "dur_ns", "new_ns", "launcher"))
    members = members.join(launchers, on="slice", how="left").sort("site", "start_ns")
    is_whole = pl.len().over("site", "launcher") == pl.col("launched")
    is_kept = launcher == launcher.sort_by(dur).last()
    sites = (
        members.with_columns(
            new.cast(pl.Int64),
            is_dropped=is_whole & (~is_kept | new.eq_missing(0).all()).over("site"),
        )
        .group_by("site")
        .agg(
            pl.first("form", "track", "start_ns"),
            dur_ns=(start + dur).max() - start.min(),
            time_ns=dur.sum(),
            slices="slice",
            shortened=pl.col("slice").filter(new.is_not_null()),
            shortened_to_ns=new.drop_nulls(),
            scaled=launcher.filter("is_dropped").drop_nulls().unique(),
            launcher=launcher.drop_nulls().last(),
        )
    )
    return sites.with_columns(source=source_lines(profile, as_ints(sites["launcher"])))


def _texts(profile: Profile, forms: Sequence[Form], found: set[int]) -> pl.DataFrame:
    """What to say of each form found. A gradient counts with a forward site of its size."""
    setting = {
        "mode": _mode(profile),
        "cann_version": profile.capture.cann_version,
        "chips": possible_generations(identify(profile)),
    }
    rows: list[tuple[object, ...]] = []
    forward: dict[tuple[str, int | None], tuple[str | None, ...]] = {}
    for number in sorted(found, key=lambda number: (forms[number].is_backward, number)):
        form = forms[number]
        key = form.rule.text.name, form.kernels[0].size
        if form.is_backward:
            rows += [(number, *forward[key])] if key in forward else []
        elif form.rule.text.hidden is None:
            site = form.evidence()._replace(**setting)  # type: ignore[arg-type]
            case = next(case for case in form.rule.cases if site.meets(case.when))
            fit, reason = judge(case.limits, site) if case.limits else (None, None)
            advice = sentences(
                _seen(form), case.note, case.numerics, None if fit == FITS else reason
            )
            forward[key] = case.api, advice, case.code, fit, form.rule.text.change
            rows.append((number, *forward[key]))
    return pl.DataFrame(rows, {"form": pl.Int64} | dict.fromkeys(_TEXTS, pl.String), orient="row")


def _seen(form: Form) -> str:
    """The evidence, as in `Add › RmsNorm on 4096×1024.`"""
    names = [name for name, _ in groupby(form.span[place].name for place in form.members)]
    if len(form.members) == 2:
        names = [form.span[place].name for place in form.members]
    listed = " › ".join(names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "…"])
    shown = form.kernels[0].operands[: 2 if len(form.kernels) == 1 else 1]
    if form.kernels[0].shapes is None:
        return f"{listed}, by their names alone."
    shapes = " and ".join("×".join(map(str, shape)) for shape in shown)
    return f"{listed} on {shapes or 'scalars'}."


def _mode(profile: Profile) -> Mode:
    """A capture with any backward pass is training throughout, which is the safe reading."""
    if workload_of(profile).is_training:
        return "training"
    ops = as_ints(profile.kernels["launcher"].drop_nulls().head(_OPS_SAMPLED))
    return "inference" if (modes(profile, ops) == "inference").all() else "unknown"
