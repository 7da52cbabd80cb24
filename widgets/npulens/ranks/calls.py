"""What one rank records of its calls (collectives, sends and receives) and of its groups."""

import polars as pl

from npulens.advice.advisors.communication_remedies import purpose
from npulens.advice.collectives import described_collectives
from npulens.advice.workload import workload_of
from npulens.model.arguments import int_arg, text_arg
from npulens.model.lookup import recorded_args
from npulens.model.profile import Profile
from npulens.model.tables import conform
from npulens.ranks.call_kinds import HCCL_NAME, direction
from npulens.ranks.lead_up import collectives_with_lead_up
from npulens.readers.metadata import group_hash

DECLARED = pl.Schema({"group": pl.String(), "name": pl.String(), "ranks": pl.List(pl.Int64)})
_DESCRIBED = pl.Schema(
    dict.fromkeys(("slice", "bits", "bytes", "exposed_ns", "transfer_ns"), pl.Int64())
    | {"purpose": pl.String()}
)


def calls_and_groups(profile: Profile) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The calls in order of time, and the groups that the rank declares, by their `group` key.

    A call's `transit_ns` is the profiler's own time on the links, and `peer` a global rank.
    """
    calls = collectives_with_lead_up(profile)
    stated = _stated(profile, calls["slice"])
    calls = (
        calls.join(_described(profile), on="slice", how="left", maintain_order="left")
        .rename({"transfer_ns": "transit_ns"})
        .with_columns(
            pl.col("exposed_ns").fill_null(pl.col("dur_ns")),
            group=pl.coalesce(group_key(profile), _key_in_name(profile)),
            direction=direction(),
            peer=stated["peer"],
            lacks_kernels=profile.capture.has_only_collectives,
        )
    )
    capture = profile.capture
    in_metadata = pl.DataFrame(
        [
            (key, capture.group_names.get(key), capture.group_ranks.get(key))
            for key in capture.group_names | capture.group_ranks
        ],
        DECLARED,
        orient="row",
    ).with_columns(group_key(profile))
    on_calls = stated.select(calls["group"], "name", "ranks").drop_nulls("group")
    declared = (
        pl.concat([in_metadata, on_calls])
        .group_by("group", maintain_order=True)
        .agg(pl.all().drop_nulls().first())
    )
    return calls, declared


def group_key(profile: Profile) -> pl.Expr:
    """A database and a text export of one job must agree, so the hash stands for both."""
    names = profile.capture.group_names
    hashes = {key: group_hash(key) for key in names if group_hash(key) in names}
    return pl.col("group").replace(hashes) if hashes else pl.col("group")


def _key_in_name(profile: Profile) -> pl.Expr:
    """An HCCL name has the last three digits of the hash, which may fit several groups."""
    hashes = [key for key in profile.capture.group_names if key.isdigit()]
    endings = [key[-3:] for key in hashes]
    known = {key[-3:]: key for key in hashes if endings.count(key[-3:]) == 1}
    digits = pl.col("name").str.extract(HCCL_NAME, 2)
    return digits.replace_strict(known, default=None, return_dtype=pl.String)


def _described(profile: Profile) -> pl.DataFrame:
    if profile.collectives.is_empty():
        return _DESCRIBED.to_frame()
    rows = described_collectives(profile).with_columns(
        purpose=purpose(profile.capture.parallel_sizes, workload_of(profile))
    )
    return conform(rows, _DESCRIBED).select(*_DESCRIBED)


def _stated(profile: Profile, slices: pl.Series) -> pl.DataFrame:
    """PyTorch writes these on the kernel, or in older versions on an op around its launch."""
    launcher = slices.to_frame().join(
        profile.collectives.select("slice", "launcher"), "slice", "left", maintain_order="left"
    )["launcher"]
    places = (slices, launcher, profile.slices["parent"].gather(launcher))
    texts = (recorded_args(profile).gather(each) for each in places)
    args = pl.select(args=pl.concat_str(texts, ignore_nulls=True))
    ranks, name = text_arg("Process Group Ranks"), text_arg("Process Group Description")
    # A long list is cut short, with dots.
    is_whole = ranks.str.contains(r"^\[\d{1,9}(?:, ?\d{1,9})*\]$")
    return args.select(
        peer=int_arg("Dst Rank", "Src Rank"),
        name=pl.when(name != "undefined").then(name),
        ranks=pl.when(is_whole).then(ranks).str.extract_all(r"\d+").cast(DECLARED["ranks"]),
    )
