"""A capture that was copied, packed or edited gives the full result, or says what is missing."""

import csv
import gzip
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import npulens as nl
from npulens.ranks.job import is_job
from npulens.readers.locate import captures_below
from tests.corpus import CORPUS, needs_corpus
from tests.readers.captures import assert_same_tables, database_tables, write_database, write_json

OUTPUT = "ASCEND_PROFILER_OUTPUT"
SAMPLE = Path(__file__).parents[2] / "data/samples/synthetic_ascend_pt"
REAL = CORPUS / "profiles/msinsight/pytorch/text/level2/rank0_ascend_pt"


@pytest.fixture(params=[SAMPLE, pytest.param(REAL, marks=needs_corpus)], ids=["sample", "real"])
def original(request):
    return request.param


@pytest.fixture
def copy(original, tmp_path):
    target = tmp_path / original.name
    for path in filter(lambda path: path.is_file(), original.rglob("*")):
        copied = target / path.relative_to(original)
        copied.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copied)
    return target


def edit_rows(path, edit):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *edit(header, rows)])


def gzip_every_file(folder):
    for path in [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".gz"]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        path.unlink()


def test_a_gzipped_folder_gives_the_same_profile(original, copy):
    gzip_every_file(copy)
    profile, expected = nl.load(copy), nl.load(original)
    assert_same_tables(profile, expected)
    assert (profile.capture, profile.warnings) == (expected.capture, [])


def test_a_gzipped_database_gives_the_same_profile(tmp_path):
    write_database(tmp_path / "ascend_pytorch_profiler_0.db", database_tables())
    expected = nl.load(tmp_path)
    gzip_every_file(tmp_path)
    assert_same_tables(nl.load(tmp_path), expected)


def test_a_filtered_kernel_table_says_how_many_kernels_lost_their_row(original, copy):
    edit_rows(copy / OUTPUT / "kernel_details.csv", lambda _, rows: rows[:19])
    profile = nl.load(copy)
    (warning,) = profile.warnings
    lost, total = profile.kernels["op_type"].null_count(), nl.load(original).kernels.height
    assert lost == total - 19
    assert f"no row for {lost:,} of the trace's {total:,} kernels" in warning


@pytest.mark.parametrize("name", ["kernel_details.csv", "memory_record.csv", "operator_memory.csv"])
@pytest.mark.parametrize("kept", [slice(0), slice(100), slice(-1), slice(None, None, 3)], ids=str)
def test_a_table_without_some_of_its_rows_is_named(copy, name, kept):
    edit_rows(copy / OUTPUT / name, lambda _, rows: rows[kept])
    (warning,) = nl.load(copy, cache=False).warnings
    assert warning.startswith(name)


def test_a_table_alone_is_held_against_the_counts_of_kernels(output):
    (output / "trace_view.json").unlink()
    (output / "op_statistic.csv").write_text("OP Type,Count\nMul,1\nAdd,4\n")
    (warning,) = nl.load(output).warnings
    assert "has 2 rows, but op_statistic.csv counts 5 kernels" in warning


def test_collectives_that_one_file_lacks_are_counted(output):
    op = {"Communication Time Info": {"Start Timestamp(us)": 1}}
    write_json(output / "communication.json", {"step7": {"collective": {"hcom_send__2@9": op}}})
    unlisted, absent = nl.load(output).warnings
    assert "no entry for 1 of 1 collective" in unlisted
    assert "lists 1 collective that the timeline lacks" in absent


