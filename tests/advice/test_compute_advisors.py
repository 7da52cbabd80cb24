import pytest

import npulens as nl
from tests.advice.programs import Program
from tests.traces import load_events, ops, span


def running(device, *kernels):
    """One step of ops, each given as a name, a duration and options."""
    program = Program(device)
    with program.step():
        for name, dur, options in kernels:
            program.op(name, dur, **options)
    return program


@pytest.mark.parametrize(
    ("device", "matmul", "words"),
    [
        ("npu", {"kernel": "MatMulV2", "dtype": "FLOAT", "blocks": 24}, "bf16"),
        ("gpu", {"kernel": "void cutlass::gemm_bf16<128>(Params)"}, "(aten::mm)"),
    ],
)
def test_the_kernels_that_hold_the_path_lead_a_busy_device(device, matmul, words):
    program = running(device, ("mm", 8000, matmul), ("relu", 1000, {"kernel": "Relu"}))
    first = nl.advise(program.load()).row(0, named=True)
    assert (first["advisor"], first["area"]) == ("critical_kernels", "compute")
    assert (first["time_ns"], first["saving_ns"]) == (8_000_000, 4_000_000)
    assert words in first["advice"]
    assert "Relu" not in first["advice"]


def test_kernels_off_the_path_are_no_finding():
    assert running("gpu", *[("mm", 1, {"host": 100})] * 9).findings("critical_kernels") == []


def test_without_a_device_the_ops_hold_the_path():
    found = nl.advise(load_events([span("aten::mm", 0, 800), span("aten::relu", 800, 100)]))
    assert found.select("advisor", "area", "saving_ns").rows() == [
        ("critical_ops", "host", 400_000)
    ]


def test_a_lowered_clock_counts_only_under_a_kernel():
    def run(idle_mhz, busy_mhz):
        program = Program()
        with program.step():
            program.clock(idle_mhz)
            program.now += 10
            program.clock(busy_mhz)
            program.op("add", 9000)
        return program.findings("core_clock")

    (finding,) = run(1800, 1200)
    assert finding["saving_ns"] == pytest.approx(3_000_000, abs=1)
    assert "1,200 MHz of 1,800" in finding["advice"]
    assert len(run(1200, 1200)) == 1
    assert run(800, 1800) == run(1800, 1750) == []


@pytest.mark.parametrize(
    ("device", "few", "enough"),
    [
        ("npu", {"blocks": 12}, {"blocks": 40}),
        ("gpu", {"blocks per SM": 0.25}, {"blocks per SM": 1.1}),
    ],
)
def test_too_few_blocks(device, few, enough):
    (finding,) = running(device, ("sum", 4000, few)).findings("too_few_blocks")
    assert (finding["saving_ns"], "25%" in finding["advice"]) == (3_000_000, True)
    assert running(device, ("sum", 4000, enough)).findings("too_few_blocks") == []
    assert running(device, ("sum", 20, few)).findings("too_few_blocks") == []


def test_a_fused_site_makes_one_pass():
    gate = [("sigmoid", 3000, {"kernel": "Sigmoid"}), ("mul", 1000, {"kernel": "Mul"})]
    # Two passes of equal size take 4 ms. Without sizes the longer kernel stands for the pass.
    assert running("npu", *gate).findings("affinity_api")[0]["saving_ns"] == pytest.approx(
        2e6, rel=0.01
    )
    assert running("gpu", *gate).findings("affinity_api")[0]["saving_ns"] == pytest.approx(
        1e6, rel=0.01
    )


def test_a_site_on_the_host_saves_all_but_one_op():
    (finding,) = (
        nl.advise(load_events(ops("sigmoid mul"))).filter(advisor="affinity_api").to_dicts()
    )
    assert (finding["area"], finding["saving_ns"]) == ("host", 5000)


def test_a_long_copy_is_no_idle_gap():
    def run(copy_us):
        program = Program("gpu")
        with program.step():
            program.op("relu", 1000)
            program.op("copy_", copy_us, kernel="Memcpy HtoD (Pageable -> Device)")
            program.events[-1]["cat"] = "gpu_memcpy"
            program.op("relu", 1000)
        return nl.advise(program.load()).select("advisor", "saving_ns").rows()

    assert run(20_000) == [("critical_copies", 10_000_000)]
    assert [advisor for advisor, _ in run(50)] == ["critical_kernels"]


def test_a_site_belongs_to_the_area_that_limits_the_step():
    def area(kernel_us):
        gate = [(name, kernel_us, {"host": 100}) for name in ("sigmoid", "mul")]
        return running("gpu", *gate).findings("affinity_api")[0]["area"]

    assert (area(2), area(2000)) == ("host", "compute")
