import json
from dataclasses import replace

import pytest

import npulens as nl
from npulens.chips.identify import Identification, identify
from tests.corpus import ALEXNET, needs_corpus
from tests.platforms import cube_kernel, kernel, kernel_table, load_kernels


def named(profile, device_name):
    return replace(profile, capture=replace(profile.capture, device_name=device_name))


def test_cores_and_clock_leave_every_model_that_shares_them():
    found = identify(load_kernels(cube_kernel(24, 1850)))
    assert (found.cube_cores, found.clock_mhz, found.arch) == (24, 1850, 2201)
    assert found.candidates == ["Ascend910B1", "Ascend910_9391", "Ascend910_9392"]


@pytest.mark.parametrize("mhz", [1800, 1650])
def test_36_cores_are_a_950(mhz):
    found = identify(load_kernels(cube_kernel(36, mhz)))
    assert found.arch == 3510
    assert found.candidates == ["Ascend950PR_9599", "Ascend950DT_9592", "Ascend950DT_95A2"]


def test_kernels_that_run_in_waves_do_not_halve_the_clock():
    waves = [cube_kernel(20, 1800, blocks=40)] * 3
    found = identify(load_kernels(*waves, cube_kernel(20, 1800, blocks=7)))
    assert (found.cube_cores, found.clock_mhz) == (20, 1800)


def test_a_clock_that_no_file_gives_keeps_the_chips_with_those_cores():
    found = identify(load_kernels(cube_kernel(20, 1650)))
    assert [chip.name for chip in found.fitting] == ["Ascend910B4", "Ascend910B3"]
    assert "fits none of the candidates" in found.evidence[-1]


def test_a_clock_alone_does_not_take_a_910b4_for_a_950():
    found = identify(load_kernels(cube_kernel(20, 1650) | {"cube_utilization_percent": 0}))
    assert (found.cube_cores, found.likeliest, found.arch) == (None, "Ascend910B4", None)
    assert found.allows(nl.chip("910B4"))
    assert found.allows(nl.chip("950PR_9579"))


def with_device_info(folder, text, *kernels):
    info = folder / "PROF_000001/device_3/info.json.3"
    info.parent.mkdir(parents=True)
    info.write_text(text)
    info.with_name("info.json.3.done").write_text("filesize:1")
    (folder / "kernel_details.csv").write_text(kernel_table(*kernels or [kernel()]))
    return nl.load(folder)


@pytest.mark.parametrize(
    ("version", "cores", "expected"),
    [
        ("5", 20, ["Ascend910B3", "Ascend910B4"]),
        ("5", 25, ["Ascend910B1", "Ascend910B2", "Ascend910_9391"]),
        ("4", 8, ["Ascend310P3"]),
        ("99", 0, []),
    ],
)
def test_the_raw_device_file_gives_family_and_cores(tmp_path, version, cores, expected):
    info = {"platform_version": version, "DeviceInfo": [{"ai_core_num": cores}]}
    profile = with_device_info(tmp_path, json.dumps(info))
    assert [chip.name for chip in identify(profile).fitting] == expected
    assert profile.warnings == []


def test_kernels_outrank_the_device_files_core_count(tmp_path):
    info = json.dumps({"platform_version": "5", "DeviceInfo": [{"ai_core_num": 25}]})
    profile = with_device_info(tmp_path, info, cube_kernel(20, 1800))
    assert identify(profile).likeliest == "Ascend910B3"


def test_a_broken_device_file_is_a_warning(tmp_path):
    (warning,) = with_device_info(tmp_path, '{"platform_version"').warnings
    assert "info.json.3" in warning


def test_unheard_of_cores_give_no_chip_whatever_the_clock():
    found = identify(load_kernels(cube_kernel(10, 1800)))
    assert (found.cube_cores, found.candidates) == (10, [])


def test_the_device_name_is_a_family_of_architecture_2201():
    found = identify(named(load_kernels(kernel()), "Ascend910B"))
    assert found.arch == 2201
    assert {"Ascend910B1", "Ascend910B4", "Ascend910_9391"} < set(found.candidates)
    assert identify(named(load_kernels(kernel()), "Ascend950")).arch == 3510


def test_a_block_count_orders_candidates_but_makes_none():
    profile = load_kernels(kernel(block_dim=20))
    assert identify(profile).candidates == []
    assert identify(named(profile, "Ascend910B")).fitting[0].cube_cores == 20


def test_a_chip_outside_the_catalogue_is_ruled_out_only_by_evidence():
    found = identify(load_kernels(cube_kernel(24, 1800)))
    unlisted = replace(nl.chip("910B1"), name="Ascend910B9")
    chips = [nl.chip("910B2"), nl.chip("910B1"), unlisted, replace(unlisted, cube_cores=20)]
    assert [found.allows(chip) for chip in chips] == [True, False, True, False]


def test_samples(llama, synthetic):
    assert identify(llama) == Identification()
    assert identify(synthetic).candidates == ["Ascend910B3", "Ascend910_9372"]


@needs_corpus
def test_a_real_profile():
    found = identify(nl.load(ALEXNET))
    assert (found.cube_cores, found.clock_mhz, found.fitting[0].name) == (24, 1800, "Ascend910B2")
