import polars as pl
import pytest

import npulens as nl
from npulens import wire
from npulens.chips.identify import Identification
from npulens.views.core.chip_choice import AvailableChips
from npulens.views.platform.chip_description import describe_chips
from npulens.views.platform.metrics import KernelMetrics
from npulens.views.roofline.points import roofline_points
from tests.platforms import TOY_CHIP, kernel, load_kernels


def shares(profile, **request):
    measures = KernelMetrics(profile).total(**request)["measures"]
    return {each["name"]: each["part"] / each["whole"] for each in measures if each["whole"]}


def test_pipes_are_weighted_by_time_and_a_cut_kernel_by_its_share():
    profile = load_kernels(
        kernel(dur_us=100, aicore_time_us=100, aic_mac_time_us=90),
        kernel(dur_us=300, aicore_time_us=300, aic_mac_time_us=30),
        kernel(dur_us=500, aicore_time_us=500),
    )
    assert shares(profile) == {"aic_mac": 0.3}
    assert shares(profile, slices=[1]) == {"aic_mac": 0.1}
    assert shares(profile, start_ns=0, end_ns=1_100_000) == pytest.approx({"aic_mac": 0.5})
    assert shares(profile, slices=[]) == shares(profile, start_ns=200_000, end_ns=300_000) == {}


def test_a_unified_core_with_only_ratios():
    profile = load_kernels(kernel(aicore_time_us=10, mte2_ratio=0.5, vec_ratio=0.25))
    assert shares(profile) == {"aic_mte2": 0.5, "aiv_vec": 0.25}


def test_bandwidths_and_the_hit_rate():
    def row(time_us, gb_per_s, hits):
        counts = {"aic_r0_read_cache_hit": hits, "aic_r0_read_cache_miss_allocate": 10}
        return kernel(aicore_time_us=time_us, **counts, **{"aic_l0a_read_bw(GB/s)": gb_per_s})

    profile = load_kernels(row(1, 100, 10), row(3, 20, 50))
    assert shares(profile) == {"aic_l0a_read_bw": 40, "l2_read_hit_rate": 0.75}


def test_host_slices_count_their_kernels_once(synthetic):
    launcher = synthetic.kernels["launcher"][0]
    parent = synthetic.slices["parent"][launcher]
    total = KernelMetrics(synthetic).total
    assert total(slices=[launcher])["kernels"] == 1
    assert total(slices=[launcher, parent]) == total(slices=[parent])
    every_op = synthetic.slices.filter(pl.col("name").str.starts_with("aten::"))["id"].to_list()
    assert total(slices=every_op)["kernels"] == synthetic.kernels.height


def test_a_view_takes_a_chip_in_any_form_and_none_returns_to_the_inferred(synthetic):
    explorer = nl.explore(synthetic, chip="910b4")
    assert explorer.chip == nl.chip("910B4")
    explorer.chip = TOY_CHIP
    assert explorer.chip.name == "Toy7"
    explorer.chip = None
    assert explorer.chip.name == "Ascend910B3"
    with pytest.raises(nl.InputError, match="No ceiling"):
        explorer.ceilings = {"gm": 1}


def test_linked_views_share_a_chip_of_the_users_own(synthetic):
    inspector, panel = nl.PlatformInspector(synthetic), nl.RooflinePanel(synthetic)
    nl.link(inspector, panel)
    panel.chip = TOY_CHIP
    assert inspector.chip == nl.chip(TOY_CHIP)


def test_an_inspector_shows_a_chip_or_a_profile(synthetic, llama):
    subjects = ["910B1", str(TOY_CHIP), nl.chip("310P3"), synthetic, llama]
    inspectors = [nl.PlatformInspector(subject) for subject in subjects]
    names = [inspector.chip and inspector.chip.name for inspector in inspectors]
    assert names == ["Ascend910B1", "Toy7", "Ascend310P3", "Ascend910B3", None]
    assert all(isinstance(inspector, nl.PlatformInspector) for inspector in inspectors)
    assert inspectors[3].window == (0, synthetic.duration_ns)
    inspectors[3].close()
    assert repr(inspectors[3]) == "PlatformInspector(closed)"


def test_still_pictures_show_the_hardware(synthetic):
    assert "196,608" in nl.chip("910B3")._repr_mimebundle_()[0]["text/html"]
    assert "likeliest" in nl.PlatformInspector(synthetic)._repr_mimebundle_()[0]["text/html"]
    html = nl.RooflinePanel(synthetic)._repr_mimebundle_()[0]["text/html"]
    assert all(text in html for text in ("Synthetic", "MatMulV2 fp32", "<img"))


def test_a_broken_file_of_an_install_spoils_no_other_chip(tmp_path, monkeypatch):
    folder = tmp_path / "x86_64-linux/data/platform_config"
    folder.mkdir(parents=True)
    (folder / "Toy7.ini").write_text(TOY_CHIP.read_text())
    (folder / "Ascend910B1.ini").write_text("nonsense")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    available = AvailableChips(Identification())
    described = describe_chips(available)
    assert [problem["id"] for problem in described["problems"]] == ["Ascend910B1"]
    assert described["chips"][-1]["id"] == "Toy7"
    (tmp_path / "mine.ini").write_text(TOY_CHIP.read_text().replace("Toy7", "Ascend910B1"))
    assert available.add(nl.chip(tmp_path / "mine.ini")) == "mine.ini"


def test_roofline_points_account_for_all_kernel_time(synthetic, monkeypatch):
    monkeypatch.setattr("npulens.views.roofline.points._MOST_UNCOVERED", 100)
    answer = roofline_points(synthetic)
    assert sum(
        row["time_share"] for row in answer["points"] + answer["uncovered"]
    ) == pytest.approx(1)
    assert len(wire.encode(answer)) < 100_000
    assert "Level1" in roofline_points(load_kernels(kernel()))["why_empty"]


def test_a_selection_of_any_size_names_all_of_its_groups(synthetic):
    groups = nl.roofline(synthetic)
    total = KernelMetrics(synthetic).total(slices=synthetic.kernels["slice"].to_list())
    assert [tuple(each.values()) for each in total["groups"]] == list(enumerate(groups["dur_ns"]))


@pytest.mark.parametrize(
    ("text", "shape"),
    [("4,096,3", (4096, 3)), ("8,192x3", (8192, 3)), ("8,192, 3", (8192, 3)), ("8,192", (8, 192))],
)
def test_a_reduce_reads_thousands_as_a_tile_does(text, shape):
    explainer = nl.ReduceExplainer([4, 4], 1, "fp16")
    explainer._reduce = explainer._reduce | {"shape": text}
    assert explainer.block.shape == shape
