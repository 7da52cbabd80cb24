import numpy as np
import pytest

import npulens as nl
from npulens.graphs.sizes import as_size
from tests.graphs.files import edge_names, kernel
from tests.platforms import load_kernels


def test_the_builder_passes_shapes_on_and_wires_ports():
    body = nl.GraphBuilder("body")
    body.add("x", "Data")
    builder = nl.GraphBuilder()
    builder.add("x", "Data", shape=["s0", -1, 6], dtype="torch.float16")
    builder.add("cut", "Split", "x", shapes=[[2], [4]], subgraphs=[body.build()])
    builder.add("abs", "Abs", "cut:1", after=["x"])
    graph = builder.build()
    assert graph.nodes.select("shape", "dtype").rows() == [
        ("[s0, ?, 6]", "FLOAT16"),
        ("[2]", "FLOAT16"),
        ("[4]", "FLOAT16"),
        (None, None),
    ]
    assert edge_names(graph) == [("x", 0, "cut", 0), ("cut", 1, "abs", 0), ("x", None, "abs", None)]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("x", "Abs"), {}, "already a node"),
        (("y", "Abs", "z"), {}, "no node named 'z'"),
        (("y", "Abs", "x:1"), {}, "no output 1"),
        (("y", "Abs"), {"shape": [1.5]}, "A size is"),
        ((1, "Abs"), {}, "are text"),
        (("y", "Abs"), {"shape": [1], "shapes": [[2]]}, "not both"),
        (("y", "Load"), {"shape": [2, 2], "strides": [1]}, "one stride for each axis"),
    ],
)
def test_the_builder_refuses_mistakes(arguments, options, message):
    builder = nl.GraphBuilder()
    builder.add("x", "Data")
    with pytest.raises(nl.InputError, match=message):
        builder.add(*arguments, **options)


def test_a_symbolic_size_is_parsed_and_never_run():
    assert as_size("(s0 * 2) + s0") == 3 * as_size("s0")
    assert as_size("exit()").name == "exit()"


def test_kernels_join_by_name_then_bare_name_then_original_name_and_count_once():
    builder = nl.GraphBuilder()
    builder.add("fused", "Conv2D", attrs={"_datadump_original_op_names": ["relu", "add"]})
    builder.add("add", "Add")
    builder.add("/mul", "Mul")
    builder.add("idle", "Data")
    rows = [("add", 1), ("add", 2), ("mul", 4), ("relu", 8), ("other", 5)]
    join = nl.join_kernels(
        builder.build(), load_kernels(*(kernel(name, dur=dur) for name, dur in rows))
    )
    assert join.nodes.select("kernels", "device_ns").rows() == [
        (1, 8000),
        (2, 3000),
        (1, 4000),
        (None, None),
    ]
    assert (join.matched_share, join.unmatched["name"].to_list()) == (0.75, ["other"])


def test_a_profile_without_kernels_matches_an_unknown_share(llama):
    builder = nl.GraphBuilder()
    builder.add("add", "Add")
    assert nl.join_kernels(builder.build(), llama).matched_share is None


def test_a_dtype_may_be_a_numpy_class():
    builder = nl.GraphBuilder()
    builder.add("x", "Data", dtype=np.float32)
    assert builder.build().nodes["dtype"].to_list() == ["FLOAT"]
    assert nl.reduce_block([4, 3], 1, np.float16).dtype == "FLOAT16"


@pytest.mark.parametrize("size", ["3/2", "1.5"])
def test_a_size_that_is_not_whole_is_refused(size):
    with pytest.raises(nl.InputError, match="positive and whole"):
        nl.reduce_block([size, 4], 0, "fp16")


@pytest.mark.parametrize(
    "run", [nl.cluster_tf_ops, nl.merge_reduce_axes, nl.eliminate_split_concat, nl.join_kernels]
)
def test_a_path_in_place_of_a_graph_names_the_loader(run):
    with pytest.raises(nl.InputError, match=r"Graph, not a str.*nl\.load_graph"):
        run("dump.txt", profile=None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: nl.load_graph(graph), "not a Graph"),
        (lambda graph: nl.GraphView(graph, passes=5), "passes takes results"),
        (lambda graph: nl.merge_reduce_axes(graph, chip=910), "A chip is a name"),
        (lambda graph: nl.cluster_tf_ops(graph, auto_threads=None), "auto_threads is"),
        (lambda graph: nl.GraphBuilder().add("x", "If", subgraphs=graph), "list of built graphs"),
        (lambda graph: nl.PlatformInspector(graph), "not a Graph"),
        (lambda _: nl.merged_reduce_shape([4], [1], [0], "fp16"), "bytes of an element"),
        (lambda _: nl.reduce_params(4, 1, 1, 0, 2, pattern="AR"), "A shape is a list"),
        (lambda _: nl.ReduceExplainer([2] * 9, 0, "fp16"), "1 to 8 axes"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(nl.InputError, match=message):
        call(nl.GraphBuilder().build())
