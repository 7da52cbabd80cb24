"""Findings and the step breakdown, as the Advice tab and the explorer's header need them."""

from collections.abc import Sequence

import polars as pl

from npulens.advice.findings import IDENTITY
from npulens.advice.savings import predict
from npulens.analysis.breakdown import breakdown
from npulens.model.profile import Profile
from npulens.replay.steps import replay_of
from npulens.views.core.profile_data import ProfileData

# Together these keep the answer to one message.
_MOST_FINDINGS = 200
_MOST_OCCURRENCES = 50
_MOST_SLICES = 200_000
_MOST_SLICES_AT_ONCE = 50_000


def is_quick_to_advise(profile: Profile) -> bool:
    """Whether a view's first picture can carry the findings, which need the steps replayed."""
    return profile.slices.height <= _MOST_SLICES_AT_ONCE


def step_count(data: ProfileData) -> int:
    """How many steps a finding's `saving_ns` is summed over."""
    return max(replay_of(data.profile).verdicts.height, 1)


def advice_list(data: ProfileData) -> dict[str, object]:
    """The first findings, each with its costliest occurrences."""
    found, findings = data.occurrences, data.findings
    costliest = (
        found.drop_nulls(["start_ns", "dur_ns"])
        .sort(-pl.col("time_ns"), "start_ns", nulls_last=True)
        .group_by(IDENTITY)
        .head(_MOST_OCCURRENCES)
        .join(
            findings.head(_MOST_FINDINGS),
            on=IDENTITY,
            how="semi",
            nulls_equal=True,
            maintain_order="left",
        )
    )
    costliest = _with_awaited(data.profile, costliest)
    occurrence = pl.struct(
        "track",
        "awaited_slice",
        "awaited_name",
        "start_ns",
        "time_ns",
        pl.col("slices").fill_null([]).list.head(_MOST_SLICES // max(costliest.height, 1)),
        end_ns=pl.col("start_ns") + pl.col("dur_ns"),
    )
    occurrences = costliest.group_by(IDENTITY).agg(occurrences=occurrence)
    listed = (
        findings.head(_MOST_FINDINGS)
        .drop("track", "start_ns", "dur_ns", "slices")
        .join(occurrences, on=IDENTITY, how="left", nulls_equal=True, maintain_order="left")
    )
    return {"count": findings.height, "step_count": step_count(data), "findings": listed.to_dicts()}


def _with_awaited(profile: Profile, occurrences: pl.DataFrame) -> pl.DataFrame:
    """Adds, to those that are waits, the task whose end let the host go on."""
    rows = occurrences.with_columns(owner=pl.col("unblocked").list.first())
    longest_waits = (
        replay_of(profile)
        .waited_for(rows["owner"].drop_nulls())
        .sort("wait_ns", "start_ns")
        .unique("owner", keep="last")
        .select("owner", awaited_slice="waited_for")
    )
    rows = rows.join(longest_waits, on="owner", how="left", maintain_order="left")
    return rows.with_columns(awaited_name=profile.slices["name"].gather(rows["awaited_slice"]))


def with_findings(data: ProfileData, rows: Sequence[int]) -> pl.DataFrame:
    """Each step's length, measured and with these rows of the findings applied together."""
    chosen = data.findings.filter(pl.int_range(pl.len()).is_in(rows))
    return predict(data.profile, data.occurrences, chosen)


def step_breakdown(profile: Profile) -> list[dict[str, int | None]]:
    """Each step's figures, summed over devices."""
    parts = pl.col("computing_ns", "communication_ns", "exposed_communication_ns", "free_ns")
    return breakdown(profile).group_by("step", maintain_order=True).agg(parts.sum()).to_dicts()
