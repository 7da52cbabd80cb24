import dataclasses
import json
import re

import pytest

import npulens as nl
from tests.platforms import TOY_CHIP

TEXT = TOY_CHIP.read_text()


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        path = tmp_path / TOY_CHIP.name
        path.write_bytes(text.encode(encoding))
        return nl.chip(path)

    return read_text


def test_figures_with_empty_as_unknown_and_zero_as_absent():
    toy = nl.chip(TOY_CHIP)
    assert (toy.name, toy.family, toy.arch, toy.warnings) == ("Toy7", "Toy", 2201, ())
    assert (toy.cube_cores, toy.vector_cores, toy.aicpus) == (4, 8, None)
    assert (toy.cube_mhz, toy.vector_mhz, toy.registers.vector) == (1000, 500, 128)
    sizes = [toy.memory_bytes(name) for name in ("MEM_UB", "l0b", "L2", "MEM_DEVICE_DDR", "FIX")]
    assert sizes == [16384, 2048, 0, None, 1024]
    flops = toy.cube_flops
    assert (flops.fp16, flops.fp32, flops.int8) == (1024, 256, 2048)
    assert (flops.int4, flops.bf16) == (None, None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        toy.cube_mhz = 1


def test_paths_take_their_own_cores_rates_and_a_rate_makes_no_path():
    paths = nl.chip(TOY_CHIP).paths.select("source", "target", "pipe", "gb_per_s").rows()
    assert {
        ("GM", "L1", "aic_mte2", 12),
        ("L0C", "GM", "aic_fixpipe", 10),
        ("GM", "UB", "aiv_mte2", 3),
        ("UB", "GM", "aiv_mte3", 2.25),
        ("L1", "L0A", "aic_mte1", 100),
        ("L1", "L0B", "aic_mte1", None),
    } < set(paths)
    assert not nl.chip(TOY_CHIP).has_direct_path("L1", "UB")


def test_intrinsics_merge_repeated_rows_and_drop_empty_variants():
    toy = nl.chip(TOY_CHIP)
    assert toy.intrinsics.rows() == [
        ("mmad", "AI core", "CubeMatmul", ["f32f16f16", "s32s8s8"]),
        ("vconv", "AI core", "VectorAlu", ["f322f16r", "deq", "bf162f32"]),
        ("fix_pipe_unit_list", "AI core", "FixPipe", []),
        ("vectorized_vcadd", "vector", "Reduction", ["float16"]),
    ]
    conversion = toy.platform.cluster.soc.die.core_wrap.cube.intrinsics[1]
    tokens = [variant.tokens for variant in conversion.variants]
    assert tokens == [("f32", "f16"), ("deq",), ("bf16", "f32")]


def test_the_dump_is_json_of_the_whole_hierarchy():
    die = json.loads(nl.chip(TOY_CHIP).to_json())["cluster"]["soc"]["die"]
    wrap = die["core_wrap"]
    assert (die["core_wrap_count"], wrap["cube_count"], wrap["vector_count"]) == (4, 1, 2)
    assert wrap["vector"]["memories"] == [{"type": "UB", "size_bytes": 16384}]
    assert wrap["cube"]["compiler_target"] == "toy-cube"
    assert wrap["cube"]["intrinsics"][0]["category"] == "CubeMatmul"
    assert die["global_memory"]["size_bytes"] is None
    assert die["aicpu"] == {"syncs_by_software": True, "tscpu_syncs_by_software": None}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n").rstrip(),
        TEXT.replace("=", " = ").replace("\nl", "\n   l"),
        TEXT.replace("cube_freq=1000", "CUBE_FREQ=1000  # 100% of nominal"),
        TEXT.replace("[SoCInfo]", "[socinfo]").replace("=2201", "=DAV_2201"),
        re.sub("=(.+)", r'="\1"', TEXT),
    ],
    ids=["windows", "spaces", "comment", "spelling", "quotes"],
)
def test_an_edited_file_reads_like_the_clean_one(read, text):
    assert read(text) == nl.chip(TOY_CHIP)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("l1_size=8192", "l1_size=8 KB", r"\[AICoreSpec\] l1_size must be a whole number"),
        ("l1_size=8192", "l1_size=-1", "l1_size must be"),
        ("l1_size=8192", "l1_size 8192", "line 23: expected key=value"),
        ("9/2", "9/0", "ub_to_ddr_rate must be"),
        ("8,8,8", "8,8", "Default must be three sizes"),
        ("[version]\n", "", r"line 2: expected a \[section\]"),
        ("SoC_version=Toy7", "", "no SoC_version"),
        (TEXT, "", r"no \[version\] section"),
        (TEXT, "#" * 1_000_001, "over 1 MB"),
    ],
    ids=range(9),
)
def test_a_broken_file_names_the_line_or_key(read, old, new, message):
    with pytest.raises(nl.InputError, match=f"toy.ini.*{message}"):
        read(TEXT.replace(old, new))


def test_unreadable_files_are_refused(read, tmp_path):
    with pytest.raises(nl.InputError, match="saved as UTF-8"):
        read(TEXT, "utf-16")
    with pytest.raises(nl.InputError, match="No such file"):
        nl.chip(tmp_path / "absent.ini")


def test_doubtful_files_load_with_a_warning(read):
    repeated = read(TEXT.replace("l1_size=8192", "l1_size=8192\nl1_size=64"))
    assert repeated.memory_bytes("L1") == 64
    assert "line 24: l1_size appears twice" in repeated.warnings[0]
    assert "cut off" in read(TEXT.partition("[DtypeMKN]")[0]).warnings[0]


def test_an_unknown_architecture_keeps_its_number_and_has_no_paths(read):
    toy = read(TEXT.replace("2201", "5161"))
    assert (toy.arch, toy.paths.height, toy.nearest_path("GM", "UB")) == (5161, 0, [])
    assert "5161 has no path table" in toy.warnings[0]
    assert read(TEXT.replace("NpuArch=2201", "")).arch is None
