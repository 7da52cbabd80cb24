"""Explore Ascend NPU profiles in Jupyter and find the ops that a fused API could replace."""

from importlib import import_module
from typing import TYPE_CHECKING

from npulens.advice.advise import advise
from npulens.advice.matches import matches
from npulens.analysis.breakdown import breakdown
from npulens.analysis.flame import flame_tree
from npulens.analysis.memory import peak_allocations
from npulens.analysis.operators import operator_stats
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
from npulens.readers.cache import clear_cache
from npulens.readers.load import load
from npulens.recorder.run import record
from npulens.samples import sample, sample_graph

if TYPE_CHECKING:
    from npulens.views.comparison import Comparison, compare
    from npulens.views.explorer import Explorer, explore
    from npulens.views.figures import duration_figure, flame_figure, memory_figure, timeline_figure
    from npulens.views.graph import GraphView
    from npulens.views.hardware import PlatformInspector, RooflinePanel
    from npulens.views.linking import link
    from npulens.views.panels import (
        DetailsPanel,
        FlameGraph,
        MatchPanel,
        MemoryPanel,
        OperatorTable,
        Timeline,
    )
    from npulens.views.reduce import ReduceExplainer

__all__ = [
    "Chip",
    "Comparison",
    "DetailsPanel",
    "Explorer",
    "FlameGraph",
    "Graph",
    "GraphBuilder",
    "GraphView",
    "InputError",
    "MatchPanel",
    "MemoryPanel",
    "OperatorTable",
    "PlatformInspector",
    "Profile",
    "ReduceExplainer",
    "RooflinePanel",
    "Timeline",
    "advise",
    "breakdown",
    "chip",
    "clear_cache",
    "cluster_tf_ops",
    "compare",
    "duration_figure",
    "eliminate_split_concat",
    "explore",
    "flame_figure",
    "flame_tree",
    "join_kernels",
    "link",
    "load",
    "load_graph",
    "matches",
    "memory_figure",
    "merge_reduce_axes",
    "merged_reduce_plan",
    "merged_reduce_shape",
    "operator_stats",
    "peak_allocations",
    "record",
    "reduce_block",
    "reduce_params",
    "roofline",
    "sample",
    "sample_graph",
    "timeline_figure",
]

# Widgets pull in IPython, which scripts should not wait for.
_LAZY_MODULES = {
    "load_ipython_extension": "npulens.recorder.magic",
    "DetailsPanel": "npulens.views.panels",
    "FlameGraph": "npulens.views.panels",
    "GraphView": "npulens.views.graph",
    "ReduceExplainer": "npulens.views.reduce",
    "MatchPanel": "npulens.views.panels",
    "MemoryPanel": "npulens.views.panels",
    "OperatorTable": "npulens.views.panels",
    "Timeline": "npulens.views.panels",
    "duration_figure": "npulens.views.figures",
    "flame_figure": "npulens.views.figures",
    "memory_figure": "npulens.views.figures",
    "timeline_figure": "npulens.views.figures",
    "link": "npulens.views.linking",
    "Comparison": "npulens.views.comparison",
    "compare": "npulens.views.comparison",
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
