import json
from itertools import product
from pathlib import Path

import polars as pl
import pytest

import npulens as nl
from npulens.analysis.roofline import _limit
from npulens.chips.memory_roofs import memory_roof_note
from npulens.chips.peaks import peaks
from npulens.views.roofline.points import roofline_points
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.platforms import cube_kernel, kernel, kernel_table, load_kernels

QWEN3 = CORPUS / "profiles/msinsight/st/level2/rank_0_ascend_pt"
ALEXNETS = [
    ALEXNET.parents[2] / f"{export}/level{level}/rank{rank}_ascend_pt"
    for export, level, rank in product(("text", "db"), (1, 2), (0, 1))
]


def shaped(op_type, inputs, outputs, *, dtype="DT_BF16", dtypes=None, formats="ND", **columns):
    def each(word, shapes):
        return ";".join([word] * (shapes.count(";") + 1))

    operands = {
        "input_shapes": f'"{inputs}"',
        "input_data_types": dtypes or each(dtype, inputs),
        "input_formats": formats,
        "output_shapes": f'"{outputs}"',
        "output_data_types": each(dtype, outputs),
        "output_formats": "ND",
    }
    return kernel(op_type) | operands | columns


def attention(query, key, statistics, *, mask="", value=None):
    return shaped(
        "FlashAttentionScore",
        f"{query};{key};{value or key};;{mask}",
        f"{statistics};{query}",
        dtypes="DT_BF16;DT_BF16;DT_BF16;DT_BF16;BOOL",
        output_data_types="FLOAT;DT_BF16",
    )


def convolution(op_type, inputs, outputs, formats, **columns):
    return shaped(op_type, inputs, outputs, dtype="FLOAT", formats=formats, **columns)


def row_of(*kernels, **options):
    return nl.roofline(load_kernels(*kernels), **options).row(0, named=True)


