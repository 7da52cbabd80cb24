import json
from dataclasses import asdict

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import npulens as nl
from npulens.graphs.passes.reduce_block import candidate_axes
from tests.corpus import CORPUS, needs_corpus
from tests.graphs.files import TF_TEXT, kernel, load_graph_text
from tests.platforms import TOY_CHIP, load_kernels


def vectors(table):
    found = json.loads((CORPUS / "graphs/reduce_vectors.json").read_text())[table]
    return [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]]


@needs_corpus
def test_plans_agree_with_the_compilers():
    for row in vectors("plans"):
        source, destination = (
            [1 - zero for zero in row.pop(side)] for side in ("src_zero", "dst_zero")
        )
        plan = nl.merged_reduce_plan(source, destination)
        assert (plan is not None) == row.pop("valid")
        assert plan is None or json.loads(json.dumps(asdict(plan))) == row


@needs_corpus
def test_shapes_agree_with_the_compilers():
    for row in vectors("shapes"):
        *arguments, is_valid, first, last = row.values()
        assert nl.merged_reduce_shape(*arguments) == ((first, last) if is_valid else None)


@needs_corpus
def test_parameters_agree_with_the_compilers():
    for row in vectors("params"):
        arguments = list(row.values())[:5]
        options = {
            "pattern": row["pattern"],
            "multi_reduce": row["need_multi_reduce"],
            "merge_times": row["merge_times_in"],
        }
        if not row["ok"]:
            with pytest.raises(nl.InputError):
                nl.reduce_params(*arguments, **options)
            continue
        params = nl.reduce_params(*arguments, **options)
        for name in ("merge_mode", "merge_size", "merge_times"):
            assert getattr(params, name) == row[name]
        assert params.merged_dims == ((row["first"], row["last"]) if row["merged_valid"] else None)


def test_multi_reduce_combines_by_copy_and_needs_its_count():
    tile = ([4, 3], [8, 1], [4, 1], [1, 0], 4)
    params = nl.reduce_params(*tile, pattern="AR", multi_reduce=True, merge_times=5)
    assert (params.merge_mode, params.merge_size, params.merge_times, params.merged_dims) == (
        "Copy",
        4,
        5,
        (4, 8),
    )
    with pytest.raises(nl.InputError, match="merge_times"):
        nl.reduce_params(*tile, pattern="AR", multi_reduce=True)


@pytest.mark.parametrize(
    ("shape", "axes", "dtype", "expected", "waste"),
    [
        ([4096, 3], 1, "fp16", ("AR", 4096, 16), 0.8125),
        ([32, 1000], 0, "fp32", ("RA", 32, 1000), 0),
        ([4, 5, 6], [1, 2], "float32", ("AR", 4, 32), 0.0625),
        ([4, 5, 6], None, "FLOAT", ("AR", 1, 120), 0),
        ([8, 4, 6], 1, "DT_FLOAT", ("RA", 4, 64), 0.25),
        (np.array([32, 256, 169]), [0, -1], np.dtype("float32"), ("AR", 256, 5632), 0.0398),
        ([8, 5, 1], 1, "fp32", ("AR", 8, 8), 0.375),
        ([8, 1], 1, "fp32", ("copy", 1, 8), 0),
    ],
)
def test_worked_blocks(shape, axes, dtype, expected, waste):
    block = nl.reduce_block(shape, axes, dtype)
    assert (block.pattern, block.first, block.last) == expected
    assert block.waste == pytest.approx(waste, abs=1e-4)


@given(st.lists(st.tuples(st.integers(2, 40), st.booleans()), min_size=1, max_size=5))
def test_symbols_give_what_their_values_give(axes):
    sizes = [size for size, _ in axes]
    reduced = [axis for axis, (_, is_reduced) in enumerate(axes) if is_reduced] or [0]
    symbols = sympy.symbols(f"s:{len(axes)}")
    symbolic, concrete = (nl.reduce_block(shape, reduced, "fp16") for shape in (symbols, sizes))
    values = dict(zip(symbols, sizes, strict=True))
    assert sympy.Tuple(symbolic.first, symbolic.last).subs(values) == (
        concrete.first,
        concrete.last,
    )
    assert concrete.waste == pytest.approx(1 - np.prod(sizes) / (concrete.first * concrete.last))


