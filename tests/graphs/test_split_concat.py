import random

import numpy as np
import pytest

import npulens as nl
from npulens.graphs.passes.copies import resolve_diff_dim
from npulens.graphs.sizes import as_shape, dense_strides


@pytest.mark.parametrize(
    ("source", "result", "expected"),
    [
        ([8, 6], [3, 6], (0, True)),
        ([1, 1, 8, 6], [1, 1, 2, 6], (2, True)),
        ([4, 10], [4, 5], (1, False)),
        (["s0", 10], ["s0", 5], (1, False)),
        (["2 * (s0 + 1)", 10], ["2 * s0 + 2", 5], (1, False)),
        ([1, 6], [4, 6], (0, True)),
        ([4, 6], [4, 6], (0, True)),
        ([-1, 10], [-1, 5], "the size of axis 0 is unknown"),
        ([4, 6], [4], "[4, 6] and [4] differ in their number of axes"),
    ],
)
def test_first_dim(source, result, expected):
    assert resolve_diff_dim(as_shape(source), as_shape(result)) == expected


def kernel_start(shape, parts, joined, *, strides=None):
    """Data → Load → Split → Concat."""
    builder = nl.GraphBuilder()
    builder.add("x", "Data", shape=shape, dtype="fp32", attrs={"index": 0})
    builder.add("load", "Load", "x", strides=strides)
    builder.add("split", "Split", "load", shapes=parts)
    builder.add("concat", "Concat", *(f"split:{i}" for i in range(len(parts))), shape=joined)
    return builder


def stored(builder, last="concat"):
    builder.add("y", "Output", builder.add("store", "Store", last))
    return builder.build()


def accesses(graph, op_type):
    nodes = [node for _, node in graph.walk() if node.op_type == op_type]
    return [(node.name, node.attrs.get("offset"), node.output_tensors[0].strides) for node in nodes]


def test_a_first_dim_split_becomes_loads_and_the_concat_stays():
    result = nl.eliminate_split_concat(stored(kernel_start([8, 6], [[3, 6], [5, 6]], [8, 6])))
    assert accesses(result.graph, "Load") == [("load_0", 0, (6, 1)), ("load_1", 18, (6, 1))]
    assert result.graph.node("concat").producers() == ["load_0", "load_1"]
    assert result.mapping.filter(old="x")["new"].to_list() == [
        f"x_splitforconvertload{k}" for k in (0, 1)
    ]
    assert result.findings.select("node", "outcome").rows() == [
        ("split", "removed"),
        ("concat", "not removable"),
    ]


def test_leading_ones_do_not_count_and_a_part_of_one_has_stride_zero():
    graph = stored(kernel_start([1, 8, 6], [[1, 2, 6], [1, 1, 6], [1, 5, 6]], [1, 8, 6]))
    found = [access[1:] for access in accesses(nl.eliminate_split_concat(graph).graph, "Load")]
    assert found == [(0, (0, 6, 1)), (12, (0, 0, 1)), (18, (0, 6, 1))]


def test_offsets_may_be_symbolic():
    graph = stored(kernel_start(["s0 + 4", "s1"], [["s0", "s1"], [4, "s1"]], ["s0 + 4", "s1"]))
    assert str(nl.eliminate_split_concat(graph).graph.node("load_1").attrs["offset"]) == "s0*s1"


def test_a_first_dim_concat_becomes_one_chain_per_input_and_the_split_stays():
    builder = kernel_start([4, 10], [[4, 5], [4, 5]], [8, 5])
    result = nl.eliminate_split_concat(stored(builder, builder.add("abs", "Abs", "concat")))
    assert accesses(result.graph, "Store") == [("store", 0, (5, 1)), ("store_split_1", 20, (5, 1))]
    assert result.graph.node("abs_split_1").inputs == (("split", 1),)
    assert result.graph.node("abs").output_tensors[0].shape == (4, 5)
    assert "Concat" not in result.graph.nodes["op_type"]
    assert result.mapping.filter(old="concat")["new"].to_list() == [None]


def refusals():
    yield stored(kernel_start([4, 10], [[4, 5]] * 2, [4, 10])), "it joins axis 1"
    yield stored(kernel_start([-1, 10], [[-1, 5]] * 2, [-1, 5])), "the size of axis 0 is unknown"
    yield kernel_start([4, 10], [[4, 5]] * 2, [8, 5]).build(), "its output has no consumer"
    builder = kernel_start([8, 6], [[4, 6]] * 2, [8, 6])
    yield stored(builder, builder.add("again", "Concat", "concat")), "the kernel has 2 Concats"
    builder = kernel_start([4, 10], [[4, 5]] * 2, [8, 5])
    yield (
        stored(builder, builder.add("sum", "Sum", "concat", shape=[1, 5])),
        "'sum' (Sum) may work across axis 0",
    )
    for feeder, inputs, cause in [
        ("Abs", ["split:0", "split:1"], "'split' is not fed by a single Load"),
        ("Load", ["split:0"], "its output 1 has no consumer"),
        ("Load", [], "the kernel needs both"),
    ]:
        builder = nl.GraphBuilder()
        builder.add("feeder", feeder, builder.add("x", "Data", shape=[8]))
        builder.add("split", "Split", "feeder", shapes=[[4], [4]])
        yield (
            stored(builder, builder.add("concat", "Concat", *inputs) if inputs else "split"),
            cause,
        )


