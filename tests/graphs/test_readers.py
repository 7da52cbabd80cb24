import gzip
import json
import sys
from collections import Counter

import pytest
from google.protobuf import text_format
from onnx import TensorProto, helper

import npulens as nl
from npulens.graphs.model import Port, Tensor
from npulens.graphs.order import topological
from npulens.graphs.readers.tf_schema import graph_def_class
from tests.corpus import CORPUS, needs_corpus
from tests.graphs.files import GE_OPS, GE_PROTO, TF_TEXT, edge_names, load_graph_text

GRAPHS = CORPUS / "graphs"


def onnx_model():
    def value(name, shape, kind=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, shape)

    def branch(name):
        nodes = [helper.make_node("Neg", ["r"], [name])]
        return helper.make_graph(nodes, "branch", [], [value(name, None)])

    nodes = [
        helper.make_node("Clip", ["x", "", ""], ["c"]),
        helper.make_node("ReduceSum", ["c", "axes"], ["r"], "sum", keepdims=0),
        helper.make_node(
            "If", ["flag"], ["y"], "if", then_branch=branch("a"), else_branch=branch("b")
        ),
    ]
    inputs = [value("x", ["batch", 3]), value("flag", [], TensorProto.BOOL)]
    axes = helper.make_tensor("axes", TensorProto.INT64, [1], [1])
    return helper.make_model(helper.make_graph(nodes, "net", inputs, [value("y", None)], [axes]))


def test_ge_proto_gives_ports_tensors_attributes_and_subgraphs():
    graph = load_graph_text(GE_PROTO)
    assert (graph.format, graph.warnings) == ("ge_proto", ())
    assert edge_names(graph) == [
        ("x", 0, "net/sum:a", 0),
        ("axes", 0, "net/sum:a", 1),
        ("axes", None, "net/sum:a", None),
        ("net/sum:a", 0, "out", 0),
    ]
    assert graph.edges["control"].to_list() == [False, False, True, False]
    node = graph.node("net/sum:a")
    assert node.input_tensors == (
        Tensor((None, 3), "FLOAT16", "ND"),
        Tensor((1,), "INT32", values=(1,)),
    )
    assert node.output_tensors == (Tensor(None, "FUTURE9"),)
    assert (node.engine, node.subgraphs) == ("DNN_VM_AICPU", ("body",))
    assert (node.attrs["keep_dims"], node.attrs["note"]) == (True, ("中", 'a "}" \\'))
    assert graph.node("x", subgraph="body").output_tensors[0].shape == ()
    with pytest.raises(TypeError):
        node.attrs["keep_dims"] = False


@pytest.mark.parametrize(
    "save",
    [
        lambda data: gzip.compress(data),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: b"\n\n\n# a comment with op: 'x'\n" + data.replace(b"\n", b" "),
    ],
)
def test_the_way_a_file_is_saved_and_named_changes_nothing(save):
    assert load_graph_text(save(GE_PROTO.encode()), "model.onnx") == load_graph_text(GE_PROTO)


def test_ge_onnx_reads_flat_json_and_auto_fused_tensors():
    desc = json.dumps(json.dumps({"dtype": "DT_BF16", "shape": [2, 4], "layout": "ND"}))
    groups = json.dumps(
        'asc { repeats: "(2 * s0)" repeats: "4" strides: "4" strides: "1" vectorized_strides: "8" }'
    )
    graph = load_graph_text(f"""ir_version: 6 graph {{
      node {{ name: "a" op_type: "ge:Load" attribute {{ name: "flag" type: INT }}
        attribute {{ name: "output_desc_dtype:0" s: "DT_FLOAT" type: STRING }}
        attribute {{ name: "output_desc_attr_groups:0" s: {groups} type: STRING }}
        attribute {{ name: "output_desc_1" s: {desc} type: STRING }} }}
      node {{ name: "b" op_type: "ge:Abs" input: "a:1" input: "a:-1" }}
      node {{ name: "inner" op_type: "subgraph" attribute {{ name: "graph" type: GRAPH
        g {{ node {{ name: "c" op_type: "ge:Data" }} }} }} }} name: "root" }}""")
    assert graph.nodes.select("subgraph", "op_type").rows() == [
        ("root", "Load"),
        ("root", "Abs"),
        ("inner", "Data"),
    ]
    assert edge_names(graph) == [("a", 1, "b", 0), ("a", None, "b", None)]
    assert list(map(str, graph.node("a").output_tensors)) == [
        "[2*s0, 4] FLOAT strides [4, 1]",
        "[2, 4] BF16 ND",
    ]
    assert dict(graph.node("a").attrs) == {"flag": 0}


