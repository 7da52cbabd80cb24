import json
import random
from graphlib import TopologicalSorter

import pytest

import npulens as nl
from npulens.graphs.model import Port
from npulens.graphs.passes.engine_cut import cut_by_engine
from tests.graphs.files import edge_names, kernel
from tests.platforms import load_kernels

AICPU = "DNN_VM_AICPU"
KINDS = {
    "T": ("Tf", {}),
    "X": ("Other", {}),
    "P": ("PlaceHolder", {}),
    "E": ("End", {}),
    "A": ("Tf", {"async_flag": True}),
    "B": ("TensorListPopBack", {}),
    "V": ("Other", {"_aicpu_private": True}),
    "D": ("Tf", {"tfdebug_mode": True, "original_type": "Tf"}),
}


def piece(names, **attrs):
    """A chain on the AICPU engine, in which a name's letter gives its class."""
    builder = nl.GraphBuilder()
    previous = []
    for name in names.split():
        op_type, own = KINDS[name[0]]
        is_placeholder = op_type == "PlaceHolder"
        builder.add(
            name, op_type, *([] if is_placeholder else previous), engine=AICPU, attrs=own | attrs
        )
        previous = [*previous, name] if is_placeholder else [name]
    return builder.build()


def outcomes(result):
    def members(outcome):
        return [" ".join(names) for names in result.findings.filter(outcome=outcome)["members"]]

    return members("cluster"), " ".join(sorted(members("isolated")))


@pytest.mark.parametrize(
    ("names", "options", "clusters", "isolated"),
    [
        ("P T1 T2", {}, ["T1 T2"], ""),
        ("P T1 T2", {"fusion": False}, [], "T1 T2"),
        ("P D1 D2", {"fusion": False}, ["D1 D2"], ""),
        ("P D1 E", {}, ["D1"], ""),
        ("P D1 E", {"debug": False}, [], "D1"),
        ("T1 T2 A T3 E", {}, ["T1 T2"], "A T3"),
        ("T1 X T2 P V", {}, ["T2 V"], "T1"),
        ("T1 T2 B T3 T4 T5", {"min_size": 3}, ["T3 T4 T5"], "B T1 T2"),
        ("T1 X T2", {"min_size": 1}, [], "T1 T2"),
    ],
)
def test_normal_scan(names, options, clusters, isolated):
    graph = piece(names)
    assert outcomes(nl.cluster_tf_ops(graph, tf_ops=["Tf"], **options)) == (clusters, isolated)


@pytest.mark.parametrize(
    ("names", "automatic", "clusters", "isolated"),
    [
        ("T1 T2 T3", False, [], "T1 T2 T3"),
        ("T1 T2 T3", True, [], "T1 T2 T3"),
        ("T1 T2 X T3 T4", True, ["T1 T2"], "T3 T4"),
        ("T1 T2 B", True, ["T1 T2"], ""),
        # Fusing T1 with T3 would make a cycle through the manual T2.
        ("T1 T2 T3 X", ["T1", "T3", "X"], [], "T1 T2 T3"),
    ],
)
def test_ffts_scan(names, automatic, clusters, isolated):
    graph = piece(names, _thread_scope_id=1)
    result = nl.cluster_tf_ops(graph, tf_ops=["Tf"], auto_threads=automatic, fusion=False)
    assert outcomes(result) == (clusters, isolated)


def test_auto_threads_takes_one_name_and_refuses_a_misspelt_one():
    graph = piece("T1 T2", _thread_scope_id=1)
    reasons = dict(nl.cluster_tf_ops(graph, auto_threads="T2").findings["node", "reason"].rows())
    assert ["manual" in reasons[name] for name in ("T1", "T2")] == [True, False]
    with pytest.raises(nl.InputError, match="no node named 'T3'"):
        nl.cluster_tf_ops(graph, auto_threads=["T3"])


def test_ffts_warns_of_an_edge_with_an_unknown_size():
    builder = nl.GraphBuilder()
    builder.add("a", "Tf", shape=[-1, 4], attrs={"_thread_scope_id": 1})
    builder.add("b", "Tf", "a")
    findings = nl.cluster_tf_ops(builder.build(), tf_ops=["Tf"]).findings
    assert findings.filter(outcome="warning")["node"].to_list() == ["b"]


