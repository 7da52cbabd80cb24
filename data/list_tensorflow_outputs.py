"""Lists the outputs of every TensorFlow op, which a GraphDef leaves out.

Run it where TensorFlow is installed: `python data/list_tensorflow_outputs.py`.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import op_def_registry

TABLE = Path(__file__).parents[1] / "widgets/npulens/graphs/readers/tf_outputs.json"
# The runtime inserts these, and `raw_ops` does not list them.
INTERNAL_OPS = ("_Arg", "_Retval", "_Send", "_Recv", "_HostSend", "_HostRecv")


def spelt(output: Any, op: Any) -> str:
    """`[count attribute*]type`. A type is `DT_…`, or an attribute with any `=default`."""
    defaults = {attr.name: attr.default_value.type for attr in op.attr}
    kind = output.type_attr or output.type_list_attr or types_pb2.DataType.Name(output.type)
    if defaults.get(output.type_attr):
        kind += f"={types_pb2.DataType.Name(defaults[output.type_attr])}"
    return f"{output.number_attr}*{kind}" if output.number_attr else kind


if __name__ == "__main__":
    ops_by_outputs = defaultdict(list)
    for name in sorted({*dir(tf.raw_ops), *INTERNAL_OPS}):
        if op := op_def_registry.get(name):
            ops_by_outputs[" ".join(spelt(output, op) for output in op.output_arg)].append(name)
    table = {outputs: " ".join(ops) for outputs, ops in sorted(ops_by_outputs.items())}
    TABLE.write_text(json.dumps({"tensorflow": tf.__version__, "outputs": table}, indent=1) + "\n")
