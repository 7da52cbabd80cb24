"""Small graph files in every format, and kernel tables to go with them."""

import tempfile
from pathlib import Path

import npulens as nl

GE_OPS = r"""
op { name: "x" type: "Data" input: ""
  output_desc { dtype: DT_FLOAT16 shape { dim: -1 dim: 3 } layout: "ND" } }
op { name: "axes" type: "Const"
  attr { key: "value" value { t { desc { dtype: DT_INT32 shape { dim: 1 } }
    data: "\001\000\000\000" } } }
  output_desc { dtype: DT_INT32 shape { dim: 1 } } }
op { name: "net/sum:a" type: "ReduceSum" input: "x:0" input: "axes:0" input: "axes:-1"
  attr { key: "_ge_attr_op_kernel_lib_name" value { s: "aicpu_tf_kernel" } }
  attr { key: "keep_dims" value { b: true } }
  attr { key: "note" value { list { s: "\344\270\255" s: "a \"}\" \\" val_type: VT_LIST_STRING } } }
  output_desc { dtype: DT_FUTURE9 shape { dim: -2 } } subgraph_name: "body" }
op { name: "out" type: "NetOutput" input: "net/sum:a:0" }
"""
GE_PROTO = f"""graph {{ name: "root" {GE_OPS} }}
graph {{ name: "body"
  op {{ name: "x" type: "Data" output_desc {{ dtype: DT_FLOAT shape {{ }} }} }} }}
"""
TF_TEXT = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_HALF } }
  attr { key: "shape" value { shape { dim { size: 8 } dim { size: 3 } } } } }
node { name: "axis" op: "Const"
  attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { } int_val: -1 } } } }
node { name: "sum" op: "Sum" input: ["x", "axis:0", "^x"]
  attr { key: "T" value { type: DT_HALF_REF } } }
"""


def load_graph_text(content, name="graph.txt"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return nl.load_graph(path)


def edge_names(graph):
    return graph.edges.select("source_name", "source_port", "target_name", "target_port").rows()


def kernel(
    name,
    op_type="Add",
    dur=10,
    *,
    core="AI_CORE",
    inputs="",
    outputs="",
    dtype="FLOAT",
    layout="ND",
):
    return {
        "Name": name,
        "Type": op_type,
        "Accelerator Core": core,
        "Duration(us)": dur,
        "Input Shapes": f'"{inputs}"',
        "Input Data Types": dtype,
        "Input Formats": layout,
        "Output Shapes": f'"{outputs}"',
    }