def test_a_second_path_or_another_stream_keeps_kernels_apart():
    builder = nl.GraphBuilder()
    builder.add("T1", "Tf")
    builder.add("X", "Other", "T1")
    builder.add("T2", "Tf", "T1", "X")
    builder.add("T3", "Tf", "T2", attrs={"_stream_label": "side"})
    assert outcomes(nl.cluster_tf_ops(builder.build(), tf_ops=["Tf"])) == ([], "T1 T2 T3")


def test_the_fused_node_is_wired_labelled_and_timed():
    builder = nl.GraphBuilder()
    for name in ("in", "w", "c"):
        builder.add(name, "Data", shape=[-1], dtype="int64")
    builder.add("/a", "IteratorGetNext", "in", "in", engine=AICPU, after=["c"])
    builder.add("b", "Tf", "/a", "w", engine=AICPU, after=["c"], dtype="fp32")
    builder.add("u", "Other", "/a")
    builder.add("v", "Other", "b", after=["b", "/a"])
    profile = load_kernels(kernel("a", dur=3), kernel("b", dur=4))
    result = nl.cluster_tf_ops(builder.build(), profile=profile)
    assert edge_names(result.graph) == [
        ("in", 0, "a", 0),
        ("in", 0, "a", 1),
        ("w", 0, "a", 2),
        ("c", None, "a", None),
        ("a", 0, "u", 0),
        ("a", 1, "v", 0),
        ("a", None, "v", None),
    ]
    attrs = result.graph.node("a").attrs
    assert attrs["_datadump_original_op_names"] == attrs["_datadump_origin_name"] == ("a", "b")
    assert (attrs["t_in_datatype"], attrs["t_out_datatype"]) == ((9, 9, 9), (9, 1))
    assert (attrs["_exception_abort_flag"], attrs["_aicpu_unknown_shape"]) == (True, True)
    assert attrs["func_def"].by_name["b"].inputs == (Port("/a"), None)
    assert result.mapping.filter(new="a")["old"].to_list() == ["/a", "b"]
    assert result.findings.select("launches_saved", "device_ns").rows() == [(1, 7000)]
    assert nl.cluster_tf_ops(result.graph).findings["outcome"].to_list() == ["already fused"]


def test_two_shielded_references_become_two_clusters_of_four():
    builder = nl.GraphBuilder()
    for side in "ab":
        builder.add(f"in_{side}", "PlaceHolder", dtype="fp32")
        builder.add(f"cast_{side}", "Cast", f"in_{side}", engine=AICPU, in_place=True)
        builder.add(f"out_{side}", "End", f"cast_{side}")
    result = nl.cluster_tf_ops(builder.build())
    fused = [node for _, node in result.graph.walk() if node.op_type == "FunctionOp"]
    bodies = [[member.op_type for member in node.attrs["func_def"].nodes] for node in fused]
    assert bodies == [["VariableExt", "AssignExt", "Cast", "IdentityExt"]] * 2
    assert result.graph.node("out_b").inputs == (Port(fused[1].name),)


@pytest.mark.parametrize(
    ("op_type", "inputs", "dtype", "reason"),
    [
        ("Assign", ["X"], "fp32", "'first' (Assign) changes its input 0 in place"),
        ("Tf", ["X", None], "fp32", "unconnected input"),
        ("Tf", ["X"], "int4", "INT4 crosses"),
    ],
)
def test_a_cluster_that_cannot_be_built_is_dissolved(op_type, inputs, dtype, reason):
    builder = nl.GraphBuilder()
    builder.add("X", "Other", engine=AICPU, dtype=dtype)
    builder.add("first", op_type, *inputs)
    builder.add("second", "Tf", "first")
    result = nl.cluster_tf_ops(builder.build(), tf_ops=["Tf", "Assign"])
    assert outcomes(result) == ([], "first second")
    assert reason in result.findings["reason"][1]


