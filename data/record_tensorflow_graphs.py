"""Writes a graph of many ops, and what TensorFlow itself says of its ports and the corpus's.

The tests compare the reader with this, so that they need no TensorFlow. Run it where that is
installed: `python data/record_tensorflow_graphs.py`.
"""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from tensorflow.core.framework import types_pb2

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "tests/graphs/tensorflow"
# As many as the reader keeps of a long constant.
KEPT_VALUES = 10_000


def add_constants() -> None:
    for dtype in ("float16", "bfloat16", "float32", "float64", "complex64", "complex128"):
        for value in (-0.1, [1.5, -2.25]):
            tf.constant(value, dtype)
    for dtype in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"):
        for whole in (7, [[1, 2], [3, 4]]):
            tf.constant(whole, dtype)
    for other in (True, [True, False], "", "权重", ["a", 'b "c"'], np.zeros((0, 3)), np.inf):
        tf.constant(other)
    tf.constant(0.5, shape=[20, 30])
    tf.constant(np.arange(300, dtype="float32"))


def add_layers(batch: int | None) -> None:
    image = tf.placeholder("float32", [batch, 17, 20, 3])
    weights = tf.Variable(tf.truncated_normal([3, 5, 3, 8]), use_resource=batch is None)
    for padding in ("SAME", "VALID"):
        out = tf.nn.conv2d(image, weights, [1, 2, 3, 1], padding)
        tf.nn.conv2d(image, weights, 1, padding, dilations=2)
        tf.nn.depthwise_conv2d_native(image, weights, [1, 2, 2, 1], padding)
        tf.nn.max_pool(out, 2, 2, padding)
    tf.nn.conv2d(tf.transpose(image, [0, 3, 1, 2]), weights, 2, "VALID", data_format="NCHW")
    out, *_ = tf.nn.fused_batch_norm(out, tf.ones([8]), tf.zeros([8]))
    rows = tf.reshape(tf.nn.relu(out), [-1, 8 * 6 * 8])
    tf.reshape(out, [tf.shape(out)[0], 48, 8])
    logits = tf.nn.bias_add(tf.matmul(rows, tf.ones([10, 384]), transpose_b=True), tf.ones([10]))
    labels = tf.argmax(logits, 1)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    tf.summary.merge([tf.summary.scalar("loss", tf.reduce_mean(loss))])
    tf.reduce_sum(image, [1, -1], keepdims=True)
    tf.reduce_max(image, tf.range(1, tf.rank(image)))
    tf.matmul(image, image, adjoint_a=True)
    tf.concat(tf.split(image, 4, 2) + tf.split(image, [3, -1], 2), 2)
    tf.stack(tf.unstack(image, axis=3), -2)
    tf.squeeze(tf.expand_dims(image, -1), [4])
    tf.pad(tf.tile(image, [1, 2, 1, 3]), [[0, 0], [1, 2], [0, 0], [3, 0]])
    tf.slice(image, [0, 2, 1, 0], [-1, -1, 4, 2])
    for cut in (np.s_[:, 1:-1:2, ::-3], np.s_[..., None, 1], np.s_[:, 0, ..., :2]):
        image.__getitem__(cut)
    tf.gather(image, [[0, 1]], axis=2)
    tf.where_v2(tf.one_hot(labels, 10) > 0, logits, tf.zeros([1, 10]))
    tf.add_n([logits, tf.identity(logits)])
    tf.unique(labels)
    tf.nn.top_k(logits, 2)
    tf.shape_n([image, logits], "int64")
    tf.as_string(tf.size(image))
    tf.where(tf.is_nan(logits))


def many_ops() -> Any:
    tf.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        add_constants()
        add_layers(4)
        add_layers(None)
        tf.while_loop(lambda turn: turn < 3, lambda turn: turn + 1, [0])
        tf.no_op()
    return graph.as_graph_def()


def outputs_of(graph_def: Any) -> list[list[object]]:
    """For each op by name, its outputs' dtype, shape, and a checksum of a constant's values."""

    def described(tensor: Any) -> object:
        dtype = types_pb2.DataType.Name(tensor.dtype.base_dtype.as_datatype_enum)
        shape = None if tensor.shape.rank is None else tensor.shape.as_list()
        if tensor.op.type != "Const":
            return [dtype, shape, None]
        values = tf.make_ndarray(tensor.op.get_attr("value")).ravel()[:KEPT_VALUES].tolist()
        texts = [v.decode() if isinstance(v, bytes) else str(v) for v in values]
        return [dtype, shape, zlib.crc32(json.dumps(texts).encode())]

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    ops = sorted(graph.get_operations(), key=lambda op: op.name)
    return [list(map(described, op.outputs)) for op in ops]


def write(name: str, data: bytes) -> None:
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    own = many_ops()
    write("many_ops.pb", own.SerializeToString(deterministic=True))
    write("many_ops.pbtxt", str(own).encode())
    expected = {"many_ops": outputs_of(own)}
    for path in sorted((ROOT / "../shared/corpus/graphs").glob("tf_*")):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        expected[path.name] = outputs_of(text_format.Parse(text, tf.GraphDef()))
    write("outputs.json", json.dumps(expected).encode())
