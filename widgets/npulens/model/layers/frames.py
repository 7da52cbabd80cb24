"""Layers as the program named them: module frames, or annotations such as `layer_3`."""

import polars as pl

from npulens.model.layers.attention import Blocks
from npulens.model.layers.sequence import Sequence
from npulens.model.profile import Profile

_MODULE = "nn.Module: "
_ANNOTATION = r"(?i)^[\w. ]*(?:layer|block)s?[ _.#\[-]*\d+\]?$"
_LAYER_CLASS = r"(?:Layer|Block)(?:V?\d+)?$"
_LAYER = "layer"
_BACKWARD_OP = "autograd::engine::evaluate_function"
# These repeat inside a layer or around several.
_OTHER_CLASS = r"(?:Attention|Attn|Sequential|MLP|Experts?|Linear|Norm)\w?$"
_START = pl.col("start_ns")
_END = _START + pl.col("dur_ns")


def named_frames(profile: Profile) -> pl.DataFrame:
    """Columns: id, thread, start_ns, dur_ns, name, `family`, and `caller` and `root` frames."""
    name = pl.col("name")
    is_module = name.str.starts_with(_MODULE)
    on_host = profile.tracks.filter(pl.col("kind").is_in(["host_ops", "python_frames"]))
    is_annotation = (pl.col("category") == "user_annotation") & name.str.contains(_ANNOTATION)
    family = name.str.replace(r"[ _.#\[-]*\d+\]?$", "")
    frames = (
        profile.slices.lazy()
        .filter(pl.col("track").is_in(on_host["id"].implode()))
        .filter(is_module | is_annotation)
        .select(
            *("id", "start_ns", "dur_ns", "name"),
            thread=pl.lit(_threads(profile)).gather("track"),
            # A hybrid model's layers are of several classes.
            family=pl.when(is_module, ~family.str.contains(_LAYER_CLASS))
            .then(family)
            .when(is_module)
            .then(pl.lit(_LAYER))
            .otherwise(family),
        )
        .collect()
    )
    return _with_callers(frames.sort("thread", "start_ns", -_END, "id"))


def framed_layers(
    profile: Profile, frames: pl.DataFrame, sequence: Sequence, blocks: Blocks
) -> pl.DataFrame:
    """The `start` and `stop` in the sequence of each frame that is a layer, and its `chain`.

    Also its `name`, and `runs_again`: whether a backward pass called it after a forward pass had.
    """
    launch = sequence.items["launch"]
    items = pl.DataFrame(
        {
            "thread": _threads(profile).gather(profile.slices["track"].gather(launch)),
            "start_ns": profile.slices["start_ns"].gather(launch),
        }
    ).with_row_index("place")
    frames = frames.join(items.select("thread").unique(), on="thread", how="semi")
    cores = items[blocks.first[~blocks.is_backward]].drop_nulls()
    layers = _layer_frames(frames, cores).select(
        "id",
        "thread",
        "start_ns",
        "name",
        root=pl.when(pl.col("caller").is_not_null()).then("root"),
        end_ns=_END,
    )
    layers = _with_runs_again(profile, layers)
    # The same instance twice in a row is a shared layer, but after others it begins a new pass.
    name = pl.col("name")
    begins_again = (name == name.first()) & (name != name.shift())
    layers = layers.with_columns(
        turn=begins_again.fill_null(False).cum_sum().over("thread", "root")
    )
    return (
        items.drop_nulls()
        .sort("start_ns")
        .join_asof(layers.sort("start_ns"), on="start_ns", by="thread", check_sortedness=False)
        .filter(pl.col("end_ns") > _START)
        .group_by("id")
        .agg(
            pl.first("thread", "root", "turn", "name", "runs_again"),
            start=pl.min("place"),
            stop=pl.max("place") + 1,
        )
        .select(
            "name",
            "runs_again",
            pl.col("start", "stop").cast(pl.Int64),
            chain=pl.struct("thread", pl.col("root").fill_null(-1), "turn").rank("dense"),
        )
        .sort("start")
    )


def _with_runs_again(profile: Profile, layers: pl.DataFrame) -> pl.DataFrame:
    backward = (
        profile.slices.filter(pl.col("name").str.starts_with(_BACKWARD_OP))
        .select("start_ns", thread=pl.lit(_threads(profile)).gather("track"), reached_ns=_END)
        .sort("start_ns")
        .with_columns(pl.col("reached_ns").cum_max().over("thread"))
    )
    in_backward = (pl.col("reached_ns") > _START).fill_null(False)
    return (
        layers.sort("start_ns")
        .join_asof(backward, on="start_ns", by="thread", check_sortedness=False)
        .with_columns(runs_again=in_backward & (~in_backward).any().over("name"))
        .drop("reached_ns")
        .sort("thread", "start_ns")
    )


def _threads(profile: Profile) -> pl.Series:
    """A number for each track, which the tracks of one thread share."""
    return profile.tracks.select(pl.struct("pid", "tid").rank("dense")).to_series()


def _with_callers(frames: pl.DataFrame) -> pl.DataFrame:
    """Peels the frames from the outside in, so the loop runs once for each level of modules."""
    is_outermost = (_END.cum_max().shift().over("thread") <= _START).fill_null(True)
    left = frames.with_columns(
        caller=pl.lit(None, pl.Int64), root=pl.when(is_outermost).then("id").forward_fill()
    )
    levels = [left.clear()]
    while left.height:
        left = left.with_columns(is_outermost=is_outermost)
        levels.append(left.filter("is_outermost").drop("is_outermost"))
        left = left.with_columns(caller=pl.when("is_outermost").then("id").forward_fill())
        left = left.filter(~pl.col("is_outermost")).drop("is_outermost")
    return pl.concat(levels)


def _layer_frames(frames: pl.DataFrame, cores: pl.DataFrame) -> pl.DataFrame:
    """Frames of the innermost family that repeats, and that holds the attention if there is any."""
    is_module = pl.col("name").str.starts_with(_MODULE)
    has_children = pl.col("id").is_in(pl.col("caller").implode())
    candidates = frames.filter(
        has_children | ~is_module, ~pl.col("family").str.contains(_OTHER_CLASS)
    )
    if cores.height:
        following = candidates.sort("start_ns").join_asof(
            cores.select("thread", core_ns="start_ns").sort("core_ns"),
            left_on="start_ns",
            right_on="core_ns",
            by="thread",
            strategy="forward",
            check_sortedness=False,
        )
        holding = (pl.col("core_ns") < _END).fill_null(False)
        candidates = following.filter(holding.any().over("thread", "caller", "family"))
    siblings = ("thread", "caller", "family")
    # With no caller, one instance that runs again is the model in its next step.
    repeats = pl.when(pl.col("caller").is_null()).then(pl.n_unique("name").over(siblings))
    repeated = candidates.filter(repeats.otherwise(pl.len().over(siblings)) > 1)
    if _LAYER in repeated["family"]:
        repeated = repeated.filter(family=_LAYER)
    classes = pl.col("name").str.replace(r"\d+\]?$", "")
    own = candidates.filter(classes.is_in(repeated.select(classes.unique()).to_series().implode()))
    own = own.sort("thread", "start_ns", -_END)
    holds_next = (_START.shift(-1).over("thread") < _END).fill_null(False)
    return own.filter(~holds_next)
