"""Two-layer models of the transformers library, recorded on a CPU."""

import gzip
from itertools import product

import polars as pl
import pytest

from npulens.model.layers.finder import layers_of
from tests.advice.families import BLOCKS, DATA, recording
from tests.traces import load_text

TRAINED = ["f0", "f1", "b1", "b0"]
RUNS = dict.fromkeys(BLOCKS, TRAINED) | {
    "llama-checkpointed": ["f0", "f1", "r1", "b1", "r0", "b0"],
    **{f"{name}-generating": ["f0", "f1"] * 2 for name in ("llama", "gemma", "gptj")},
}
# These do not hold one attention block in each layer. docs/layers.md says what they give.
UNUSUAL = {"bart", "t5", "mt5", "longt5", "diffllama", "falcon_h1", "minimax", "mobilebert"}
EXPERT_LAYERS = {
    **dict.fromkeys(("gpt_oss", "jetmoe", "llama4_text", "mixtral", "olmoe", "qwen2_moe"), 2),
    **dict.fromkeys(("deepseek_v2", "deepseek_v3", "glm4_moe"), 1),
}


def runs_by_family(profile):
    found = layers_of(profile)
    threads = profile.tracks["thread"].gather(
        profile.slices["track"].gather(found.members["slice"])
    )
    own = (
        found.members.with_columns(family=threads)
        .group_by("run")
        .agg(pl.first("family"), has_experts=(pl.col("part") == "experts").any())
    )
    return found.runs.join(own, on="run").sort("run")


def labels(runs):
    way = pl.when("is_backward").then(pl.lit("b")).when("is_recomputed").then(pl.lit("r"))
    label = pl.format("{}{}", way.otherwise(pl.lit("f")), "layer")
    return dict(runs.group_by("family").agg(label).iter_rows())


@pytest.fixture(scope="module", params=[True, False], ids=["frames", "no frames"])
def runs(request):
    return runs_by_family(recording(modules=request.param)).filter(~pl.col("family").is_in(UNUSUAL))


def test_each_family_has_its_layers_and_other_blocks_have_none(runs):
    assert labels(runs) == {name: each for name, each in RUNS.items() if name not in UNUSUAL}


def test_the_layers_with_experts_are_found(runs):
    for is_backward in (False, True):
        found = runs.filter("has_experts", is_backward=is_backward).group_by("family").len()
        assert dict(found.iter_rows()) == EXPERT_LAYERS


@pytest.mark.parametrize("frames", ["nn.Module: ", ""], ids=["frames", "no frames"])
def test_every_layer_of_a_mixture_is_found_and_no_expert_is_a_layer(frames):
    text = gzip.decompress((DATA / "mixtures.json.gz").read_bytes()).decode()
    found = runs_by_family(load_text(text.replace("nn.Module: ", frames)))
    models = ("mixtral", "qwen3_moe", "deepseek_v3", "gpt_oss")
    modes = {"train": TRAINED, "generate": ["f0", "f1"] * 2}
    assert labels(found.filter("has_experts")) == {
        f"{model}/{style}/{mode}": modes[mode]
        for model, style, mode in product(models, ("eager", "batched_mm", "grouped_mm"), modes)
    }
    assert found["layer"].max() == 1