MATMUL = shaped("MatMulV3", "4096,1024;6144,1024", "4096,6144")
DENSE = 4 * (2 * 8 * 64 * 32) * 128
IMAGE, FILTER, MAPS = "32,8,27,27,8", "200,12,16,8", "32,24,27,27,8"
DEPTHWISE = convolution("Conv2D", "1,2,8,8,16;18,1,16,16", "1,2,8,8,16", "NC1HWC0;FRACTAL_Z:32")
CASES = {
    "matmul": (MATMUL, 51_539_607_552),
    "transposed": (shaped("MatMul", "1024,4096;1024,6144", "4096,6144"), 51_539_607_552),
    "batch": (shaped("BatchMatMulV2", "3,5,7;7,11", "3,5,11"), 2 * 3 * 5 * 7 * 11),
    "one row": (shaped("MatMul", "16,1;16,40", "1,40"), 2 * 16 * 40),
    "blocked": (
        shaped("MatMul", "9496,256,16,16;151936,64", "4096,64", formats="FRACTAL_NZ;ND"),
        2 * 4096 * 151936 * 64,
    ),
    "padded rows": (shaped("MatMul", "4,1,16,16;64,8", "3,8", formats="FRACTAL_NZ;ND"), 3072),
    "SBH": (attention("64,2,256", "128,2,64", "2,8,64,8"), DENSE),
    "BSH": (attention("2,64,256", "2,128,64", "2,8,64,8"), DENSE),
    "BSND": (attention("2,64,8,32", "2,128,2,32", "2,8,64,8"), DENSE),
    "BNSD": (attention("2,8,64,32", "2,2,128,32", "2,8,64,8"), DENSE),
    "flat statistics": (attention("64,2,256", "128,2,64", "8192"), DENSE),
    "narrow values": (
        attention("64,2,256", "128,2,64", "2,8,64,8", value="128,2,32"),
        DENSE * 0.75,
    ),
    "masked": (attention("64,2,256", "128,2,64", "2,8,64,8", mask="2048,2048"), DENSE / 2),
    "attention gradient": (
        shaped(
            "FlashAttentionScoreGrad",
            "64,2,256;128,2,64;128,2,64;64,2,256;2,8,64,8",
            "64,2,256",
            dtypes="DT_BF16;DT_BF16;DT_BF16;DT_BF16;FLOAT",
        ),
        DENSE * 2.5,
    ),
    "convolution": (
        convolution("Conv2D", f"{IMAGE};{FILTER};192", MAPS, "NC1HWC0;FRACTAL_Z;NCHW"),
        14_332_723_200,
    ),
    "input gradient": (
        convolution("Conv2DBackpropInput", f"4;{FILTER};{MAPS}", IMAGE, "ND;FRACTAL_Z:1;NC1HWC0"),
        14_332_723_200,
    ),
    "filter gradient": (
        convolution("Conv2DBackpropFilter", f"{IMAGE};4;{MAPS}", FILTER, "NC1HWC0;ND;NC1HWC0")
        | {"output_formats": "FRACTAL_Z"},
        14_332_723_200,
    ),
    "plain filter": (convolution("Conv2D", "1,3,8,8;4,3,5,5", "1,4,4,4", "NCHW;NCHW"), 2 * 64 * 75),
    "depthwise": (DEPTHWISE, 2 * (32 * 8 * 8) * (16 * 3 * 3)),
    "depthwise into a plain image": (
        convolution("Conv2D", "1,32,8,8;18,1,16,16", "1,32,8,8", "NCHW;FRACTAL_Z:32"),
        2 * (32 * 8 * 8) * (16 * 3 * 3),
    ),
    "two groups": (
        convolution("Conv2D", "1,4,8,8,16;36,4,16,16", "1,8,8,8,16", "NC1HWC0;FRACTAL_Z:2"),
        2 * (128 * 8 * 8) * (32 * 3 * 3),
    ),
    "experts": (shaped("GroupedMatmul", "64,32;8,32,48;;8", "64,48"), 2 * 64 * 32 * 48),
    "experts, blocked": (
        shaped("GroupedMatmul", "64,32;8,3,2,16,16", "64,48", formats="ND;FRACTAL_NZ"),
        2 * 64 * 32 * 48,
    ),
    "experts with a gate": (
        shaped("GroupedMatmulSwigluQuant", "64,32;8,32,96;8,96", "64,48;64"),
        2 * 64 * 32 * 96,
    ),
    "experts' gradient": (shaped("GroupedMatmul", "32,64;64,48", "8,32,48"), 2 * 64 * 32 * 48),
    "all-reduced": (shaped("MatmulAllReduce", "64,32;48,32", "64,48"), 2 * 64 * 32 * 48),
    "gathered": (shaped("AllGatherMatmul", "16,32;32,48", "64,48;64,32"), 2 * 64 * 32 * 48),
    "scattered": (shaped("MatmulReduceScatter", "64,32;48,32", "16,48"), 2 * 64 * 32 * 48),
    "by head": (shaped("TransposeBatchMatMul", "4,9,32;4,32,48", "9,4,48"), 2 * 36 * 32 * 48),
    "one query": (
        shaped("IncreFlashAttention", "2,8,1,32;2,4,128,32;2,4,128,32", "2,8,1,32"),
        4 * (2 * 8 * 32) * 128,
    ),
    "one packed prompt": (
        shaped(
            "FusedInferAttentionScore",
            "128,8,32;128,2,32;128,2,32;2048,2048;1;1",
            "128,8,32",
            dtypes="DT_BF16;DT_BF16;DT_BF16;INT8;INT64;INT64",
        ),
        4 * (128 * 8 * 32) * 128 / 2,
    ),
    "norm of a sum": (shaped("AddRmsNormBias", "8,32;8,32;32", "8,32;8,1;8,32"), 256),
    "broadcast": (shaped("Mul", "8,1;1,32;", "8,32"), 256),
    "reduction": (shaped("ReduceSumD", "8,32", ""), 256),
    "foreach": (shaped("ForeachAddList", "8;16;8;16", "8;16"), 24),
}


@pytest.mark.parametrize("case", CASES)
def test_flops(case):
    row, flops = CASES[case]
    assert row_of(row)["flops"] == flops


@pytest.mark.parametrize(
    ("keys", "lengths"),
    [("900,128,256", "16;16,64"), ("16,128,256", "16;16,1"), ("16,2,128", "4;4")],
    ids=["paged", "paged, with a block for each query", "several packed prompts"],
)
def test_attention_over_unrecorded_lengths_has_no_count(keys, lengths):
    dtypes = "DT_BF16;DT_BF16;DT_BF16;INT64;INT32"
    inputs = f"16,8,128;{keys};{keys};{lengths}"
    row = shaped("FusedInferAttentionScore", inputs, "16,8,128", dtypes=dtypes)
    assert nl.roofline(load_kernels(row)).is_empty()


@pytest.mark.parametrize(("cycles", "groups"), [(30_000, 1), (3_000, 0)])
def test_a_mostly_empty_buffer_of_tokens_is_not_counted_as_work(cycles, groups):
    row = shaped("GroupedMatmul", "1024,256;8,256,256", "1024,256", aic_total_cycles=cycles)
    assert nl.roofline(load_kernels(row)).height == groups


def test_a_depthwise_convolution_says_that_it_counts_padding():
    assert "packed groups" in row_of(DEPTHWISE)["assumption"]


