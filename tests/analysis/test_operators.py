import json

import pytest

import npulens as nl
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


def test_a_step_owns_the_kernels_it_launched_and_a_window_those_that_start_in_it():
    assert nl.operator_stats(PROFILE, of="kernels", step=1).height == 1
    assert nl.operator_stats(PROFILE, of="kernels", window=(0, 100_000)).height == 0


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