def test_evidence_comes_from_a_list_a_json_file_or_a_profile(tmp_path):
    builder = nl.GraphBuilder()
    builder.add("a", "Unique")
    builder.add("b", "FrameworkOp", "a", attrs={"original_type": "Where"})
    graph = builder.build()
    unknown = nl.cluster_tf_ops(graph)
    assert (unknown.graph, "clusters are unknown" in unknown.summary) == (graph, True)
    assert outcomes(nl.cluster_tf_ops(graph, tf_ops=["Unique", "Where"])) == (["a b"], "")

    info = {
        op: {"opInfo": {"opKernelLib": "TFKernel", "flagAsync": str(op == "Where")}}
        for op in ("Unique", "Where")
    }
    (tmp_path / "tf_kernel.json").write_text(json.dumps(info))
    assert outcomes(nl.cluster_tf_ops(graph, tf_ops=tmp_path / "tf_kernel.json")) == ([], "a b")
    with pytest.raises(nl.InputError, match="list of op types"):
        nl.cluster_tf_ops(graph, tf_ops="Unique")

    assumed = nl.cluster_tf_ops(
        graph, profile=load_kernels(*(kernel(name, core="AI_CPU") for name in "ab"))
    )
    assert (outcomes(assumed), "assuming" in assumed.summary) == ((["a b"], ""), True)


def random_graph(rng, op_types):
    builder = nl.GraphBuilder()
    names = []
    scope = rng.choice([0, 0, 1])
    for index in range(rng.randint(2, 40)):
        recent = names[-rng.choice([2, 5, 40]) :]
        inputs = [
            f"{rng.choice(recent)}:{rng.randrange(2)}" for _ in range(rng.randint(0, 3)) if names
        ]
        builder.add(
            f"n{index}",
            rng.choice(op_types),
            *inputs,
            shapes=[[1], [2]],
            engine=rng.choice([AICPU, AICPU, AICPU, "AIcoreEngine", "DNN_VM_RTS"]),
            after=rng.sample(recent, int(rng.random() < 0.3)) if names else (),
            in_place="Assign" in op_types and rng.random() < 0.2,
            attrs={"_thread_scope_id": scope},
        )
        names.append(f"n{index}")
    return builder.build(), rng.sample(names, len(names) * 3 // 4)


def origin(graph, port):
    """The original node and output behind a port."""
    attrs = graph.node(port.node).attrs
    if "func_def" not in attrs:
        return port
    return attrs["_datadump_origin_name"][port.output], attrs["_datadump_origin_output_index"][
        port.output
    ]


def test_clustering_keeps_a_graph_acyclic_and_keeps_every_outside_edge():
    clusters = 0
    for seed in range(200):
        rng = random.Random(seed)
        has_references = seed % 3 == 0
        graph, automatic = random_graph(rng, ["Tf"] * 4 + ["Other"] + ["Assign"] * has_references)
        result = nl.cluster_tf_ops(graph, tf_ops=["Tf", "Assign"], auto_threads=automatic)
        clusters += result.findings.filter(outcome="cluster").height
        after = result.graph.subgraphs[0]
        order = TopologicalSorter({node.name: node.producers() for node in after.nodes})
        assert set(order.static_order()) == set(after.by_name)
        if has_references:
            continue
        new = dict(result.mapping.select("old", "new").iter_rows())
        for node in after.nodes:
            members = [old for _, old in graph.walk() if new[old.name] == node.name]
            outside = [
                port for old in members for port in old.inputs if new[port.node] != node.name
            ]
            assert [origin(result.graph, port) for port in node.inputs] == outside
            controls = {new[name] for old in members for name in old.control_inputs}
            assert sorted(node.control_inputs) == sorted(controls - {node.name})
    assert clusters > 200


def test_neighbouring_pieces_of_one_engine_are_apart_only_where_a_second_path_links_them():
    for seed in range(150):
        nodes = random_graph(random.Random(seed), ["Tf"])[0].subgraphs[0].nodes
        edges = {(int(name[1:]), i) for i, node in enumerate(nodes) for name in node.producers()}
        pieces = cut_by_engine(nodes, [node.engine for node in nodes])
        piece_of = {index: number for number, members in enumerate(pieces) for index in members}
        assert all(len({nodes[index].engine for index in members}) == 1 for members in pieces)
        between = {number: set() for number in range(len(pieces))}
        for source, target in edges:
            between[piece_of[target]] |= {piece_of[source]} - {piece_of[target]}
        ancestors = {}
        for number in TopologicalSorter(between).static_order():
            ancestors[number] = between[number].union(*(ancestors[p] for p in between[number]))
        for source, target in edges:
            first, second = piece_of[source], piece_of[target]
            if first != second and nodes[source].engine == nodes[target].engine:
                assert any(first in ancestors[middle] for middle in between[second])
