import csv
import io
import re

import pytest

import npulens as nl
from tests.platforms import cube_kernel, load_kernels
from tests.readers.captures import T0, TABLE, assert_same_tables

ROWS = list(csv.reader(io.StringIO(TABLE)))


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_decimal_commas(rows):
    return [[re.sub(r"^(\d+)\.(\d+)\s*$", r"\1,\2", cell) for cell in row] for row in rows]


@pytest.fixture
def load_table(tmp_path):
    def load(text):
        (tmp_path / "算子 表.csv").write_bytes(text.encode())
        return nl.load(tmp_path / "算子 表.csv", cache=False)

    return load


def test_a_table_alone_is_a_timeline_of_the_device(output):
    (output / "trace_view.json").unlink()
    profile = nl.load(output.parent)
    assert (profile.origin_ns, profile.capture.rank) == ((T0 + 30) * 1000 + 1, 3)
    assert profile.tracks["kind"].to_list() == ["device_stream", "communication"]
    assert profile.kernels.select("slice", "dur_ns", "input_shapes").rows() == [
        (0, 2500, [[4, 8], []])
    ]
    assert profile.collectives.select("slice", "op_type").rows() == [(1, "allReduce")]
    assert profile.steps.select("step", "slice", "start_ns", "dur_ns").rows() == [
        (7, None, 0, 18_999)
    ]


SPREADSHEETS = {
    "byte order mark": "\ufeff" + TABLE,
    "semicolons": saved(ROWS, delimiter=";"),
    "decimal commas": saved(with_decimal_commas(ROWS), delimiter=";"),
    "decimal commas but for times": saved(ROWS, delimiter=";")
    .replace("2.5", "2,5")
    .replace("0.25;0.5", "0,25;0,5"),
    "tabs, all quoted": saved(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "header case": saved([[f" {header.upper()} " for header in ROWS[0]], *ROWS[1:]]),
    "reordered": saved(row[::-1] for row in ROWS),
    "title and blanks": saved([["Kernels, run 3"], [], ROWS[0], [], *ROWS[1:], [""] * 10]),
    "unnamed columns": saved(["", *row, ""] for row in ROWS),
    "thousands": TABLE.replace(f"{T0 + 30}.001\t", f'"{T0 + 30:,}.001"'),
    "no last line end": TABLE.rstrip(),
}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_a_spreadsheets_copy_gives_the_same_profile(load_table, form):
    assert_same_tables(load_table(SPREADSHEETS[form]), load_table(TABLE))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (re.sub(r"17364\S+\t", "1.73641E+15", TABLE), r"scientific notation \(1.73641E\+15"),
        ('Name,Start Time(us),Duration(us)\na,5,"1,234"\n', "'1,234' in line 2 may mark"),
        ("Name;Start Time(us);Duration(us)\na;5;1,25\nb;9;1.5\n", "mixes decimal commas"),
        (TABLE.replace("Type,Acc", "Name,Acc"), "two columns are named 'name'"),
        (TABLE.replace("Duration", "Length"), r"no column 'Duration\(us\)'"),
        (TABLE.replace(",2.5,", ",2,5,"), "more cells than the header, in line 2"),
        ('Name,Start Time(us),Duration(us)\na,1,1\n"b,5,1\nc,7,1\n', "quote in line 3"),
        (TABLE.splitlines()[0], "lists no kernels"),
        ("Name,Start Time(us),Duration(us)\n,5,1\n", "lists no kernels.* 1 row without 'Name'"),
    ],
)
def test_what_is_lost_or_ambiguous_is_refused_with_the_cause(load_table, text, cause):
    with pytest.raises(nl.InputError, match=cause):
        load_table(text)


@pytest.mark.parametrize(
    ("text", "slices", "warning"),
    [
        (TABLE[:-20], 1, "last row is incomplete"),
        (TABLE + ",Total,,,,11.5,,,,\n", 2, "1 row without .* left out, in line 4"),
        (TABLE.replace("0.25", "#REF!"), 2, "'aiv_vec_ratio' with no number .* in line 2"),
        (TABLE.replace(",9,", ",-9,"), 1, "1 row with an impossible time"),
        (
            saved([ROWS[0][1:2] + ROWS[0][4:6], *(["a", T0 + 10 * n, 1] for n in range(5))]),
            5,
            "15 digits",
        ),
    ],
)
def test_damage_is_counted_and_placed(load_table, text, slices, warning):
    profile = load_table(text)
    assert profile.slices.height == slices
    assert re.search(warning, profile.warnings[0])


def test_a_table_saved_as_text_is_read_and_a_workbook_is_told_how_to_be_saved(tmp_path):
    (tmp_path / "kernel_details.txt").write_text(saved(ROWS, delimiter="\t"), encoding="utf-8")
    assert nl.load(tmp_path / "kernel_details.txt", cache=False).kernels.height == 1
    (tmp_path / "slow.xlsx").write_bytes(b"PK\x03\x04\x00\xff")
    with pytest.raises(nl.InputError, match="saved as CSV UTF-8"):
        nl.load(tmp_path / "slow.xlsx", cache=False)


@pytest.mark.parametrize("header", ["Source", "Launcher", "Start(us)", "dur_ns", "AIV vec(us)"])
def test_an_added_column_cannot_take_the_place_of_another(load_table, header):
    profile = load_table(saved([[header, *ROWS[0]], *(["7", *row] for row in ROWS[1:])]))
    assert profile.kernels.equals(load_table(TABLE).kernels)
    assert "1 column with a name already in use left out" in profile.warnings[0]


def test_each_column_may_have_a_notation_of_its_own(load_table):
    header = "Name;Start Time(us);Duration(us);aiv_vec_ratio;aiv_time(us)\n"
    profile = load_table(header + "a;5;1.234,5;0.25;\uff12\nb;9000;2,500;0.5;3\n")
    assert profile.kernels.select("dur_ns", "aiv_vec_ratio", "aiv_ns").rows() == [
        (1_234_500, 0.25, 2000),
        (2500, 0.5, 3000),
    ]
    with pytest.raises(nl.InputError, match=r"'1\.234' in line 2 may mark"):
        load_table(header + "a;5;1,5;0.25;1.234\n")


@pytest.mark.parametrize(
    "fault",
    [
        {"cube_utilization_percent": 29467},
        {"aic_mac_ratio": 12.5},
        {"aicore_time_us": 29467},
        {"aic_mac_time_us": 900},
        {"aic_total_cycles": -5},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_one_impossible_counter_makes_its_cores_counters_unknown(fault):
    sound = cube_kernel(24, 1800) | {"aic_mac_ratio": 0.5, "aic_mac_time_us": 20, "aiv_time_us": 7}
    profile = load_kernels(sound, sound | fault)
    cube = profile.kernels.select("^aic.*$", "cube_utilization_percent")
    assert (cube[0].null_count().row(0), set(cube.row(1))) == ((0,) * cube.width, {None})
    assert profile.kernels["aiv_ns"].to_list() == [7000, 7000]
    assert any("impossible hardware counters in 1 kernel" in note for note in profile.warnings)
