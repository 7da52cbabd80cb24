import gc
import weakref

import pytest

import npulens as nl
from npulens.views.core.models import bundle
from npulens.views.graph.groups import ROOT, fold
from npulens.wire import encode
from tests.graphs.files import kernel
from tests.platforms import load_kernels


def paths(graph, clusters=()):
    """Each node's groups, outermost first."""
    tree = fold(graph, clusters)
    count = graph.nodes.height

    def path(item):
        parent = tree.parents[item]
        return [] if parent == ROOT else [*path(parent), tree.groups[parent - count].label]

    return {name: path(index) for index, name in enumerate(graph.nodes["name"])}


def test_nodes_fold_by_subgraph_scope_and_cluster():
    body = nl.GraphBuilder("body")
    body.add("inner", "Abs")
    builder = nl.GraphBuilder("root")
    for name in ("/a/b/x", "/a/b/y", "lone/z", "c/d/p", "c/e/q", "c/r"):
        builder.add(name, "Abs")
    builder.add("call", "If", subgraphs=[body.build()])
    assert paths(builder.build(), [("root", ["c/d/p", "c/e/q"])]) == {
        "/a/b/x": ["a/b"],
        "/a/b/y": ["a/b"],
        "lone/z": [],
        "c/d/p": ["c", "cluster"],
        "c/e/q": ["c", "cluster"],
        "c/r": ["c"],
        "call": [],
        "inner": ["body"],
    }


def test_a_long_flat_graph_folds_into_runs_with_each_weight_beside_its_reader():
    builder = nl.GraphBuilder()
    weights = [builder.add(f"w{index}", "Const") for index in range(300)]
    last = builder.add("x", "Data")
    for index, weight in enumerate(weights):
        last = builder.add(f"n{index}", "Mul", last, weight)
    found = paths(builder.build())
    assert (found["w0"], found["n0"], found["w298"]) == (["1 to 40"], ["1 to 40"], ["561 to 600"])


def test_no_message_of_a_large_graph_exceeds_two_megabytes():
    builder = nl.GraphBuilder()
    names = [builder.add(f"{index}{'n' * 1000}", "Split") for index in range(4000)]
    view = nl.GraphView(builder.build())
    source = view._source
    asked = [ask for question, ask in source.recorded() if question == "stage"]
    answers = [source.stage(**ask) for ask in asked]
    assert max(map(len, [view._summary, *map(encode, answers)])) < 2e6
    pieces = [answer for ask, answer in zip(asked, answers, strict=True) if ask["step"] == 2]
    assert [name for piece in pieces for name in piece["nodes"]["name"]] == names
    assert [name for piece in pieces for name in piece["findings"]["node"]] == names


def test_a_view_takes_one_result_alone_and_a_name_of_any_depth():
    builder = nl.GraphBuilder()
    builder.add("scope/" * 2000 + "x", "Data")
    graph = builder.build()
    view = nl.GraphView(graph, passes=nl.merge_reduce_axes(graph))
    assert view._source.summary()["passes"] == ["Reduce axis merging"]


def test_a_closed_view_lets_go_of_its_graph_and_profile():
    view = nl.GraphView(nl.GraphBuilder().build(), profile=load_kernels(kernel("x", "Abs")))
    held = [weakref.ref(view.graph), weakref.ref(view.profile)]
    view.close()
    gc.collect()
    assert ([ref() for ref in held], repr(view)) == ([None, None], "GraphView(closed)")


def test_the_layout_library_is_in_no_other_views_bundle():
    view = nl.GraphView(nl.sample_graph())
    assert b"ranker" in view._summary
    assert b"ranker" not in bundle().data


@pytest.mark.parametrize(
    "typed",
    ["4096, 3", "[4096,3]", "(4096, 3,)", "4096x3", " 4096 3", "4096 × 3", "4096 x3", "4096X3"],
)
def test_the_explainer_reads_shapes_as_people_type_them(typed):
    source = nl.ReduceExplainer([2, 2, 2], [1, 2], "fp16")._source
    assert source.explanation(typed, [1, 2], "FLOAT16")["reduce"] == {
        "shape": "4096, 3",
        "axes": [1],
        "dtype": "FLOAT16",
    }


def test_the_explainer_keeps_an_expression_whole_and_takes_no_sign_for_a_symbol():
    view = nl.ReduceExplainer(["s0 + 4"], 0, "fp16")
    assert view.block == nl.reduce_block(["s0 + 4"], 0, "fp16")
    for typed in ("batch × 3", "batch x 3", "batch 3"):
        assert view._source.explanation(typed, [1], "FLOAT16")["sizes"] == ["batch", 3]
