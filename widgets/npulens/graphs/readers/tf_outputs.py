"""The number and dtypes of a TensorFlow node's outputs, which follow from its op's definition."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from npulens.graphs.dtypes import dtype_name
from npulens.graphs.readers.assemble import MOST_PORTS


@cache
def _outputs_by_op() -> dict[str, list[str]]:
    """`data/list_tensorflow_outputs.py` writes the table, and describes its notation."""
    table = json.loads(Path(__file__).with_suffix(".json").read_bytes())["outputs"]
    return {op: outputs.split() for outputs, ops in table.items() for op in ops.split()}


def output_dtypes(op_type: str, attrs: Mapping[str, Any]) -> list[str | None]:
    """One for each output. An op that TensorFlow does not define has one of unknown dtype."""
    if op_type not in _outputs_by_op():
        listed = attrs.get("output_types") or attrs.get("Tout")
        return _named(listed) if listed else [None]
    dtypes: list[str | None] = []
    for output in _outputs_by_op()[op_type]:
        count_attr, _, kind = output.rpartition("*")
        name, _, default = kind.partition("=")
        given = dtype_name(name) if name.startswith("DT_") else attrs.get(name, dtype_name(default))
        count = attrs.get(count_attr)
        dtypes += _named(given) * (min(count, MOST_PORTS) if isinstance(count, int) else 1)
    return dtypes


def _named(given: object) -> list[str | None]:
    listed = given if type(given) is tuple else [given]
    return [dtype if isinstance(dtype, str) else None for dtype in listed]