def test_torchair_text_has_unknown_shapes_where_it_has_none():
    graph = load_graph_text(GE_OPS + 'op { name: "y" type: "Abs" output_desc { name: "y" } }')
    assert (graph.format, graph.nodes.height) == ("torchair", 5)
    assert graph.node("y").output_tensors[0].shape is None
    assert "not in the file: 1, first 'body'" in graph.warnings[0]


def test_torchair_pbtxt_unwraps_its_nested_text():
    traced = b"Tensor(dtype=torch.bfloat16, shape=torch.Size([s0, 8])"
    meta = b'attr { key: "_meta" value { s: "%b" } }' % traced
    graph = load_graph_text(rf"""
      node {{ name: "x" op: "Data"
        attr {{ key: "[o]y" value {{ s: 'dtype: DT_FLOAT\nshape {{\n dim: 4\n}}\n' }} }} }}
      node {{ name: "cat" op: "ConcatD" input: "x:0" input: "^x"
        attr {{ key: "concat_dim" value {{ s: 'i: 1\n' }} }}
        attr {{ key: "[o]y" value {{ s: {repr(meta)[1:]} }} }} }}""")
    node = graph.node("cat")
    assert (graph.format, node.attrs["concat_dim"], node.control_inputs) == ("torchair", 1, ("x",))
    assert (str(node.input_tensors[0]), str(node.output_tensors[0])) == (
        "[4] FLOAT",
        "[s0, 8] BF16",
    )


def test_tensorflow_reads_alike_as_text_and_as_binary():
    numbered = (
        TF_TEXT.replace("DT_HALF_REF", "119").replace("DT_HALF", "19").replace("DT_INT32", "3")
    )
    binary = text_format.Parse(numbered, graph_def_class()()).SerializeToString()
    graph = load_graph_text(TF_TEXT)
    assert load_graph_text(binary).subgraphs == graph.subgraphs
    node = graph.node("sum")
    assert (node.inputs, node.control_inputs) == ((Port("x"), Port("axis")), ("x",))
    assert node.input_tensors == (Tensor((8, 3), "FLOAT16"), Tensor((), "INT32", values=(-1,)))
    with pytest.raises(nl.InputError, match="TensorFlow GraphDef, but is cut off"):
        load_graph_text(binary[:-3])


@pytest.mark.parametrize("write", [lambda model: model.SerializeToString(), str])
def test_onnx_infers_shapes_and_reads_branches(write):
    graph = load_graph_text(write(onnx_model()))
    assert graph.nodes["name"].to_list() == ["Clip_0", "sum", "if", "Neg_0", "Neg_0"]
    assert edge_names(graph) == [("Clip_0", 0, "sum", 0)]
    assert list(map(str, graph.node("sum").input_tensors)) == [
        "[batch, 3] FLOAT",
        "[1] INT64 = [1]",
    ]
    assert graph.node("if").subgraphs == tuple(part.name for part in graph.subgraphs[1:])
    assert nl.merge_reduce_axes(graph).findings["block"].to_list() == ["batch × 8"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ('{"traceEvents": [{"op": "x"}]}', "line 1: this is not a graph file"),
        ("Name,Type\nop {,1", "not a graph file"),
        (GE_PROTO.encode("utf-16"), "UTF-16"),
        (GE_PROTO[: GE_PROTO.index("keep_dims") - 8], "line 10: the file is cut off"),
        (GE_PROTO[: GE_PROTO.index("keep_dims")], "line 10: the file is cut off"),
        (
            GE_PROTO.replace('type: "Const"', "<<<<<<< HEAD"),
            "line 4: '<<<<<<< HEAD' is not protobuf",
        ),
        (
            GE_PROTO.replace("dim: 3", "dim: three"),
            "line 3: the block that ends here has a bad value",
        ),
        ("graph { op { " + "a { " * 1000, "line 1"),
        (gzip.compress(GE_PROTO.encode())[:-20], "cut-off or damaged gzip"),
        (onnx_model().SerializeToString()[:100], "byte 100 or before"),
        (str(onnx_model())[:200], r"line \d+"),
        (b"\x08\x01\x12\x80\x01" + bytes(128), "SavedModel"),
        (GE_PROTO.replace('name: "root"', "name: 3"), "field 'name' is not text"),
        (TF_TEXT + 'node: "x"', "field 'node' is not a block"),
    ],
    ids=range(15),
)
def test_bad_files_are_refused_with_the_place(content, message):
    with pytest.raises(nl.InputError, match=f"^graph.txt.*{message}"):
        load_graph_text(content)


@pytest.mark.parametrize("value", ["b: true", "shape {}", "list { i: 3 }"])
def test_a_damaged_binary_graphdef_is_refused_at_its_node(value):
    spelt = f'node {{ name: "a" op: "Abs" attr {{ key: "_output_shapes" value {{ {value} }} }} }}'
    with pytest.raises(nl.InputError, match="node 'a': its _output_shapes"):
        load_graph_text(text_format.Parse(spelt, graph_def_class()()).SerializeToString())


