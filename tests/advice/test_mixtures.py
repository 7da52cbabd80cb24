"""The recordings of `data/record_mixtures.py`: two layers of experts in each."""

import gzip
from collections import Counter

import polars as pl
import pytest

import npulens as nl
from npulens.advice.rules.rulebook import api_limits
from tests.advice.families import DATA
from tests.traces import load_text

RULES_OF_STYLE = {
    "eager": ["experts"],
    "batched_mm": ["experts"],
    "grouped_mm": ["moe_permute", "moe_unpermute"],
    "by_one_hot": ["experts"],
    "by_comparing": ["experts"],
    "by_masks": ["experts"],
    "by_sorting": ["experts", "moe_permute", "moe_unpermute"],
    "by_routing_map": ["experts", "moe_permute_by_map", "moe_unpermute_by_map"],
}
# Generating two tokens is two forward passes.
LAYERS_RUN = {"train": 2, "eval": 2, "generate": 4}


@pytest.fixture(scope="module", params=[True, False], ids=["shapes and modules", "names only"])
def recorded(request):
    """Each run's model, style and mode, and the matches with those three."""
    text = gzip.decompress((DATA / "mixtures.json.gz").read_bytes()).decode()
    if not request.param:
        text = text.replace('"Input ', '"Unread ').replace("nn.Module: ", "")
    profile = load_text(text)
    parts = pl.col("thread").str.split("/").list.to_struct(fields=["model", "style", "mode"])
    runs = profile.tracks.filter(kind="host_ops").select(track="id", run=parts).unnest("run")
    return runs.drop("track").rows(), nl.matches(profile).join(runs, on="track")


def counts(sites):
    return Counter(sites.select("model", "style", "mode", "rule").rows())


def test_every_layer_of_experts_is_found_once(recorded):
    runs, sites = recorded
    assert len(runs) == 34
    expected = {(*run, rule): LAYERS_RUN[run[2]] for run in runs for rule in RULES_OF_STYLE[run[1]]}
    assert counts(sites.filter(pl.col("rule").str.contains("experts|permute"))) == expected


def test_every_router_is_found_unless_it_is_trained(recorded):
    runs, sites = recorded
    rule_of = {"deepseek_v3": "moe_router_with_groups"}
    expected = {
        (*run, rule_of.get(run[0], "moe_router")): LAYERS_RUN[run[2]]
        for run in runs
        if run[2] != "train"
    }
    assert counts(sites.filter(pl.col("rule").str.contains("router"))) == expected


def test_each_generated_token_has_its_sampling(recorded):
    runs, sites = recorded
    expected = {(*run, "sampling"): 2 for run in runs if run[2] == "generate"}
    assert counts(sites.filter(rule="sampling")) == expected


def test_training_is_offered_no_api_without_a_backward(recorded):
    _, sites = recorded
    lacking = {api for api, limits in api_limits().items() if limits.text.has_backward is False}
    assert len(lacking.intersection(sites.filter(mode="generate")["api"])) >= 5
    trained = "\n".join(sites.filter(mode="train").select(pl.format("{} {}", "api", "code"))[:, 0])
    assert [api for api in lacking if api in trained] == []
