import json

import polars as pl
import pytest

import npulens as nl
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.traces import allocation, launch, load_events, span

PROFILE = load_events(
    [
        span("ProfilerStep#1", 0, 100),
        span("aten::mul", 0, 10, **{"Input Dims": [[2, 3], []]}),
        span("aten::mul", 20, 30, **{"Input Dims": [[4], [4]]}),
        span("aten::empty", 25, 10),
        *launch(1, 21, 150, 8),
    ]
)


def test_ops_by_name():
    assert nl.operator_stats(PROFILE).rows() == [
        ("aten::mul", 2, 40_000, 30_000, 8_000, 0.75, 20_000, 20_000, 28_000, 29_800, 30_000),
        ("aten::empty", 1, 10_000, 10_000, 0, 0.25, *[10_000] * 5),
    ]


def test_shapes_tell_groups_apart_and_a_gpu_kernel_takes_its_ops():
    groups = ["aten::mul 4, 4", "aten::empty", "aten::mul 2×3"]
    assert nl.operator_stats(PROFILE, by="shape")["group"].to_list() == groups
    assert nl.operator_stats(PROFILE, of="kernels", by="shape")["group"].item() == "kernel 4, 4"


def test_a_step_owns_the_kernels_it_launched_and_a_window_those_that_run_in_it():
    assert nl.operator_stats(PROFILE, of="kernels", step=1).height == 1
    assert nl.operator_stats(PROFILE, of="kernels", window=(0, 100_000)).height == 0


def times(profile, *columns, **options):
    rows = nl.operator_stats(profile, **options).select("group", *columns).iter_rows()
    return {group: tuple(ns // 1000 for ns in rest) for group, *rest in rows}


def test_a_window_cuts_slices_and_their_children_at_its_edges():
    columns = ("total_ns", "self_ns", "max_ns")
    assert times(PROFILE, *columns, window=(22_000, 28_000)) == {
        "aten::mul": (6, 3, 6),
        "aten::empty": (3, 3, 3),
    }
    assert times(PROFILE, *columns, window=(40_000, 45_000)) == {"aten::mul": (5, 5, 5)}
    cut = times(PROFILE, "total_ns", "device_ns", of="kernels", window=(152_000, 155_000))
    assert cut == {"kernel": (3, 3)}


def test_a_call_inside_its_namesake_adds_no_time_however_deep():
    nested = [span("aten::div", 0, 50), span("aten::to", 5, 40), span("aten::div", 10, 20)]
    profile = load_events([*nested, span("aten::div", 50, 5), *launch(1, 12, 100, 8)])
    assert times(profile, "total_ns", "self_ns", "device_ns")["aten::div"] == (55, 35, 8)
    assert nl.operator_stats(profile).filter(group="aten::div")["count"].item() == 3


def test_nested_divisions_of_a_real_recording(llama):
    assert times(llama, "total_ns")["aten::div"] == (31_593,)


def test_a_gpu_copy_counts_for_the_op_that_made_it():
    call, kernel = launch(1, 2, 100, 8)
    copy = kernel | {"cat": "gpu_memcpy", "name": "Memcpy HtoD (Pinned -> Device)"}
    profile = load_events([span("aten::copy_", 0, 10), call, copy])
    assert times(profile, "device_ns") == {"aten::copy_": (8,)}
    assert times(profile, "total_ns", of="kernels", by="core") == {"COPY": (8,)}


@needs_corpus
@pytest.mark.parametrize(
    "table",
    sorted(CORPUS.rglob("operator_details.csv")),
    ids=lambda path: "/".join(path.parts[-4:-2]),
)
def test_every_ops_device_time_is_the_vendors(table):
    profile = nl.load(table.parents[1])
    ours = nl.operator_stats(profile).select("group", "count", "device_ns")
    vendors = (
        pl.read_csv(table, infer_schema_length=None)
        .group_by(group="Name")
        .agg(total_ns=pl.col("Device Total Duration(us)").sum() * 1000)
    )
    both = ours.join(vendors, on="group")
    # The vendor has a row for each call, so its sum counts a call in its namesake twice.
    slices = profile.slices
    inner = slices.filter(slices["name"].gather(slices["parent"]) == slices["name"])["name"]
    is_near = (pl.col("device_ns") - pl.col("total_ns")).abs() <= 20 * pl.col("count")
    assert both.height == ours.height
    assert set(both.filter(~is_near)["group"]) <= set(inner)
    assert both.filter(pl.col("device_ns") > pl.col("total_ns"), ~is_near).is_empty()


@needs_corpus
def test_alexnets_collectives_and_copies():
    figures = times(ALEXNET, "total_ns", "device_ns")
    assert (figures["c10d::allreduce_"][1], figures["aten::_to_copy"][1]) == (105_991, 842)
    assert next(iter(times(ALEXNET, "total_ns", of="kernels"))) == "hcom_allReduce_"
    database = CORPUS / "profiles/msinsight/pytorch/db/level1/rank1_ascend_pt"
    assert times(database, "device_ns")["aten::_to_copy"] == (751,)


def test_device_time_is_unknown_without_kernels(llama):
    stats = nl.operator_stats(llama)
    assert stats["device_ns"].null_count() == stats.height > 0


def test_a_grouping_that_does_not_exist_is_refused():
    with pytest.raises(nl.InputError, match="kernels by name, type, core, shape"):
        nl.operator_stats(PROFILE, by="core")


@pytest.mark.parametrize(
    "name", ["operator_stats", "flame_tree", "peak_allocations", "timeline_figure", "memory_figure"]
)
def test_a_path_serves_as_a_profile_and_anything_else_is_named(name, tmp_path):
    function, path = getattr(nl, name), tmp_path / "trace.json"
    path.write_text(json.dumps([span("aten::mul", 0, 10), allocation(1, 1, 100, 100)]))
    assert str(function(path)) == str(function(nl.load(path)))
    with pytest.raises(nl.InputError, match="not a DataFrame"):
        function(PROFILE.slices)
