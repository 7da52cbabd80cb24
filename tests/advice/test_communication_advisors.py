import pytest

import npulens as nl
from tests.advice.programs import Program
from tests.traces import span

# Of fp32: 20.48 MB, which a link of 20.48 GB/s carries in 1 ms.
LARGE = 5_120_000


def training(device, *collectives, compute=3000):
    """A step that computes, then runs collectives given as arguments and options."""
    program = Program(device)
    with program.step():
        program.backward()
        program.op("mm", compute, kernel="MatMulV2", blocks=24)
        for *arguments, options in collectives:
            program.collective(*arguments, **options)
        program.op("add", 10)
    return program


def first(program):
    return nl.advise(program.load()).row(0, named=True)


def test_a_collective_that_mostly_waits_points_to_the_other_ranks():
    finding = first(training("npu", ("allReduce", 21_000, LARGE, {"transfer": 1000})))
    assert (finding["title"], finding["area"]) == (
        "allReduce waits for other ranks",
        "communication",
    )
    assert (finding["time_ns"], finding["saving_ns"]) == (21_000_000, 20_000_000)
    assert all(figure in finding["advice"] for figure in ("20.5 MB", "20.5 GB/s", "take 1 ms"))


def test_without_transfer_times_the_fastest_collective_shows_the_wait():
    finding = first(
        training("gpu", ("AllReduce", 1000, LARGE, {}), ("AllReduce", 21_000, LARGE, {}))
    )
    assert "probably waiting" in finding["advice"]
    assert finding["saving_ns"] == pytest.approx(20_000_000, abs=2)


@pytest.mark.parametrize(
    ("kind", "flag"),
    [("reduceScatter", "--overlap-grad-reduce"), ("allGather", "--overlap-param-gather")],
)
def test_megatron_can_hide_as_much_as_it_computes(kind, flag):
    program = training("npu", (kind, 8000, 8 * LARGE, {"transfer": 8000}))
    program.megatron("dp_cp")
    finding = first(program)
    assert finding["code"].endswith(flag)
    assert finding["saving_ns"] == pytest.approx(3_010_000, abs=2)
    program.megatron("tp")
    assert "overlap-" not in str(first(program))


def test_ddp_is_told_to_send_less():
    program = training("gpu", ("AllReduce", 8000, LARGE, {}))
    program.host("DistributedDataParallel.forward", 1)
    finding = first(program)
    assert ("compress_hook" in finding["code"], finding["saving_ns"]) == (True, 4_000_000)


def test_a_wait_between_stages_is_the_pipelines():
    program = training("npu", ("batchSendRecv", 21_000, LARGE, {"transfer": 1000}))
    program.megatron("pp", pipeline_model_parallel_size=2)
    finding = first(program)
    assert (finding["area"], finding["saving_ns"]) == ("pipeline", 10_000_000)


def overlapping(transfer):
    program = Program()
    with program.step():
        program.collective("allReduce", transfer, LARGE, transfer=transfer, blocks=False)
        program.op("mm", 9000, kernel="MatMulV2", blocks=24)
    return program


def test_a_hidden_collective_is_no_finding():
    assert nl.advise(overlapping(1000).load())["advisor"].to_list() == ["critical_kernels"]


def test_a_transfer_that_is_slow_beside_a_matmul():
    (finding,) = overlapping(2000).findings("bandwidth_contention")
    assert "10.2 GB/s, where 18.0" in finding["advice"]
    # It is hidden all the same.
    assert finding["saving_ns"] == 0
    alone = training("npu", ("allReduce", 2000, LARGE, {"transfer": 2000}))
    assert alone.findings("bandwidth_contention") == []


@pytest.mark.parametrize("device", ["npu", "gpu"])
def test_many_small_collectives(device):
    def run(count, elements):
        program = training(device, *[("AllReduce", 100, elements, {})] * count)
        return program.findings("small_collectives")

    (finding,) = run(20, 1024)
    assert (finding["count"], finding["saving_ns"]) == (20, pytest.approx(1_800_000, abs=20))
    assert "4.1 kB" in finding["advice"]
    assert run(19, 1024) == run(20, LARGE) == []


@pytest.mark.parametrize(("device", "is_set"), [("npu", True), ("gpu", False)])
def test_vector_cores_take_small_collectives_only_in_inference_on_an_npu(device, is_set):
    program = Program(device)
    for _ in range(20):
        program.collective("AllReduce", 100, 1024)
    assert ("AIV" in str(program.findings("small_collectives")[0]["code"])) == is_set
    program.backward()
    assert program.findings("small_collectives")[0]["code"] is None


def test_an_unaligned_size_counts_unless_it_is_as_fast():
    def run(elements, transfer):
        aligned = ("allReduce", 1000, LARGE, {"transfer": 1000})
        other = ("allReduce", transfer, elements, {"transfer": transfer})
        return training("npu", aligned, other).findings("unaligned_collective")

    (finding,) = run(LARGE + 1, 3000)
    assert finding["saving_ns"] == pytest.approx(2_000_000, rel=0.001)
    assert run(LARGE + 1, 1000) == run(LARGE, 3000) == []
    assert training("gpu", ("AllReduce", 9, LARGE + 1, {})).findings("unaligned_collective") == []


def test_retransmission_is_a_long_transfer_between_servers_and_not_a_long_wait():
    def run(transfer, link):
        collective = ("allReduce", 4_400_000, LARGE, {"transfer": transfer, "link": link})
        return training("npu", collective)

    assert first(run(4_300_000, "RDMA"))["advisor"] == "rdma_retransmission"
    assert first(run(4_300_000, "RDMA"))["saving_ns"] == 4_000_000_000
    for program in (run(1000, "RDMA"), run(4_300_000, "HCCS")):
        assert program.findings("rdma_retransmission") == []


@pytest.mark.parametrize("device", ["npu", "gpu"])
def test_sync_batch_norm_counts_from_twenty_layers(device):
    def run(layers):
        program = Program(device)
        with program.step():
            for _ in range(layers):
                with program.inside("SyncBatchNorm"):
                    program.op("batch_norm_stats", 100)
                    program.collective("AllGather", 200, 128)
        return program.findings("sync_batch_norm")

    (finding,) = run(20)
    assert (finding["area"], finding["saving_ns"]) == (
        "communication",
        pytest.approx(4e6, rel=0.03),
    )
    assert run(19) == []


def test_an_unaligned_copy_counts_though_the_whole_message_is_aligned():
    def run(link):
        program = training("npu", ("allReduce", 1000, LARGE, {"transfer": 1000}))
        args = {"size(Byte)": 2_560_004, "link type": link}
        program.events += [
            span("Memcpy", program.link_free - 500, 100, cat=None, pid=4, tid=2, **args),
            {"ph": "M", "name": "thread_name", "pid": 4, "tid": 2, "args": {"name": "Plane 0"}},
        ]
        return program.findings("unaligned_collective")

    assert "2560004" in run("HCCS")[0]["advice"]
    assert run("ON_CHIP") == []
