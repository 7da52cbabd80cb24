import shutil

import pytest

import npulens as nl
from npulens.ranks.job import is_job
from tests.readers.captures import TABLE, assert_same_tables, capture_events, write_json


@pytest.mark.parametrize("name", ["profiler_info_3.json", "ASCEND_PROFILER_OUTPUT/l2_cache.csv"])
def test_a_side_file_opens_its_capture(capture, name):
    (capture / "ASCEND_PROFILER_OUTPUT/l2_cache.csv").touch()
    assert_same_tables(nl.load(capture / name), nl.load(capture))


def test_a_nested_msprof_export_is_not_counted_twice(capture):
    alone = nl.load(capture)
    write_json(capture / "PROF_1/mindstudio_profiler_output/msprof_1.json", capture_events())
    assert_same_tables(nl.load(capture), alone)
    assert_same_tables(nl.load(capture.parent), alone)


def test_the_slices_of_the_newest_export_are_one_profile(capture, tmp_path):
    output = tmp_path / "PROF_1/mindstudio_profiler_output"
    events = capture_events()
    for number in range(4):
        write_json(output / f"msprof_slice_{number}_20250101000000.json", events)
    for number in range(3):
        write_json(output / f"msprof_slice_{number}_2026010100000{number}.json", events[number::3])
    header, *rows = TABLE.splitlines(keepends=True)
    for number, row in enumerate(rows):
        (output / f"op_summary_slice_{number}_20260101000009.csv").write_text(header + row)
    assert_same_tables(nl.load(output.parent), nl.load(capture))
    assert not is_job(output)
    assert_same_tables(nl.load(output / "msprof_slice_1_20260101000001.json"), nl.load(capture))

    (output / "msprof_slice_1_20260101000001.json").unlink()
    assert "Slice 1, before msprof_slice_2" in nl.load(output).warnings[0]


def test_several_ranks_point_to_load_ranks(capture):
    shutil.copytree(capture, capture.with_name("other_ascend_pt"))
    with pytest.raises(nl.InputError, match=r"2 captures.*load_ranks"):
        nl.load(capture.parent)


@pytest.mark.parametrize(
    ("raw", "step"),
    [
        ("a_ascend_pt/FRAMEWORK", "torch_npu.profiler.profiler.analyse"),
        ("a_ascend_ms/PROF_1", "mindspore.profiler.profiler.analyse"),
        ("PROF_1/device_0", "msprof --export=on"),
    ],
)
def test_an_unparsed_capture_names_the_step_that_parses_it(tmp_path, raw, step):
    (tmp_path / raw).mkdir(parents=True)
    with pytest.raises(nl.InputError, match=step):
        nl.load(tmp_path)


def test_an_unreadable_trace_points_to_the_kernel_table_beside_it(capture):
    next(capture.rglob("trace_view.json")).write_text("")
    with pytest.raises(nl.InputError, match=r"is empty.*kernel_details.csv can also be opened"):
        nl.load(capture)
