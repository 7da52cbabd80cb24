import pytest

import npulens as nl
from tests.readers.captures import T0, write_database, write_json
from tests.traces import id_of, load_events, span

OP, GROUP = "hcom_allReduce__1_0_1", "901"


def test_ascend_memory_is_counters_and_allocations(output):
    (output / "memory_record.csv").write_text(
        "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Device Type\n"
        f"APP,{T0 + 1}.001\t,,99,NPU:0\n"
        f"PTA,{T0 + 2}.001\t,1,2,NPU:0\n"
        f"PTA+GE,{T0 + 2}.001\t,1.5,4,NPU:0\n"
    )
    (output / "operator_memory.csv").write_text(
        "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type\n"
        f"aten::mul,0.5,{T0 + 3}.001\t,{T0 + 9}.001\t,NPU:0\n"
        f"aten::mul,2,{T0 + 30}.001\t,,NPU:0\n"
    )
    profile = nl.load(output)
    assert profile.counters.filter(process="Memory").drop("process").rows() == [
        ("NPU:0", "allocated", 2000, 1.5 * 2**20),
        ("NPU:0", "reserved", 2000, 4 * 2**20),
    ]
    assert profile.allocations.rows() == [
        ("aten::mul", id_of(profile, "aten::mul"), 512, 3000, 9000, "NPU:0"),
        ("aten::mul", None, 2048, 30_000, None, "NPU:0"),
    ]


def test_kineto_blocks_are_paired_by_address():
    def change(ts, size, total):
        args = {"Addr": 64, "Bytes": size, "Total Allocated": total, "Total Reserved": 0}
        args |= {"Device Type": 0, "Device Id": -1}
        return {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts, "args": args}

    changes = [change(1, -8, 0), change(2, 16, 16), change(7, -16, 0), change(8, 4, 4)]
    profile = load_events([span("aten::empty", 0, 5), *changes])
    assert profile.allocations.rows() == [
        ("aten::empty", 0, 16, 2000, 7000, "CPU"),
        (None, None, 4, 8000, None, "CPU"),
    ]
    assert profile.counters.select("name", "series", "value").rows() == [
        ("CPU", "allocated", total) for total in (0, 16, 0, 4)
    ]
    assert profile.instants.is_empty()


def communication_as_json(output):
    times = {"Start Timestamp(us)": T0 + 40.25, "Wait Time(ms)": 0.006, "Transit Time(ms)": 0.002}
    sent = {"Transit Size(MB)": 1.5, "Transit Time(ms)": 0.002}
    op = {"Communication Time Info": times}
    op["Communication Bandwidth Info"] = {"HCCS": sent, "SDMA": sent}
    ops = {f"{OP}@{GROUP}": op, "Total Op Info": op}
    link = {"0-1": sent | {"Transport Type": "HCCS"}}
    links = {f"allreduce-{part}@{GROUP}": link for part in ("top1", "total")}
    write_json(output / "communication.json", {"step7": {"p2p": {}, "collective": ops}})
    write_json(output / "communication_matrix.json", {"step7": {"collective": links}})


def communication_as_database(output):
    op = {"hccl_op_name": OP, "group_name": GROUP, "step": "step7", "transit_time": 0.002}
    sent = op | {"transit_size": 1.5, "transport_type": "HCCS"}
    link = sent | {"src_rank": "0", "dst_rank": "1"}
    tables = {
        "CommAnalyzerTime": [op | {"start_timestamp": T0 + 44, "wait_time": 0.006}],
        "CommAnalyzerBandwidth": [sent, sent, sent | {"transport_type": "SDMA"}],
        "CommAnalyzerMatrix": [
            link | {"hccl_op_name": f"allreduce-{p}"} for p in ("top1", "total")
        ],
    }
    write_database(output / "analysis.db", tables)


@pytest.mark.parametrize("write", [communication_as_json, communication_as_database])
def test_collectives_get_their_wait_and_transit_and_sums_are_not_counted_again(output, write):
    write(output)
    profile = nl.load(output)
    assert profile.collectives.select("group", "wait_ns", "transit_ns", "transit_bytes").rows() == [
        (GROUP, 6000, 2000, 1_500_000)
    ]
    assert profile.traffic.rows() == [(7, GROUP, "allreduce", 0, 1, "HCCS", 1_500_000, 2000)]


@pytest.mark.parametrize(
    "name",
    [
        "memory_record.csv",
        "operator_memory.csv",
        "communication.json",
        "communication_matrix.json",
        "analysis.db",
        "ascend_pytorch_profiler_3.db",
        "../profiler_info_3.json",
    ],
)
def test_a_damaged_side_file_does_not_stop_the_timeline(output, name):
    (output / name).write_bytes(b'{"step7": \xff\0' * 50)
    profile = nl.load(output)
    assert profile.kernels.height == 1
    (warning,) = profile.warnings
    assert name.removeprefix("../") in warning
