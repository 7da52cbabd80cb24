"""Explore Ascend NPU profiles in Jupyter and find the ops that a fused API could replace."""

from importlib import import_module
from typing import TYPE_CHECKING

from npulens.advice.advise import advise
from npulens.advice.matches import matches
from npulens.analysis.breakdown import breakdown
from npulens.analysis.roofline import roofline
from npulens.chips.chip import Chip
from npulens.chips.lookup import chip
from npulens.errors import InputError
from npulens.graphs.builder import GraphBuilder
from npulens.graphs.model import Graph
from npulens.graphs.passes.reduce_block import reduce_block
from npulens.graphs.passes.reduce_merge import (
    merged_reduce_plan,
    merged_reduce_shape,
    reduce_params,
)
from npulens.graphs.passes.reduce_nodes import merge_reduce_axes
from npulens.graphs.passes.split_concat import eliminate_split_concat
from npulens.graphs.passes.tf_clustering import cluster_tf_ops
from npulens.graphs.readers.load import load_graph
from npulens.graphs.timing import join_kernels
from npulens.model.profile import Profile
from npulens.readers.load import load
from npulens.samples import sample

if TYPE_CHECKING:
    from npulens.views.explorer import Explorer, explore
    from npulens.views.hardware import PlatformInspector, RooflinePanel

__all__ = [
    "Chip",
    "Explorer",
    "Graph",
    "GraphBuilder",
    "InputError",
    "PlatformInspector",
    "Profile",
    "RooflinePanel",
    "advise",
    "breakdown",
    "chip",
    "cluster_tf_ops",
    "eliminate_split_concat",
    "explore",
    "join_kernels",
    "load",
    "load_graph",
    "matches",
    "merge_reduce_axes",
    "merged_reduce_plan",
    "merged_reduce_shape",
    "reduce_block",
    "reduce_params",
    "roofline",
    "sample",
]

# Widgets pull in IPython, which scripts should not wait for.
_LAZY_MODULES = {
    "Explorer": "npulens.views.explorer",
    "explore": "npulens.views.explorer",
    "PlatformInspector": "npulens.views.hardware",
    "RooflinePanel": "npulens.views.hardware",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'npulens' has no attribute {name!r}")
    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
