import polars as pl

import npulens as nl
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.graphs.files import kernel
from tests.platforms import load_kernels


def layout_findings(profile):
    return nl.advise(profile).filter(pl.col("advisor").is_in(["reduce_layout", "split_concat"]))


def test_findings_are_estimates_ranked_by_time_and_placed_at_the_costliest_kernel():
    findings = layout_findings(
        load_kernels(
            kernel("a", "ReduceSum", 10, inputs="4096,3;1", outputs="4096", dtype="FLOAT16;INT64"),
            kernel("b", "ReduceSum", 30, inputs="4096,3;1", outputs="4096", dtype="FLOAT16;INT64"),
            kernel("c", "ConcatD", 50, inputs="1;1", outputs="2"),
            kernel("d", "Slice", 5, inputs="4,24;2;2", outputs="4,1"),
        )
    )
    assert findings.select("title", "count", "time_ns", "start_ns").rows() == [
        ("ConcatD [1] [1] → [2] could be a view", 1, 50_000, 2_000_000),
        ("ReduceSum [4096, 3] → [4096] wastes 81% on padding", 2, 40_000, 1_000_000),
        ("Slice [4, 24] → [4, 1] moves unaligned blocks", 1, 5_000, 3_000_000),
    ]
    assert findings["is_estimate"].all()
    assert findings["advice"].str.contains("estimate").all()


def test_ambiguous_axes_show_every_candidate():
    [row] = layout_findings(
        load_kernels(kernel("a", "ReduceMax", inputs="3,3;1", outputs="3"))
    ).to_dicts()
    assert "may waste" in row["title"]
    assert ["axes [0]: RA" in row["advice"], "axes [1]: AR" in row["advice"]] == [True, True]


def test_aligned_packed_and_undecidable_kernels_are_left_alone():
    profile = load_kernels(
        kernel("a", "ReduceSum", inputs="32,1000;1", outputs="1,1000"),
        kernel("b", "ReduceSum", inputs="3", outputs=""),
        kernel("c", "ReduceSum", inputs="64,3", outputs="64", layout="FRACTAL_NZ"),
        kernel("d", "ConcatD", inputs="64,8;64,8", outputs="64,16"),
        kernel("e", "StridedSlice", inputs="8,4", outputs="4,4"),
        kernel("f", "Slice", inputs="", outputs=""),
    )
    assert layout_findings(profile).is_empty()


@needs_corpus
def test_real_kernel_tables():
    qwen = layout_findings(nl.load(CORPUS / "profiles/msinsight/st/level2/rank_0_ascend_pt"))
    assert qwen.select("title", "count", "time_ns").rows() == [
        ("Slice [4, 24] → [4, 1] moves unaligned blocks", 24, 45_300)
    ]
    alexnet = layout_findings(nl.load(ALEXNET))
    assert alexnet["title"][0] == "ReduceSum [32, 256, 169] → [256] needs a reordered load"
    assert alexnet["count"].sum() == 5
