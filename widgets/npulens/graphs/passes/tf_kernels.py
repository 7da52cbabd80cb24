"""Which nodes are TensorFlow kernels on the AICPU, and on what evidence."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from npulens.errors import InputError
from npulens.graphs.engines import LOCAL_ENGINE, TF_ENGINE, TF_KERNEL_LIB
from npulens.graphs.model import PASSIVE_TYPES, Graph, Node
from npulens.graphs.timing import KernelJoin

TfOps: TypeAlias = Iterable[str] | Mapping[str, Any] | str | os.PathLike[str]

# The pass inserts these itself, around reference ports.
HELPER_TYPES = ("VariableExt", "AssignExt", "IdentityExt")
_MOVE_AWAY = "Put it before or after the other TF kernels, so that it does not separate them"
_BARRED_TYPES = {
    "TensorListPushBack",
    "TensorListPopBack",
    "EmbeddingFeatureMappingTableSize",
    "EmbeddingFeatureMappingFind",
    "ParseSingleExample",
}


@dataclass(frozen=True)
class TfKernels:
    """Sorts nodes into the classes that the scans use."""

    # Completes "TF kernels are taken from".
    evidence: str
    is_listed: Callable[[Node], bool]
    async_types: frozenset[str] = frozenset()
    debug: bool = False

    def is_tf(self, node: Node) -> bool:
        return is_function(node) or node.op_type in HELPER_TYPES or self.is_listed(node)

    def is_debug(self, node: Node) -> bool:
        if not (self.debug and node.attrs.get("tfdebug_mode")):
            return False
        return self.is_listed(node._replace(op_type=node.attrs.get("original_type", "")))

    def bar(self, node: Node) -> str | None:
        """Why a node may join no cluster, if it may not."""
        if node.op_type in _BARRED_TYPES:
            return f"the compiler never fuses a {node.op_type}. {_MOVE_AWAY}"
        is_async = node.attrs.get("async_flag") or _looked_up_as(node) in self.async_types
        if is_async and not is_function(node):
            return f"it is asynchronous, and the compiler never fuses such an op. {_MOVE_AWAY}"
        return None

    def is_candidate(self, node: Node) -> bool:
        return self.is_tf(node) or self.is_debug(node) or bool(node.attrs.get("_aicpu_private"))

    def engine(self, node: Node) -> str | None:
        """The recorded engine wins: most op types that have a TF kernel have faster ones too."""
        if node.engine or node.op_type in PASSIVE_TYPES:
            return node.engine or LOCAL_ENGINE
        return TF_ENGINE if self.is_candidate(node) else None


def is_function(node: Node) -> bool:
    return node.op_type == "FunctionOp" or (
        node.op_type == "FrameworkOp" and "func_def" in node.attrs
    )


def find_tf_kernels(
    graph: Graph, tf_ops: TfOps | None, join: KernelJoin | None
) -> TfKernels | None:
    """By the best evidence there is. None if there is none."""
    if tf_ops is not None:
        listed, async_types = _read_list(tf_ops)
        return TfKernels("your list", lambda node: _looked_up_as(node) in listed, async_types)
    if any(node.kernel_lib for _, node in graph.walk()):
        return TfKernels("the recorded kernel libraries", lambda n: n.kernel_lib == TF_KERNEL_LIB)
    if any(_has_tf_signature(node) for _, node in graph.walk()):
        return TfKernels("their t_in_datatype and t_out_datatype attributes", _has_tf_signature)
    if join and join.nodes["core"].count():
        names = set(join.nodes.filter(pl.col("core") == "AI_CPU")["name"])
        evidence = "the profile's AI_CPU rows, assuming that none is a native AICPU kernel"
        return TfKernels(evidence, lambda node: node.name in names)
    return None


def _looked_up_as(node: Node) -> str:
    is_wrapper = node.op_type == "FrameworkOp"
    return str(node.attrs.get("original_type", node.op_type)) if is_wrapper else node.op_type


def _has_tf_signature(node: Node) -> bool:
    return "t_in_datatype" in node.attrs or "t_out_datatype" in node.attrs


def _read_list(tf_ops: TfOps) -> tuple[frozenset[str], frozenset[str]]:
    """The TF op types and the asynchronous ones, from a list or from CANN's `tf_kernel.json`."""
    table: Any = tf_ops
    if isinstance(tf_ops, str | os.PathLike):
        try:
            table = json.loads(Path(tf_ops).expanduser().read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(
                f"tf_ops is a list of op types or the path of a tf_kernel.json, and {tf_ops} "
                f"cannot be read as that: {error}."
            ) from None
    try:
        if not isinstance(table, Mapping):
            return frozenset(map(str.strip, table)), frozenset()
        infos = {op_type: entry["opInfo"] for op_type, entry in table.items()}
        return (
            frozenset(op for op, info in infos.items() if info.get("opKernelLib") == "TFKernel"),
            frozenset(
                op for op, info in infos.items() if str(info.get("flagAsync")).lower() == "true"
            ),
        )
    except (TypeError, KeyError, AttributeError):
        raise InputError('tf_ops must list op types, or map each to {"opInfo": {…}}.') from None