@pytest.mark.parametrize(("graph", "cause"), list(refusals()))
def test_refusals_say_why_and_change_nothing(graph, cause):
    result = nl.eliminate_split_concat(graph)
    assert result.graph is graph
    assert (
        result.findings["reason"]
        .str.contains(f"Not removable, because {cause}", literal=True)
        .any()
    )


def test_outside_a_kernel_copies_stay_and_are_judged():
    builder = nl.GraphBuilder()
    builder.add("x", "Data", shape=[4, 24], dtype="fp32")
    builder.add("axis", "Const", shape=[], dtype="int32")
    builder.add("rows", "Split", "axis", "x", shapes=[[2, 24]] * 2)
    builder.add("wide", "ConcatV2", "x", "x", "axis", shape=[4, 48])
    builder.add("column", "Slice", "x", shape=[4, 1])
    builder.add("row part", "Slice", "x", shape=[1, 3])
    builder.add("stepped", "Slice", "x", None, None, None, None, shape=[2, 24])
    builder.add("stack", "Pack", "x", "x", shape=[2, 4, 24])
    result = nl.eliminate_split_concat(builder.build())
    assert result.graph is result.before
    assert result.findings["outcome"].to_list() == [
        "could be a view",
        "strided",
        "unaligned",
        "could be a view",
        "undecided",
        "undecided",
    ]


def evaluate(graph, arguments):
    """Runs a kernel on flat buffers, and returns the one that it stores to."""
    output = np.full(4000, np.nan)
    values = {}
    for _, node in graph.walk():
        inputs = [values[port.node][port.output] for port in node.inputs]
        tensor = node.output_tensors[0]
        strides = tensor.strides or dense_strides(tensor.shape)
        places = node.attrs.get("offset", 0) + np.tensordot(strides, np.indices(tensor.shape), 1)
        match node.op_type:
            case "Data":
                results = [arguments[node.attrs["index"]]]
            case "Load":
                results = [inputs[0][places]]
            case "Store":
                output[places] = inputs[0]
                results = inputs
            case "Output":
                results = []
            case "Split":
                axis = node.attrs["axis"]
                ends = np.cumsum([part.shape[axis] for part in node.output_tensors])
                results = np.split(inputs[0], ends[:-1], axis)
            case "Concat":
                results = [np.concatenate(inputs, node.attrs["axis"])]
            case name:
                results = [getattr(np, name)(*inputs)]
        assert node.op_type in ("Data", "Output") or results[0].shape == tensor.shape
        values[node.name] = results
    return output


def random_kernel(rng):
    """Strided loads, side inputs that are whole, broadcast or shared, and either rewrite."""
    builder = nl.GraphBuilder()
    lead = [1] * rng.randrange(2)
    axis, count, width = len(lead), rng.randint(2, 4), rng.randint(1, 4)

    def load(name, shape):
        builder.add(f"{name}_data", "Data", shape=shape, attrs={"index": name})
        strides = dense_strides(shape, row_unit=rng.choice([1, 8]))
        return builder.add(
            name, "Load", f"{name}_data", strides=strides, attrs={"offset": rng.randrange(9)}
        )

    if rng.random() < 0.5:
        parts = [[*lead, rng.randint(1, 4), width] for _ in range(count)]
        whole, split_axis = [*lead, sum(part[axis] for part in parts), width], axis
    else:
        parts = [[*lead, rng.randint(2, 4), width]] * count
        whole, split_axis = [*parts[0][:-1], width * count], axis + 1
    builder.add("split", "Split", load("main", whole), shapes=parts, attrs={"axis": split_axis})
    row = load("row", [*lead, 1, width])
    inputs = [
        builder.add(f"add{k}", "add", f"split:{k}", row) if rng.random() < 0.5 else f"split:{k}"
        for k in range(count)
    ]
    if rng.random() < 0.5:
        parts, inputs = [*parts, [*lead, 1, width]], [*inputs, row]
    joined = [*lead, sum(part[axis] for part in parts), width]
    last = builder.add("concat", "Concat", *inputs, shape=joined, attrs={"axis": axis})
    sides = [row, last, builder.add("side", "sin", load("whole", joined))]
    for step in range(rng.randrange(4)):
        last = builder.add(
            f"step{step}", rng.choice(["multiply", "subtract"]), last, rng.choice(sides)
        )
    builder.add("store", "Store", last, strides=dense_strides(joined, row_unit=rng.choice([1, 8])))
    builder.add("y", "Output", "store")
    if rng.random() < 0.3:
        builder.add("copy", "Store", "main", attrs={"offset": 2000})
    return builder.build()


def test_a_kernel_computes_the_same_values_after_either_rewrite():
    noise = np.random.default_rng(0)
    arguments = {name: noise.normal(size=1000) for name in ("main", "row", "whole")}
    removed = []
    for seed in range(200):
        graph = random_kernel(random.Random(seed))
        result = nl.eliminate_split_concat(graph)
        removed.append(result.findings.filter(outcome="removed")["node"].item())
        assert removed[-1] not in result.graph.nodes["name"]
        np.testing.assert_array_equal(evaluate(result.graph, arguments), evaluate(graph, arguments))
    assert set(removed) == {"split", "concat"}
