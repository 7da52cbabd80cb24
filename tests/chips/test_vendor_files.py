import json
from dataclasses import replace

import pytest

import npulens as nl
from npulens.chips.catalogue import catalogue
from tests.corpus import CORPUS, needs_corpus

pytestmark = needs_corpus
FOLDER = CORPUS / "chips"
# The corpus has no file of a 36-core part.
NAMES = [chip.name for chip in catalogue() if chip.cube_cores != 36]


@pytest.fixture(scope="module")
def expected():
    return json.loads((FOLDER / "expected.json").read_text())


def short(memory):
    return memory.removeprefix("MEM_").replace("DEVICE_DDR", "GM")


@pytest.mark.parametrize("name", NAMES)
def test_figures_agree_with_the_file_and_with_the_catalogue(name, expected):
    chip = nl.chip(FOLDER / f"{name}.ini")
    figures = dict(expected["files"][chip.file])
    del figures["cube_core_cnt_raw"]
    assert figures == {
        "soc_version": chip.name,
        "short_soc_version": chip.family,
        "arch": chip.arch,
        "ai_core_count": chip.ai_cores,
        "cube_core_count": chip.cube_cores,
        "vector_core_count": chip.vector_cores,
        "aicpu_count": chip.aicpus,
        "cube_freq_mhz": chip.cube_mhz,
        "global_memory_bytes": chip.memory_bytes("GM"),
    } | {
        f"{kind}_bytes": chip.memory_bytes(kind) for kind in ("ub", "l1", "l0a", "l0b", "l0c", "l2")
    }
    assert replace(chip, file=None, _intrinsics=()) == nl.chip(name)
    assert chip.is_lite == name.startswith("Kirin") == chip.intrinsics.is_empty()


def test_every_file_and_platform_name_is_in_the_catalogue(expected):
    assert {f"{name}.ini" for name in NAMES} == set(expected["files"])
    names = expected["dplatform"]
    assert {name: f"{nl.chip(name).name}.ini" for name in names} == names


@pytest.mark.parametrize("table", [None, FOLDER / "platforminfo.ini"], ids=["built-in", "file"])
def test_edges_and_routes(expected, table):
    names = {str(chip.arch): chip.name for chip in catalogue()}
    for arch in expected["edges"]:
        chip = nl.chip(names[arch], paths=table)
        edges = {tuple(map(short, edge)) for edge in expected["edges"][arch]}
        assert set(chip.paths.filter(is_inferred=False).select("source", "target").rows()) == edges
        for case in expected["nearest_paths"].get(arch, []):
            assert chip.nearest_path(case["from"], case["to"]) == list(map(short, case["path"]))
            assert chip.has_direct_path(case["from"], case["to"]) == case["direct"]
