import re

import polars as pl
import pytest

import npulens as nl
from npulens.advice.written_kernels import REDUCING_OPS, is_written
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.graphs.files import kernel
from tests.platforms import load_kernels
from tests.traces import launch, load_events, span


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
    assert re.findall(r"over axis (\d)", row["advice"]) == ["0", "1"]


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


@pytest.mark.parametrize(
    ("name", "op_type", "is_reported"),
    [
        ("aclnnReduceSum_ReduceSumOpAiCore_ReduceSum", "ReduceSum", True),
        ("aclnnMean_ReduceMeanAiCore_ReduceMean", "ReduceMean", True),
        ("aclnnConvolutionBackward_ReduceSumOpAiCore_ReduceSum", "ReduceSum", False),
        ("aclnnMseLoss_ReduceMeanAiCore_ReduceMean", "ReduceMean", False),
        ("Gradients/Default/Dense/ReduceSum-op7", "ReduceSum", False),
        ("aclnnCat_ConcatD_ConcatD", "ConcatD", True),
        ("aclnnLstm_ConcatD_ConcatD", "ConcatD", False),
        ("aclnnMul_SliceAiCore_Slice", "Slice", True),
        ("aclnnConvolution_SliceAiCore_Slice", "Slice", False),
    ],
)
def test_a_kernels_name_tells_when_it_runs_inside_another_op(name, op_type, is_reported):
    shapes = {"ConcatD": ("1;1", "2"), "Slice": ("4,24;2;2", "4,1")}
    inputs, outputs = shapes.get(op_type, ("4096,3;1", "4096"))
    profile = load_kernels(kernel(name, op_type, inputs=inputs, outputs=outputs))
    assert layout_findings(profile).height == is_reported


@pytest.mark.parametrize(
    ("callers", "is_asked_for"),
    [
        (["aten::sum"], True),
        (["nn.Module: Conv2d_0", "aten::linalg_vector_norm"], True),
        (["aten::convolution_backward"], False),
        (["aten::cross_entropy_loss", "aten::sum"], False),
        (["autograd::engine::evaluate_function: AddmmBackward0", "aten::sum"], False),
        (["Optimizer.step#Lamb.step", "aten::sum"], False),
    ],
)
def test_only_a_reduce_that_the_model_calls_is_its_to_change(callers, is_asked_for):
    events = [span(name, depth, 50 - 2 * depth) for depth, name in enumerate(callers)]
    profile = load_events([*events, *launch(1, 10, 60, 5)])
    assert is_written(profile, profile.kernels, pl.lit(REDUCING_OPS)).to_list() == [is_asked_for]


@needs_corpus
def test_real_kernel_tables():
    qwen = layout_findings(nl.load(CORPUS / "profiles/msinsight/st/level2/rank_0_ascend_pt"))
    assert qwen.select("title", "count", "time_ns").rows() == [
        ("Slice [4, 24] → [4, 1] moves unaligned blocks", 24, 45_300)
    ]
    # Its badly laid out reduces all sum a bias's gradient inside convolution_backward.
    assert layout_findings(nl.load(ALEXNET)).is_empty()
