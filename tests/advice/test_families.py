from collections import Counter

import polars as pl
import pytest

import npulens as nl
from tests.advice.families import APIS, BLOCKS, by_family, recording, trace
from tests.corpus import QWEN, expected_cases, needs_corpus


@pytest.fixture(
    scope="module",
    params=[(True, True), (True, False), (False, True), (False, False)],
    ids=["shapes and modules", "shapes", "modules", "names only"],
)
def sites(request):
    shapes, modules = request.param
    profile = recording(shapes=shapes, modules=modules)
    return by_family(profile, nl.matches(profile))


def test_every_block_of_every_family_is_found_once(sites):
    counts = Counter(sites.select("family", "api").rows())
    assert {family: {api: counts[family, api] for api in APIS} for family in BLOCKS} == BLOCKS


def test_blocks_written_by_hand_are_found_and_look_alikes_are_not(sites):
    expected = trace()["writtenOut"]
    assert {name: sites.filter(family=name)["rule"].to_list() for name in expected} == expected


@pytest.mark.parametrize(("path", "expected"), expected_cases("models/blocks.json"))
def test_blocks_of_the_corpus_models(path, expected):
    counts = Counter(nl.matches(nl.load(path))["api"])
    assert {api: counts[api] for api in expected} == expected


@needs_corpus
def test_sites_of_qwen_cover_their_whole_blocks():
    profile = nl.load(QWEN)
    names = pl.lit(profile.slices["name"].str.strip_prefix("aten::"))
    sites = nl.matches(profile).with_row_index().explode("slices", empty_as_null=False)
    ops = sites.group_by("index").agg(names.gather(pl.col("slices")).str.join(" "))
    assert Counter(ops["name"]) == {
        "to pow mean add rsqrt mul to mul": 49,
        "mul slice slice neg cat mul add": 48,
        "silu mul": 24,
    }