@pytest.mark.parametrize(
    "rounded",
    [
        pytest.param(lambda us: us // 10 * 10, id="cut to 15 digits"),
        pytest.param(lambda us: f"{us:.14E}", id="scientific with 15 digits"),
        pytest.param(lambda us: f"{float(us):.14E}", id="scientific, through a float"),
        pytest.param(round, id="whole"),
        pytest.param(lambda us: round(float(us)), id="whole, through a float"),
        pytest.param(lambda us: us // 1000 * 1000, id="milliseconds"),
    ],
)
def test_start_times_that_a_spreadsheet_rounded_still_join(original, copy, rounded):
    def edit(header, rows):
        at = header.index("Start Time(us)")
        return [[*row[:at], rounded(Decimal(row[at])), *row[at + 1 :]] for row in rows[::-1]]

    edit_rows(copy / OUTPUT / "kernel_details.csv", edit)
    profile, columns = nl.load(copy), ["slice", "op_type", "input_shapes", "start_ns", "dur_ns"]
    assert profile.kernels[columns].equals(nl.load(original).kernels[columns])
    assert all("spreadsheet" in warning for warning in profile.warnings)


@pytest.mark.parametrize("name", ["trace_view.json", "kernel_details.csv", "memory_record.csv"])
def test_a_broken_link_is_named(capture, output, name):
    whole = nl.load(capture)
    (output / name).unlink(missing_ok=True)
    (output / name).symlink_to("gone")
    (warning,) = nl.load(capture).warnings
    assert f"{name} is a broken link: gone does not exist" in warning
    assert whole.warnings == []
    with pytest.raises(nl.InputError, match="broken link"):
        nl.load(output / name)


def test_a_broken_link_for_the_output_or_a_rank_is_not_passed_over(capture, output):
    (capture.parent / "rank1_ascend_pt").symlink_to("gone")
    assert captures_below(capture.parent) == [capture.parent / "rank1_ascend_pt", capture]
    shutil.rmtree(output)
    output.symlink_to("gone")
    (capture / "FRAMEWORK").mkdir()
    with pytest.raises(nl.InputError, match=f"{OUTPUT} is a broken link"):
        nl.load(capture)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("kernel_details.csv", lambda text: text.replace("Mul", "乘").encode("gbk"), "GBK"),
        ("kernel_details.csv", lambda text: text.encode("utf-16"), "UTF-16"),
        ("kernel_details.csv.gz", lambda text: gzip.compress(text.encode())[:-9], "broken gzip"),
        ("kernel_details.csv.zst", lambda _: b"\x28\xb5\x2f\xfd", "zstd"),
    ],
)
def test_a_table_that_cannot_be_decoded_is_refused_with_the_cause(output, name, content, cause):
    text = (output / "kernel_details.csv").read_text()
    (output / "kernel_details.csv").unlink()
    (output / name).write_bytes(content(text))
    (warning,) = nl.load(output).warnings
    assert cause in warning
    with pytest.raises(nl.InputError, match=cause):
        nl.load(output / name)


@pytest.mark.parametrize("name", ["kernel_details.csv", "memory_record.csv", "operator_memory.csv"])
def test_an_export_without_one_of_its_tables_says_so(copy, name):
    (copy / OUTPUT / name).unlink()
    (warning,) = nl.load(copy).warnings
    assert name in warning


def test_both_memory_tables_are_named_when_both_are_cut(copy):
    edit_rows(copy / OUTPUT / "memory_record.csv", lambda _, rows: rows[:500])
    edit_rows(copy / OUTPUT / "operator_memory.csv", lambda _, rows: rows[:30])
    named = [warning.split()[0] for warning in nl.load(copy).warnings]
    assert named == ["memory_record.csv", "operator_memory.csv"]


@pytest.mark.parametrize(
    "place",
    ["run_ascend_pt/run_ascend_pt", "run_ascend_pt/copy", "run/home/me/out/logs/run_ascend_pt"],
)
def test_a_capture_unpacked_deeper_loads(capture, tmp_path, place):
    expected = nl.load(capture)
    shutil.copytree(capture, tmp_path / place)
    top = tmp_path / place.split("/")[0]
    profile = nl.load(top)
    assert_same_tables(profile, expected)
    assert (profile.capture.rank, is_job(top)) == (3, False)


def test_an_output_folder_inside_itself_loads(capture, output):
    expected = nl.load(capture)
    output.rename(capture / "moved")
    output.mkdir()
    (capture / "moved").rename(output / OUTPUT)
    profile = nl.load(capture)
    assert_same_tables(profile, expected)
    assert profile.capture == expected.capture