@pytest.mark.parametrize(
    ("op_type", "weights", "dtypes", "formats", "dtype", "operand_bytes"),
    [
        ("QuantBatchMatmulV3", "8,32,16,32", "INT8;INT8", "ND;FRACTAL_NZ", "int8", 4096 + 131072),
        ("WeightQuantBatchMatmulV2", "512,256", "DT_BF16;INT4", "ND;ND", "bf16", 8192 + 65536),
        ("WeightQuantBatchMatmulV2", "512,32", "DT_BF16;INT32", "ND;ND", "bf16", 8192 + 65536),
    ],
)
def test_a_quantised_matmul_runs_at_its_activations_dtype(
    op_type, weights, dtypes, formats, dtype, operand_bytes
):
    row = row_of(
        shaped(op_type, f"8,512;{weights};256", "8,256", dtypes=f"{dtypes};FLOAT", formats=formats)
    )
    assert (row["flops"], row["ceiling"]) == (2 * 8 * 256 * 512, f"cube_{dtype}_tflops")
    assert row["bytes"] == operand_bytes + 4 * 256 + 2 * 8 * 256


def test_adam_writes_three_of_its_inputs():
    adam = shaped("ApplyAdamWV2", "100;100;100;100", "", dtype="FLOAT")
    profile = load_kernels({name: value for name, value in adam.items() if "output" not in name})
    assert nl.roofline(profile)["bytes"].item() == 7 * 100 * 4
    assert roofline_points(profile)["points"][0]["shapes"] == "100, 100, 100, 100 → in place"


def test_kernels_whose_shapes_do_not_give_their_work_lower_the_coverage():
    unknown = [
        shaped("MatMul", "100,64;64,8", "50,8"),
        shaped("MatMul", "50,64;128,8", "50,8"),
        shaped("MatMul", "-1,64;64,8", "-1,8"),
        shaped("Add", "8;8", "8", dtype="DT_NEW"),
        shaped("Add", "8;8", "8") | {"Accelerator Core": "AI_CPU"},
        shaped("GatherV2", "1000,64;8", "8,64"),
        attention("512,8,32", "512,8,32", "512,8,8"),
        kernel("MatMul"),
    ]
    frame = nl.roofline(load_kernels(MATMUL, MATMUL, *unknown))
    assert frame.select("op_type", "kernels", "time_share").rows() == [("MatMulV3", 2, 0.2)]


def test_a_point_against_its_ceilings():
    timed = MATMUL | {"Duration(us)": 200, "aicore_time_us": 190}
    timed |= {"aic_mac_time_us": 171, "aic_mte2_time_us": 95}
    row = row_of(timed, chip="910B3")
    assert (row["bytes"], row["bound"], row["busiest_pipe"]) == (71_303_168, "compute", "aic_mac")
    figures = [
        row[name] for name in ("intensity", "tflops", "peak_tflops", "roof_share", "pipe_share")
    ]
    assert figures == pytest.approx([722.82, 257.70, 294.91, 0.8738, 0.9], rel=1e-4)

    starved = row_of(timed, chip="910B3", ceilings={"gm_gb_per_s": 400})
    assert starved["bound"] == "memory"
    assert starved["roof_share"] == pytest.approx(71_303_168 / 200_000 / 400)


def test_without_a_chip_the_ceilings_are_unknown(llama):
    row = row_of(MATMUL)
    assert (row["peak_tflops"], row["bound"], row["roof_share"]) == (None, None, None)
    assert nl.roofline(llama).schema == nl.roofline(load_kernels(MATMUL)).schema
    assert nl.roofline(llama).is_empty()


def test_the_measured_clock_applies_only_to_a_chip_that_may_have_run_the_profile():
    kernels = MATMUL, cube_kernel(20, 1650)
    assert row_of(*kernels)["peak_tflops"] == pytest.approx(8192 * 20 * 1650 / 1e6)
    assert row_of(*kernels, chip="910B1")["peak_tflops"] == pytest.approx(8192 * 24 * 1850 / 1e6)


def test_hf32_doubles_the_float32_ceiling():
    single = shaped("MatMul", "8,8;8,8", "8,8", dtype="FLOAT")
    rows = [row_of(single | {"hf32_eligible": word}, chip="910B3") for word in ("NO", "YES")]
    assert [(row["dtype"], row["peak_tflops"]) for row in rows] == [
        ("fp32", 73.728),
        ("hf32", 147.456),
    ]


