import sqlite3
from contextlib import closing

import pytest

import npulens as nl
from npulens.analysis.pipes import memory_measures
from npulens.readers.capture import read_capture
from npulens.readers.locate import locate
from tests.readers.captures import Interned, database_tables, ns, write_database
from tests.traces import id_of


@pytest.fixture
def database(tmp_path):
    folder = tmp_path / "第 1 次 #50%?_ascend_pt/ASCEND_PROFILER_OUTPUT"
    folder.mkdir(parents=True)
    return write_database(folder / "ascend_pytorch_profiler.db", database_tables())


def test_a_kernel_has_its_facts_metrics_and_launcher(database):
    profile = nl.load(database.parents[1])
    assert (profile.origin_ns, profile.warnings) == (ns(0), [])
    assert (profile.capture.device_name, profile.capture.rank) == ("Ascend910B", 5)
    (kernel,) = profile.kernels.to_dicts()
    expected = {
        "name": "aclnnMul_Mul",
        "op_type": None,
        "core": "AI_VECTOR_CORE",
        "start_ns": 30_000,
        "device": 3,
        "launcher": id_of(profile, "aclnnMul"),
        "block_dim": 8,
        "input_shapes": [[4, 8], []],
        "input_dtypes": ["BF16", "FLOAT"],
        "aiv_ns": 2000,
        "aiv_vec_ratio": 0.25,
    }
    assert {key: kernel[key] for key in expected} == expected
    assert profile.collectives.select("op_type", "device", "group", "elements").rows() == [
        ("allReduce", 3, "901", 16)
    ]


def test_flows_stacks_and_arguments_are_those_of_a_trace(database):
    profile = nl.load(database)
    names = profile.slices["name"]
    assert [(kind, names[a], names[b]) for kind, a, b in profile.flows.rows()] == [
        ("HostToDevice", "Node@launch", "aclnnMul_Mul"),
        ("HostToDevice", "Node@launch", "hcom_allReduce__1_0_1"),
        ("async_npu", "aclnnMul", "aclnnMul_Mul"),
        ("async_task_queue", "Enqueue", "Dequeue@aclnnMul"),
        ("fwdbwd", "aten::mul", "MulBackward0"),
    ]
    op = id_of(profile, "aten::mul")
    assert profile.args(op) == {"Input Dims": "4,8;\r\n", "Input type": "float;\r\nScalar"}
    assert profile.call_stack(op) == ["model.py(3): forward", "train.py(9): main"]
    assert profile.slices.filter(name="loaded").select("start_ns", "dur_ns").rows() == [(8000, 0)]
    assert profile.allocations.rows() == [("aten::mul", op, 64, 3000, None, "NPU:3")]
    assert profile.counters.rows() == [
        ("AI Core Freq", "AI Core Freq", "MHz", 1000, 1800),
        ("Memory", "NPU:3", "allocated", 3000, 64),
    ]


@pytest.mark.parametrize("table", database_tables())
def test_any_table_may_be_missing(tmp_path, table):
    tables = database_tables()
    timeline = ("PYTORCH_API", "CANN_API", "TASK", "COMMUNICATION_OP", "MSTX_EVENTS")
    del tables[table]
    profile = nl.load(write_database(tmp_path / "msprof_1.db", tables), cache=False)
    assert profile.slices.height == sum(len(tables.get(name, ())) for name in timeline)
    assert profile.steps["step"].to_list() == [7]


def test_rows_with_bad_times_are_counted(tmp_path):
    tables = database_tables()
    tables["PYTORCH_API"][3]["startNs"] = "soon"
    tables["TASK"][0]["endNs"] = 0
    profile = nl.load(write_database(tmp_path / "a.db", tables))
    assert profile.warnings == [
        "a.db, table PYTORCH_API: 1 row without a start left out.",
        "a.db, table TASK: 1 row without a usable end given no duration.",
    ]


def test_pending_writes_are_read_and_the_folder_is_untouched(database):
    def contents():
        return {path.name: path.read_bytes() for path in database.parent.iterdir()}

    before = contents()
    assert nl.load(database).capture.rank == 5
    assert contents() == before
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("UPDATE RANK_DEVICE_MAP SET rankId = 6")
        before = contents()
        assert nl.load(database).capture.rank == 6
        assert contents() == before


@pytest.mark.parametrize("kept_bytes", [0, 10, 5000, -100])
def test_a_cut_off_database_is_refused(database, kept_bytes):
    database.write_bytes(database.read_bytes()[:kept_bytes])
    with pytest.raises(nl.InputError, match=r"profiler\.db (is damaged|has no timed rows)"):
        nl.load(database)


def test_a_database_beside_a_trace_names_the_chip(output):
    write_database(output / "ascend_pytorch_profiler_3.db", {"NPU_INFO": [{"name": "Ascend910B"}]})
    assert nl.load(output).capture.device_name == "Ascend910B"


def test_a_database_without_its_names_says_so(database):
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("DROP TABLE STRING_IDS")
    assert "nothing has a name" in nl.load(database).warnings[0]


def test_reading_a_database_reports_progress(database):
    counts = []
    profile = read_capture(locate(database), counts.append)
    assert sum(counts) >= profile.slices.height


def test_a_newer_database_gives_the_columns_of_a_kernel_table(tmp_path):
    tables = database_tables()
    tables["COMPUTE_TASK_INFO"][0] |= {"blockDim": Interned("32,1,1"), "mixBlockNum": 16}
    metrics = {"total_time": 1500.0, "aic_l1_read_bw": 3 * 2**30, "aic_l0c_write_bw_cube": 2**29}
    tables["TASK_PMU_INFO"] = [
        {"globalTaskId": 0, "name": Interned(name), "value": value}
        for name, value in metrics.items()
    ]
    kernels = nl.load(write_database(tmp_path / "msprof_1.db", tables)).kernels
    assert kernels["block_dim", "mix_block_dim", "aicore_ns"].row(0) == (8, 16, 1500)
    rates = {
        name: kernels.select(part / whole).item()
        for name, (part, whole) in memory_measures(kernels).items()
    }
    assert rates == {"aic_l1_read_bw": 3.0, "aic_l0c_write_bw_cube": 0.5}
