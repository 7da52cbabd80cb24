import pytest

import npulens as nl
from tests.readers.captures import TABLE, write_json
from tests.traces import id_of, launch, span


@pytest.fixture
def trace(tmp_path):
    """Each step's kernel runs during the next step."""
    events = []
    for step in (3, 4, 5):
        start = 100 * step
        events += [span(f"ProfilerStep#{step}", start, 100), span(f"op {step}", start + 1, 9)]
        events += launch(step, start + 2, start + 150, 20, name=f"kernel {step}")
    return write_json(tmp_path / "trace.json", events)


def test_a_step_keeps_the_kernels_it_launched_however_late(trace):
    profile = nl.load(trace, steps=4)
    assert set(profile.slices["name"]) == {"ProfilerStep#4", "op 4", "cudaLaunchKernel", "kernel 4"}
    assert profile.origin_ns == 400_000
    assert profile.kernels.select("slice", "launcher", "start_ns").rows() == [
        (id_of(profile, "kernel 4"), id_of(profile, "op 4"), 150_000)
    ]
    assert nl.load(trace, steps=[5, 3]).kernels["name"].to_list() == ["kernel 3", "kernel 5"]


def test_a_kernel_table_is_cut_by_its_own_column(tmp_path):
    (tmp_path / "kernel_details.csv").write_text(TABLE.replace("7,hcom", "8,hcom"))
    profile = nl.load(tmp_path, steps=8)
    assert profile.slices["name"].to_list() == ["hcom_allReduce__1_0_1"]
    assert profile.steps.select("step", "slice", "start_ns", "dur_ns").rows() == [
        (8, None, 0, 9000)
    ]


def test_the_steps_of_a_sample_share_out_its_work(synthetic):
    path = nl.samples.sample_path("synthetic_ascend")
    parts = [nl.load(path, steps=step) for step in synthetic.steps["step"]]
    for table in ("kernels", "collectives", "allocations"):
        assert sum(len(getattr(part, table)) for part in parts) == len(getattr(synthetic, table))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [(9, "no step 9. Its steps are 3, 4, 5"), ([], "with no steps"), ("4", "not a step number")],
)
def test_unknown_steps_are_refused(trace, steps, cause):
    with pytest.raises(nl.InputError, match=cause):
        nl.load(trace, steps=steps)
