"""What a program can rely on: names, arguments, members, traits, columns and flags.

To record a release, run `python -m tests.released.surface COMMIT` with that commit's package.
"""

import inspect
import json
import sys
import tempfile
from pathlib import Path

import polars as pl
import traitlets
import typer

import npulens as nl
from npulens.cli import app

HERE = Path(__file__).parent
# Their constructors take private parts, and the manual gives functions that make them.
MADE_BY_FUNCTIONS = {"Chip", "Comparison", "Graph", "InputError", "Profile", "Ranks"}


def surface(scratch):
    """Facts by dotted name. A signature is a list, and any other fact is text."""
    facts = {}
    for name in nl.__all__:
        member = getattr(nl, name)
        facts[f"nl.{name}"] = "exported"
        if callable(member) and name not in MADE_BY_FUNCTIONS:
            facts[f"nl.{name}()"] = _parameters(member)
    for name, result in _results(scratch).items():
        facts |= _facts_of(name, result)
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                facts[f"npulens {name} {flag}"] = "required" if parameter.required else "optional"
    return dict(sorted(facts.items()))


def _results(scratch):
    profile, graph = nl.sample("synthetic_ascend"), nl.sample_graph()
    ranks = nl.load_ranks(nl.write_sample_job(scratch / "job"), workers=1)
    comparison, chip = nl.compare(profile, profile), nl.chip("910B3")
    of_profile = ["advise", "breakdown", "flame_tree", "matches", "operator_stats", "roofline"]
    of_profile += ["peak_allocations", "Explorer", "Timeline", "MatchPanel", "DetailsPanel"]
    of_profile += ["OperatorTable", "FlameGraph", "MemoryPanel", "RooflinePanel"]
    of_graph = ["cluster_tf_ops", "eliminate_split_concat", "merge_reduce_axes", "GraphView"]
    of_ranks = ["advise", "breakdown", "matches", "ClusterView"]
    return {
        **{name: getattr(nl, name)(profile) for name in of_profile},
        **{name: getattr(nl, name)(graph) for name in of_graph},
        **{f"{name}(ranks)": getattr(nl, name)(ranks) for name in of_ranks},
        "Profile": profile,
        "Profile.capture": profile.capture,
        "Ranks": ranks,
        "Chip": chip,
        "Graph": graph,
        "Graph.node": graph.node(graph.nodes["name"][0]),
        "GraphBuilder": nl.GraphBuilder("example"),
        "Comparison": comparison,
        "Comparison.operators()": comparison.operators(),
        "Comparison.flame_tree()": comparison.flame_tree(),
        "PlatformInspector": nl.PlatformInspector(chip),
        "ReduceExplainer": nl.ReduceExplainer([4, 3], 1, "float16"),
        "join_kernels": nl.join_kernels(graph, profile),
        "reduce_block": nl.reduce_block([4, 3], 1, "float16"),
    }


def _facts_of(name, value):
    if isinstance(value, pl.DataFrame):
        return {f"{name}[{column}]": str(dtype) for column, dtype in value.schema.items()}
    facts = {}
    for member in _own_members(value):
        held = getattr(value, member)
        is_trait = isinstance(value, traitlets.HasTraits) and value.has_trait(member)
        facts[f"{name}.{member}"] = "trait" if is_trait else "member"
        if isinstance(held, pl.DataFrame):
            facts |= _facts_of(f"{name}.{member}", held)
        elif inspect.ismethod(held):
            facts[f"{name}.{member}()"] = _parameters(held)
    return facts


def _own_members(value):
    """Public members, apart from those that a library's base class gives."""
    libraries = [base for base in type(value).__mro__ if not base.__module__.startswith("npulens")]
    inherited = {member for base in libraries for member in dir(base)} - {"close"}
    return [
        member for member in dir(value) if not member.startswith("_") and member not in inherited
    ]


def _parameters(function):
    """As in a `def`, with `*` before each keyword-only parameter, and without types."""
    return [
        "*" * (each.kind == each.KEYWORD_ONLY) + str(each.replace(annotation=each.empty))
        for each in inspect.signature(function).parameters.values()
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in surface(Path(folder)).items()]
    (HERE / f"{sys.argv[1]}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
