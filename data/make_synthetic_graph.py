"""Writes a small recommender as a GE dump, with a kernel table whose times are modelled."""

import csv
import gzip
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import npulens as nl
from npulens.graphs.dtypes import dtype_bytes
from npulens.graphs.model import PASSIVE_TYPES, Node, Tensor

FOLDER = Path(__file__).parent / "samples/synthetic_graph"
BATCH, HISTORY, WIDTH = 4096, 3, 64
STEPS = 3
CORE, TF, LOCAL = "AIcoreEngine", "DNN_VM_AICPU", "DNN_VM_GE_LOCAL"
# Microseconds per launch, and bytes per microsecond.
COSTS = {CORE: (2, 800_000), TF: (60, 4_000)}
FIRST_START_US = 1_767_225_600_000_000


def recommender() -> nl.Graph:
    builder = nl.GraphBuilder("recommender")

    def add(name: str, op_type: str, *inputs: str, engine: str = CORE, **options: Any) -> str:
        return builder.add(name, op_type, *inputs, engine=engine, **options)

    def weights(name: str, *shape: int) -> str:
        return add(name, "Const", engine=LOCAL, shape=shape, dtype="float16")

    def embedding(scope: str, *shape: int, is_async: bool = False) -> str:
        ids = add(f"{scope}/ids", "Data", engine=LOCAL, shape=shape, dtype="int64")
        text = add(f"{scope}/text", "AsString", ids, engine=TF, dtype="string")
        hashed = add(f"{scope}/hash", "StringToHashBucketFast", text, engine=TF, dtype="int64")
        rows = add(
            f"{scope}/find", "LookupTableFind", hashed, engine=TF, attrs={"async_flag": is_async}
        )
        table = weights(f"{scope}/table", 100_000, WIDTH)
        return add(f"{scope}/gather", "GatherV2", table, rows, shape=[*shape, WIDTH])

    def dense(scope: str, inputs: str, fan_in: int, fan_out: int) -> str:
        kernel = weights(f"{scope}/kernel", fan_in, fan_out)
        product = add(f"{scope}/matmul", "MatMulV2", inputs, kernel, shape=[BATCH, fan_out])
        return add(f"{scope}/relu", "Relu", product)

    user = embedding("user", BATCH)
    history = embedding("history", BATCH, HISTORY, is_async=True)
    pooled = add("history/pool", "ReduceMeanD", history, shape=[BATCH, WIDTH], attrs={"axes": [1]})
    price = add("price", "Data", engine=LOCAL, shape=[BATCH, 1], dtype="float16")
    width = 2 * WIDTH + 1
    features = add(
        "features", "ConcatD", user, pooled, price, shape=[BATCH, width], attrs={"concat_dim": 1}
    )
    logits = dense("tower/output", dense("tower/hidden", features, width, 256), 256, 3)
    score = add("head/score", "ReduceMaxD", logits, shape=[BATCH], attrs={"axes": [1]})
    halves = add("head/halves", "SplitD", score, shapes=[[BATCH // 2]] * 2, attrs={"split_dim": 0})
    margin = add("head/margin", "Sub", f"{halves}:0", f"{halves}:1")
    add("output", "NetOutput", margin, engine=LOCAL, shapes=[])
    return builder.build()


def op_lines(node: Node) -> Iterator[str]:
    yield f'name: "{node.name}" type: "{node.op_type}"'
    yield from (f'input: "{port.node}:{port.output}"' for port in node.inputs if port)
    for key, value in {**node.attrs, "_ge_attr_op_kernel_lib_name": node.kernel_lib}.items():
        if isinstance(value, list):
            field = f"list {{ {' '.join(f'i: {item}' for item in value)} }}"
        else:
            kind = {bool: "b", int: "i", str: "s"}[type(value)]
            field = f"{kind}: {json.dumps(value)}"
        yield f'attr {{ key: "{key}" value {{ {field} }} }}'
    for side, tensors in (("input", node.input_tensors), ("output", node.output_tensors)):
        for tensor in tensors:
            dims = " ".join(f"dim: {size}" for size in sizes(tensor))
            yield f'{side}_desc {{ dtype: DT_{tensor.dtype} shape {{ {dims} }} layout: "ND" }}'


def sizes(tensor: Tensor) -> list[int]:
    return [size or 0 for size in tensor.shape or ()]


def kernel_rows(nodes: list[Node]) -> Iterator[dict[str, object]]:
    def shapes(tensors: tuple[Tensor, ...]) -> str:
        return '"' + ";".join(",".join(map(str, sizes(tensor))) for tensor in tensors) + '"'

    now_us = FIRST_START_US
    for node in [node for node in nodes if node.op_type not in PASSIVE_TYPES] * STEPS:
        launch_us, bytes_per_us = COSTS[node.engine or CORE]
        # A gather reads only the rows that it writes.
        tensors = node.input_tensors[node.op_type == "GatherV2" :] + node.output_tensors
        moved = sum(math.prod(sizes(t)) * (dtype_bytes(t.dtype) or 8) for t in tensors)
        dur_us = launch_us + moved / bytes_per_us
        yield {
            "Name": node.name,
            "Type": node.op_type,
            "Accelerator Core": "AI_CPU" if node.engine == TF else "AI_CORE",
            "Start Time(us)": now_us,
            "Duration(us)": f"{dur_us:.3f}",
            "Input Shapes": shapes(node.input_tensors),
            "Input Data Types": ";".join(str(tensor.dtype) for tensor in node.input_tensors),
            "Output Shapes": shapes(node.output_tensors),
        }
        now_us += math.ceil(dur_us)


def main() -> None:
    graph = recommender()
    nodes = [node for _, node in graph.walk()]
    ops = "".join("  op {\n    " + "\n    ".join(op_lines(node)) + "\n  }\n" for node in nodes)
    dump = f'graph {{\n  name: "{graph.name}"\n{ops}}}\n'
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "ge_proto_Build.txt.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
    (FOLDER / "profiler_info.json").write_text('{"synthetic": true}\n')
    rows = list(kernel_rows(nodes))
    with (FOLDER / "kernel_details.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