def test_unrecorded_hf32_is_taken_at_its_default_and_says_so():
    conv = CASES["convolution"][0]
    single = shaped("MatMul", "8,8;8,8", "8,8", dtype="FLOAT")
    rows = map(row_of, (conv, single, conv | {"hf32_eligible": "NO"}))
    assert [(row["dtype"], row["assumption"]) for row in rows] == [
        ("hf32", "HF32 is on, as by default"),
        ("fp32", "HF32 is off, as by default"),
        ("fp32", None),
    ]


def test_the_figure_draws_the_frame_under_its_ceilings():
    profile = load_kernels(MATMUL, MATMUL, kernel())
    figure = nl.roofline_figure(profile, chip="910B3", ceilings={"gm_gb_per_s": 1600})
    points, cube, gm, l2 = figure.data
    assert [(*points.x, *points.y)] == nl.roofline(profile).select("intensity", "tflops").rows()
    names = [roof.name for roof in (cube, gm, l2)]
    assert names == ["Cube bf16, 294.9 TFLOPS", "GM, 1,600 GB/s", "L2, 7,780 GB/s"]
    assert (gm.x[1], gm.y[1]) == pytest.approx((294.912 / 1.6, 294.912))
    assert figure.layout.title.subtitle.text.startswith("67% of kernel time")


def test_a_path_serves_for_a_profile(tmp_path):
    path = tmp_path / "kernel_details.csv"
    path.write_text(kernel_table(MATMUL))
    assert nl.roofline(path).equals(nl.roofline(nl.load(path)))
    assert nl.roofline_figure(str(path)).data[0].name == "matmul"


def test_the_figure_says_what_it_does_not_know(llama, synthetic):
    title = nl.roofline_figure(synthetic).layout.title
    assert title.text.endswith("Ascend910B3?")
    assert "not measured" in title.subtitle.text
    assert [trace.name for trace in nl.roofline_figure(load_kernels(MATMUL)).data] == ["matmul"]
    with pytest.raises(nl.InputError, match="No Ascend chip"):
        nl.roofline_figure(llama)


@pytest.mark.parametrize(
    "ceilings", [{"gm": 1600}, {"gm_gb_per_s": 0}, {"gm_gb_per_s": "fast"}, 1600]
)
def test_a_bad_ceiling_is_refused(llama, ceilings):
    with pytest.raises(nl.InputError, match="gm_gb_per_s"):
        nl.roofline(llama, ceilings=ceilings)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("910A", (262.1, 8.2, 1024, 3520)),
        ("310P3", (69.5, 4.0, 144, 967)),
        ("910B1", (363.7, 22.7, 1800, 8000)),
        ("910B2", (353.9, 22.1, 1750, 7780)),
        ("910B3", (294.9, 18.4, 1750, 7780)),
        ("910B4", (245.8, 15.4, 800, 4000)),
        ("910_9391", (363.7, 22.7, 1421, 4884)),
        ("950DT_9582", (432.5, 27.0, 4224, 5280)),
    ],
)
def test_peaks(name, expected):
    found = peaks(nl.chip(name))
    names = ("cube_fp16_tflops", "vector_fp16_tflops", "gm_gb_per_s", "l2_gb_per_s")
    assert [found[name] for name in names] == pytest.approx(expected, rel=0.01)


def test_the_vendors_memory_roofs_do_not_follow_the_clock_and_name_the_other_kind():
    assert peaks(nl.chip("910B4"), 1650)["l2_gb_per_s"] == 4000
    assert "1,250 and 6,300 GB/s" in memory_roof_note("Ascend910B4")
    assert "estimates" in memory_roof_note("Ascend910A")


def test_a_chip_without_a_clock_has_no_peaks():
    assert peaks(nl.chip("Kirin9030")) == {}


@needs_corpus
@pytest.mark.parametrize(
    "path",
    [QWEN3, *ALEXNETS],
    ids=lambda path: "/".join(path.parts[-3:]),
)
def test_no_real_cube_kernel_is_missed_or_above_its_ceiling(path):
    profile = nl.load(path)
    cube = nl.roofline(profile).filter(pl.col("kind") != "elementwise")
    is_cube = pl.col("op_type").str.contains("MatMul|Conv|Attention")
    assert cube["kernels"].sum() == profile.kernels.filter(is_cube).height
    assert 0.5 < (cube["tflops"] / cube["peak_tflops"]).max() <= 1
    assert cube["peak_tflops"].null_count() == 0


def test_the_limit_follows_the_cases_that_the_browser_is_held_to():
    cases = json.loads((Path(__file__).parents[2] / "js/platform/limit-cases.json").read_text())
    columns = ["bound", "roof_share", "busiest_pipe", "pipe_share", "limit"]
    frame = pl.DataFrame(cases, columns, orient="row")
    assert frame.select(_limit()).to_series().to_list() == frame["limit"].to_list()
