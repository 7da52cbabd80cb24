"""One tiny Ascend run, in each of the forms that the profiler exports."""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields

import polars as pl
from polars.testing import assert_frame_equal

from npulens.model.lookup import layout_of
from tests.traces import flow, process, span

T0 = 1736408883700000
TABLE = (
    "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,"
    "Input Data Types,aiv_vec_ratio,aiv_vec_time(us)\r\n"
    f'7,aclnnMul_Mul,Mul,AI_VECTOR_CORE,{T0 + 30}.001\t,2.5,"""4,8;""",DT_BF16;FLOAT,0.25,0.5\r\n'
    f"7,hcom_allReduce__1_0_1,hcom_allReduce_,HCCL,{T0 + 40}.000\t,9,N/A,N/A,N/A,N/A\r\n"
)


def at(offset):
    return f"{T0 + offset}.001"


def capture_events():
    leaf = span("aclnnMul", at(2), 3)
    call = span("Node@launch", at(10), 4, cat=None, pid=2)
    kernel = span("aclnnMul_Mul", at(30), 2.5004, cat=None, pid=3, **{"Task Type": "AI_CORE"})
    copy = span("MEMCPY_ASYNC", at(34), 1, cat=None, pid=3, **{"Task Type": "Other"})
    counter = {"ph": "C", "name": "read", "pid": 5, "tid": 0, "ts": at(1)}
    return [
        span("ProfilerStep#7", at(0), 50),
        span("aten::mul", at(1), 5),
        span("hcom_allReduce__1_0_1", at(40), 9, cat=None, pid=4, count=16, data_type="FP32"),
        counter | {"args": {"value": 1.5, "acc_id": 3}},
        *(leaf, call, kernel, copy),
        *flow("async_npu", 1736408883700030001, leaf, kernel),
        *flow("HostToDevice", str(2**70), call | {"ts": at(12)}, kernel),
        *map(process, range(1, 6), ["Python", "CANN", "Ascend Hardware", "HCCL", "Acc PMU"]),
    ]


class Interned(str):
    """Text that a database holds as an id into STRING_IDS."""


def ns(offset_us):
    return (T0 + offset_us) * 1000


def database_tables():
    def timed(start_us, dur_us, **columns):
        return {"startNs": ns(start_us), "endNs": ns(start_us + dur_us)} | columns

    def op(name, start_us, dur_us, connection=None, kind=50001, **columns):
        times = {key: str(value) for key, value in timed(start_us, dur_us).items()}
        fixed = {"globalTid": thread, "connectionId": connection, "type": kind}
        return times | fixed | {"name": Interned(name)} | columns

    def task(start_us, dur_us, task_id, connection, kind):
        ids = {"globalTaskId": task_id, "connectionId": connection, "deviceId": 3, "streamId": 2}
        return timed(start_us, dur_us, taskType=Interned(kind), **ids)

    thread = 9 << 32 | 11
    swapped = {"inputDtypes": Interned("4,8;\r\n"), "inputShapes": Interned("float;\r\nScalar")}
    call = {"globalTid": thread, "type": 10000, "name": Interned("launch")}
    return {
        "PYTORCH_API": [
            op("ProfilerStep#7", 0, 50),
            op("aten::mul", 1, 5, 2, callchainId=0, **swapped),
            op("aclnnMul", 2, 3, 0),
            op("Enqueue", 3, 1, 1, 50002),
            op("Dequeue@aclnnMul", 9, 6, 1, 50002),
            op("MulBackward0", 20, 2, 2),
        ],
        "CONNECTION_IDS": [{"id": key, "connectionId": 100 + key} for key in range(3)],
        "PYTORCH_CALLCHAINS": [
            {"id": 0, "stack": Interned("train.py(9): main"), "stackDepth": 1},
            {"id": 0, "stack": Interned("model.py(3): forward"), "stackDepth": 0},
        ],
        "CANN_API": [timed(10, 4, connectionId=100, **call), timed(16, 1, connectionId=5, **call)],
        "TASK": [task(30, 2, 0, 100, "KERNEL_AIVEC"), task(41, 1, 1, 5, "Notify Wait")],
        "COMPUTE_TASK_INFO": [
            {
                "globalTaskId": 0,
                "name": Interned("aclnnMul_Mul"),
                "taskType": Interned("AI_VECTOR_CORE"),
                "opType": Interned("N/A"),
                "blockNum": 8,
                "inputShapes": Interned('"4,8;"'),
                "inputDataTypes": Interned("DT_BF16;FLOAT"),
            }
        ],
        "TASK_PMU_INFO": [
            {"globalTaskId": 0, "name": Interned(name), "value": value}
            for name, value in {"aiv_total_time": 1999.6, "aiv_vec_ratio": 0.25}.items()
        ],
        "COMMUNICATION_OP": [
            timed(40, 9, connectionId=5, count=16, groupName=Interned("901"))
            | {"opName": Interned("hcom_allReduce__1_0_1")}
        ],
        "MSTX_EVENTS": [{"startNs": ns(8), "globalTid": thread, "message": Interned("loaded")}],
        "STEP_TIME": [timed(0, 50, id=7)],
        "NPU_INFO": [{"id": 0, "name": "Ascend310P"}, {"id": 3, "name": "Ascend910B"}],
        "RANK_DEVICE_MAP": [{"rankId": 5, "deviceId": 3}],
        "AICORE_FREQ": [{"deviceId": 3, "timestampNs": ns(1), "freq": 1800}],
        "MEMORY_RECORD": [
            {
                "component": Interned("PTA"),
                "time_stamp": ns(3),
                "total_allocated": 64,
                "deviceId": 3,
            }
        ],
        "OP_MEMORY": [
            {"name": Interned("aten::mul"), "size": 64, "allocationTime": ns(3), "deviceId": 3}
        ],
    }


def write_database(path, tables):
    strings = []

    def stored(value):
        if not isinstance(value, Interned):
            return value
        strings.append({"id": 2**29 + len(strings), "value": str(value)})
        return strings[-1]["id"]

    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        for name, rows in (tables | {"STRING_IDS": strings}).items():
            columns = list(dict.fromkeys(key for row in rows for key in row)) or ["id"]
            connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            values = [[stored(row.get(column)) for column in columns] for row in rows]
            marks = ", ".join("?" * len(columns))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", values)
    return path


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def assert_same_tables(profile, expected):
    assert (profile.origin_ns, profile.warnings) == (expected.origin_ns, expected.warnings)
    for owner, other in ((profile, expected), (layout_of(profile), layout_of(expected))):
        for field in fields(owner):
            if field.type is pl.DataFrame:
                frames = getattr(owner, field.name), getattr(other, field.name)
                assert_frame_equal(*frames, check_column_order=False)