def test_a_damaged_onnx_model_reports_lost_tensors_and_survives_odd_axes():
    model = onnx_model()
    assert load_graph_text(model.SerializeToString()).warnings == ()
    model.graph.node[0].input[0] = "gone"
    model.graph.node[1].attribute.append(helper.make_attribute("axes", ["last"]))
    model.graph.value_info.append(helper.make_tensor_value_info("c", TensorProto.FLOAT, [4, 3]))
    graph = load_graph_text(model.SerializeToString())
    assert "missing tensor are left unconnected: 1, the first 'gone'" in graph.warnings[-1]
    assert nl.merge_reduce_axes(graph).findings["block"].to_list() == ["4 × 8"]


def test_an_impossible_port_is_reported_as_a_missing_producer():
    graph = load_graph_text('node { name: "a" op: "Abs" input: "a:99999999999" }')
    assert (graph.edges.height, "'a:99999999999'" in graph.warnings[0]) == (0, True)


def test_an_onnx_name_that_is_not_utf8_is_still_text():
    graph = load_graph_text(onnx_model().SerializeToString().replace(b"sum", b"s\xffm"))
    assert graph.nodes["name"][1] == "s\ufffdm"


def test_a_folder_or_missing_file_is_refused(tmp_path):
    (tmp_path / "ge_proto_1_Build.txt").touch()
    with pytest.raises(nl.InputError, match=r"is a folder.*ge_proto_1_Build"):
        nl.load_graph(tmp_path)
    with pytest.raises(nl.InputError, match="cannot be read"):
        nl.load_graph(tmp_path / "absent.txt")


def test_repeated_names_and_missing_producers_are_reported():
    graph = load_graph_text(
        'node { name: "a" op: "Abs" input: "gone" } node { name: "a" op: "Neg" }'
    )
    assert (graph.nodes["name"].n_unique(), graph.edges.height) == (2, 0)
    assert ["'a'" in graph.warnings[0], "'gone'" in graph.warnings[1]] == [True, True]


def test_loops_are_ordered_and_survive_the_passes():
    spelt = [
        ("exit", "Exit", "merge"),
        ("next", "NextIteration", "merge"),
        ("merge", "Merge", "next"),
        ("p", "Abs", "q"),
        ("q", "Abs", "p"),
    ]
    graph = load_graph_text(
        "".join(f'node {{ name: "{n}" op: "{op}" input: "{i}" }}' for n, op, i in spelt)
    )
    assert [node.name for node in topological(graph.subgraphs[0].nodes)] == [
        "merge",
        "exit",
        "next",
        "p",
        "q",
    ]
    assert nl.cluster_tf_ops(graph, tf_ops=["Abs"]).findings["members"].to_list() == [["p", "q"]]


def test_without_the_extra_onnx_says_what_to_install_and_the_rest_works(monkeypatch):
    data = onnx_model().SerializeToString()
    for module in ("onnx", "sympy"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'npulens\[graphs\]'"):
        load_graph_text(data)
    assert load_graph_text(GE_PROTO).nodes.height == 5
    assert nl.merged_reduce_shape([4, 3], [8, 1], [1, 0], 4) == (4, 8)


@needs_corpus
def test_real_files_have_the_expected_nodes_and_edges():
    for name, expected in json.loads((GRAPHS / "expected.json").read_text())["files"].items():
        graph = nl.load_graph(GRAPHS / name)
        assert (graph.format, graph.warnings) == (expected["format"], ())
        assert Counter(graph.nodes["op_type"]) == expected["op_types"]
        assert [
            {
                "name": part.name,
                "nodes": len(part.nodes),
                "data_edges": graph.edges.filter(subgraph=part.name, control=False).height,
                "control_edges": graph.edges.filter(subgraph=part.name, control=True).height,
            }
            for part in graph.subgraphs
        ] == expected["graphs"]
        libs = Counter(graph.nodes["kernel_lib"].fill_null(""))
        assert libs == expected.get("kernel_libs", {"": expected["nodes"]})


@needs_corpus
def test_the_two_dumps_of_one_graph_read_alike():
    proto = nl.load_graph(GRAPHS / "ge_proto_00000001_Build.txt")
    dressed = nl.load_graph(GRAPHS / "ge_onnx_00000001_graph_11_Build.pbtxt")
    assert proto.edges.equals(dressed.edges)
    assert proto.nodes.drop("engine", "kernel_lib").equals(
        dressed.nodes.drop("engine", "kernel_lib")
    )
    assert nl.cluster_tf_ops(proto).findings["node"].to_list() == ["Unique"]
    assert nl.cluster_tf_ops(dressed).findings["node"].to_list() == ["Unique"]
