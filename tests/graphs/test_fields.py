"""Every field of whole graphs, against the format's own library or the file's text."""

import ast
import gzip
import json
import re
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import npulens as nl
from npulens.graphs.constants import MOST_KEPT_VALUES
from npulens.graphs.dtypes import dtype_name
from npulens.graphs.model import Port, Tensor
from npulens.graphs.readers.tf_shape_rules import RULES
from tests.corpus import CORPUS, needs_corpus

GRAPHS = CORPUS / "graphs"
# `data/record_tensorflow_graphs.py` writes these.
RECORDED = Path(__file__).with_name("tensorflow")
TF_FILES = ["tf_mix_compile.pbtxt", "tf_mnist_train.pbtxt.gz", "tf_while_loop.pbtxt"]


def content(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def elements(tensor):
    return tensor.excerpt.first.tolist() if tensor.excerpt else list(tensor.values)


def compare_with_tensorflow(graph, key):
    """Returns the ops of the outputs for which TensorFlow knows more of the shape."""
    expected = json.loads(content(RECORDED / "outputs.json.gz"))[key]
    nodes = sorted((node for _, node in graph.walk()), key=lambda node: node.name)
    vaguer = set()
    for node, outputs in zip(nodes, expected, strict=True):
        for tensor, (dtype, shape, checksum) in zip(node.output_tensors, outputs, strict=True):
            assert tensor.dtype == dtype_name(dtype), node.name
            if tensor.shape is not None and shape is not None:
                for ours, theirs in zip(tensor.shape, shape, strict=True):
                    assert None in (ours, theirs) or ours == theirs, node.name
            if shape is not None and (
                tensor.shape is None or tensor.shape.count(None) > shape.count(None)
            ):
                vaguer.add(node.op_type)
            if checksum is not None:
                texts = json.dumps(list(map(str, elements(node.attrs["value"]))))
                assert zlib.crc32(texts.encode()) == checksum, (node.name, texts)
    return vaguer


@pytest.mark.parametrize("name", ["many_ops.pb.gz", "many_ops.pbtxt.gz"])
def test_ports_shapes_and_constants_are_those_that_tensorflow_gives(name):
    vaguer = compare_with_tensorflow(nl.load_graph(RECORDED / name), "many_ops")
    assert vaguer & set(RULES) == set()


@needs_corpus
@pytest.mark.parametrize("name", TF_FILES)
def test_real_tensorflow_graphs_agree_with_tensorflow(name):
    assert compare_with_tensorflow(nl.load_graph(GRAPHS / name), name) == set()


def blocks(text, field, indent):
    """The bodies of a field's blocks, found by indentation and so without the product's parser."""
    return re.findall(rf"(?ms)^{' ' * indent}{field} \{{\n(.*?)^{' ' * indent}\}}", text)


def scalars(text, field, indent=None):
    margin = " *" if indent is None else " " * indent
    return [
        ast.literal_eval(f"b{found}").decode(errors="replace") if found[0] == '"' else found
        for found in re.findall(rf"(?m)^{margin}{field}: (.*)$", text)
    ]


def check_inputs(node, spelt):
    controls = [re.sub(r"^\^|:-1$", "", each) for each in spelt if re.search(r"^\^|:-1$", each)]
    data = [each for each in spelt if not re.search(r"^\^|:-1$", each)]
    assert list(node.control_inputs) == controls
    assert [f"{port.node}:{port.output}" for port in node.inputs if port] == [
        each if re.search(r":\d+$", each) else f"{each}:0" for each in data if each
    ]


def check_attribute(value, text):
    """`text` spells a scalar or a flat list."""
    ours = list(value) if type(value) is tuple else [value]
    if numbers := scalars(text, "(?:i|dt|ints|f|floats)"):
        assert ours == list(map(float, numbers)) or ours == list(map(int, numbers))
    elif flags := scalars(text, "b"):
        assert ours == [flag == "true" for flag in flags]
    elif strings := scalars(text, "(?:s|bt|strings)"):
        for mine, theirs in zip(ours, strings, strict=True):
            assert mine == theirs or (mine.endswith(" bytes>") and not theirs.isprintable())
    else:
        assert ours in ([], [0], [""])


@needs_corpus
@pytest.mark.parametrize("name", TF_FILES)
def test_real_tensorflow_graphs_agree_with_their_text(name):
    spelt = blocks(content(GRAPHS / name).decode(), "node", 0)
    for (_, node), text in zip(nl.load_graph(GRAPHS / name).walk(), spelt, strict=True):
        assert [node.name, node.op_type] == scalars(text, "(?:name|op)", 2)
        assert [node.device] == (scalars(text, "device", 2) or [None])
        check_inputs(node, scalars(text, "input", 2))
        attrs = {scalars(attr, "key", 4)[0]: attr for attr in blocks(text, "attr", 2)}
        assert attrs.keys() == node.attrs.keys()
        for key, attr in attrs.items():
            if isinstance(value := node.attrs[key], Tensor):
                assert [-1 if s is None else s for s in value.shape] == list(
                    map(int, scalars(attr, "size"))
                ) or "dim {\n          }" in attr
            elif dtypes := scalars(attr, "type"):
                assert [value] == list(map(dtype_name, dtypes))
            else:
                check_attribute(value, attr)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "ge_proto_00000000_graph_0_Build.txt.gz",
        "ge_proto_00000001_Build.txt",
        "ge_proto_00000062_Build.txt.gz",
        "ge_proto_00026_afterUBMatch.txt.gz",
    ],
)
def test_real_ge_dumps_agree_with_their_text(name):
    spelt = blocks(content(GRAPHS / name).decode(), "op", 2)
    for (_, node), text in zip(nl.load_graph(GRAPHS / name).walk(), spelt, strict=True):
        assert [node.name, node.op_type] == scalars(text, "(?:name|type)", 4)
        assert list(node.subgraphs) == scalars(text, "subgraph_name", 4)
        check_inputs(node, scalars(text, "input", 4))
        for side, tensors in (("input", node.input_tensors), ("output", node.output_tensors)):
            for tensor, desc in zip(tensors, blocks(text, f"{side}_desc", 4), strict=True):
                dims = [int(dim) for dim in scalars(desc, "dim", 8)]
                shape = None if -2 in dims else tuple(None if d < 0 else d for d in dims)
                assert tensor.shape == shape
                assert [tensor.dtype] == (
                    list(map(dtype_name, scalars(desc, "dtype", 6))) or [None]
                )
                assert [tensor.layout] == scalars(desc, "layout", 6)
        attrs = {scalars(attr, "key", 6)[0]: attr for attr in blocks(text, "attr", 4)}
        assert attrs.keys() == node.attrs.keys()
        for key, attr in attrs.items():
            if groups := blocks(attr, "func", 8):
                assert list(node.attrs[key]) == scalars(groups[0], "key", 12)
            elif blocks(attr, "t", 8):
                assert [node.attrs[key].dtype] == list(map(dtype_name, scalars(attr, "dtype", 12)))
            elif blocks(attr, "list_list_int", 8):
                flat = [number for row in node.attrs[key] for number in row]
                assert flat == list(map(int, scalars(attr, "list_i")))
            else:
                check_attribute(node.attrs[key], attr)
        if node.op_type == "Cast":
            assert str(node.attrs["dst_type"]) == node.output_tensors[0].dtype
        if "t_out_datatype" in attrs:
            named = list(map(str, node.attrs["t_out_datatype"]))
            assert named == [tensor.dtype for tensor in node.output_tensors]