def test_fit_is_unknown_without_a_chip_or_with_symbols():
    ub_floats = nl.chip("910B3").memory_bytes("UB") // 4
    fits = [
        nl.reduce_block([size], 0, "fp32", chip="910B3").fits_ub
        for size in (ub_floats, ub_floats + 1, "s0")
    ]
    assert fits == [True, False, None]
    assert nl.reduce_block([8], 0, "fp32").fits_ub is None
    assert nl.reduce_block([ub_floats], 0, "fp32", chip=TOY_CHIP).fits_ub is False


@pytest.mark.parametrize(
    "arguments", [([4, -1], 0, "fp32"), ([4], 1, "fp32"), ([4], 0, "int4"), ("4,3", 0, "fp32")]
)
def test_bad_blocks_are_refused(arguments):
    with pytest.raises(nl.InputError):
        nl.reduce_block(*arguments)


@pytest.mark.parametrize(
    ("shape", "output", "expected"),
    [
        ([32, 256, 169], [256], [(0, 2)]),
        ([32, 4096], [1, 4096], [(0,)]),
        ([4096, 1, 151936], [4096, 1], [(2,)]),
        ([160], [1], [(0,)]),
        ([4, 5], [1], [(0, 1)]),
        ([64, 64], [64], [(0,), (1,)]),
        ([64, 64], [64, 1], [(1,)]),
        ([4, 5], [3], []),
    ],
)
def test_axes_are_inferred_from_shapes(shape, output, expected):
    assert candidate_axes(shape, output) == expected


def test_the_pass_annotates_reduces_and_ranks_them_by_time():
    builder = nl.GraphBuilder()
    builder.add("x", "Data", shape=[12, 12], dtype="fp32")
    builder.add("given", "ReduceSumD", "x", shape=[12], attrs={"axes": [0]})
    builder.add("lost", "ReduceMax", "x", shape=[12])
    builder.add("dynamic", "ReduceMax", builder.add("y", "Data", shape=[-1, 4]))
    builder.add("collective", "ReduceScatter", "x")
    graph = builder.build()
    result = nl.merge_reduce_axes(
        graph, profile=load_kernels(kernel("given", dur=1), kernel("lost", dur=2))
    )
    assert result.findings.select("node", "outcome", "pattern", "device_ns").rows() == [
        ("lost", "ambiguous", "RA", 2000),
        ("lost", "ambiguous", "AR", 2000),
        ("given", "padded", "RA", 1000),
        ("dynamic", "unknown", None, None),
    ]
    assert result.graph.node("given").attrs["merged_block"] == "RA 12 × 16"
    assert "merged_block" not in graph.node("given").attrs


def test_axes_come_from_a_constant_input():
    findings = nl.merge_reduce_axes(load_graph_text(TF_TEXT)).findings
    assert findings.select("pattern", "block", "waste").rows() == [("AR", "8 × 16", 0.8125)]


@pytest.mark.parametrize(
    ("axes", "advice"),
    [(1, "Lay the tensor out with it first or last."), ([0, 2], "Make the reduced axes adjacent.")],
)
def test_only_a_reduce_over_several_axes_is_told_to_make_them_adjacent(axes, advice):
    [said] = nl.reduce_block([8, 8, 8], axes, "fp32").advice()
    assert said.endswith(advice)


def test_an_unknown_shape_is_traced_to_the_node_that_lost_it():
    builder = nl.GraphBuilder()
    builder.add("x", "Data", shape=[-1, 4], dtype="fp32")
    builder.add("ids", "Data", shape=[64], dtype="int64")
    builder.add("from_input", "ReduceSum", builder.add("abs", "Abs", "x"))
    builder.add("from_data", "ReduceSum", builder.add("unique", "Unique", "ids", shape=[-1]))
    builder.add(
        "sizes", "ReduceProd", builder.add("s", "Const", shape=[2], dtype="int32"), shape=[]
    )
    findings = nl.merge_reduce_axes(builder.build()).findings
    reasons = dict(findings.select("node", "reason").rows())
    assert "the input 'x' (Data), which has the shape [?, 4]. Give" in reasons["from_input"]
    assert "'unique' (Unique) depends on the data" in reasons["from_data"]
    assert findings["outcome"].to_list() == ["unknown", "unknown", "sizes only"]


@needs_corpus
def test_in_a_real_tensorflow_graph_only_what_follows_an_unshaped_input_is_unknown():
    graph = nl.load_graph(CORPUS / "graphs/tf_mnist_train.pbtxt.gz")
    for node, outcome, reason in (
        nl.merge_reduce_axes(graph).findings.select("node", "outcome", "reason").rows()
    ):
        assert (outcome == "merged") == ("/summaries/" in node)
        assert outcome != "unknown" or "-input' (Placeholder), which has no shape" in reason