@needs_corpus
def test_the_real_ge_onnx_dump_has_the_ports_and_numbers_of_its_twin():
    proto = nl.load_graph(GRAPHS / "ge_proto_00000001_Build.txt")
    dressed = nl.load_graph(GRAPHS / "ge_onnx_00000001_graph_11_Build.pbtxt")
    for (_, ours), (_, twin) in zip(dressed.walk(), proto.walk(), strict=True):
        assert ours[:6] == twin[:6]
        for key in ours.attrs.keys() & twin.attrs.keys() - {"value"}:
            assert ours.attrs[key] == twin.attrs[key] or not twin.attrs[key], key


@needs_corpus
def test_the_real_onnx_model_agrees_with_the_onnx_library():
    path = GRAPHS / "aasist_bs1_ori.onnx.gz"
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content(path)), data_prop=True)
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    types = {i.name: i.type.tensor_type for i in (*graph.input, *graph.value_info, *graph.output)}
    sources = {out: Port(n.name, i) for n in graph.node for i, out in enumerate(n.output)}

    def check_constant(tensor, stored):
        array = numpy_helper.to_array(stored)
        dtype = onnx.TensorProto.DataType.Name(stored.data_type)
        assert (tensor.shape, tensor.dtype) == (array.shape, dtype)
        np.testing.assert_array_equal(elements(tensor), array.ravel()[:MOST_KEPT_VALUES])

    for (_, node), proto in zip(nl.load_graph(path).walk(), graph.node, strict=True):
        assert (node.name, node.op_type) == (proto.name, proto.op_type)
        assert (node.input_names, node.output_names) == (tuple(proto.input), tuple(proto.output))
        assert node.inputs == tuple(map(sources.get, proto.input))
        tensors = (*node.input_tensors, *node.output_tensors)
        for name, tensor in zip((*proto.input, *proto.output), tensors, strict=True):
            if name in weights:
                check_constant(tensor, weights[name])
            elif name:
                declared = types[name]
                sizes = (
                    d.dim_value if d.HasField("dim_value") else None for d in declared.shape.dim
                )
                assert tensor.shape == (tuple(sizes) if declared.HasField("shape") else None)
                assert tensor.dtype == onnx.TensorProto.DataType.Name(declared.elem_type)
        assert list(node.attrs) == [attribute.name for attribute in proto.attribute]
        for attribute in proto.attribute:
            ours, theirs = node.attrs[attribute.name], helper.get_attribute_value(attribute)
            if isinstance(theirs, onnx.TensorProto):
                check_constant(ours, theirs)
            else:
                assert np.array_equal(ours, theirs.decode() if type(theirs) is bytes else theirs)
