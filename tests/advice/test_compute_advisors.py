import pytest

import npulens as nl
from tests.advice.kernel_runs import table
from tests.advice.programs import Program
from tests.corpus import CORPUS, SGLANG, VLLM, needs_corpus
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


@pytest.mark.parametrize(
    ("kernel", "is_quantised", "is_of_experts"),
    [
        ("MatMulV2", False, False),
        ("QuantBatchMatmulV3", True, False),
        ("GroupedMatmul", False, True),
        ("GroupedMatmulSwigluQuant", True, True),
    ],
)
def test_weights_that_are_quantised_are_not_to_be_quantised(kernel, is_quantised, is_of_experts):
    (finding,) = running("npu", ("mm", 8000, {"kernel": kernel})).findings("critical_kernels")
    told = [words in finding["advice"] for words in ("quantised already", "quantise any", "expert")]
    assert told == [is_quantised, not is_quantised, is_of_experts]


@pytest.mark.parametrize(
    ("length", "head_size", "mask", "expected"),
    [
        (4096, 128, "2048,2048", ["set already", "newer CANN"]),
        (512, 80, "2048,2048", ["set already", "80 is no multiple"]),
        (2048, 128, "2048,2048", ["check that it is 2"]),
        (4096, 64, "4096,4096", ["check that it is 2", "64 is no multiple"]),
    ],
)
def test_a_compressed_mask_shows_that_sparse_mode_is_set(length, head_size, mask, expected):
    q, rows = f"{length},1,{16 * head_size}:bf16", f"1,16,{length},8"
    line = f"FlashAttentionScoreGrad 9000 {q} {q} {q} {q} {mask}:bool {rows} {rows} > {q} {q} {q}"
    advice = nl.advise(table(line)).filter(advisor="critical_kernels")["advice"].item()
    possible = ["set already", "check that it is 2", f"{head_size} is no multiple", "newer CANN"]
    assert [words for words in possible if words in advice] == expected


@pytest.mark.parametrize(("gap_us", "idle_ns"), [(3, []), (12, []), (20, [1_980_000])])
def test_many_short_gaps_in_a_kernel_table_are_one_finding(gap_us, idle_ns):
    findings = nl.advise(table(f"Relu 300 64 > 64\n- {gap_us}\n" * 100))
    gaps = findings.filter(advisor="short_gaps")
    assert (gaps["time_ns"].to_list(), gaps["saving_ns"].count()) == (idle_ns, 0)


def test_short_gaps_are_left_to_dispatch_where_the_host_is_recorded():
    program = running("npu", *[("add", 20, {"host": 60})] * 100)
    assert (len(program.findings("host_dispatch")), program.findings("short_gaps")) == (1, [])


@needs_corpus
def test_real_captures_get_advice_that_their_owner_has_not_followed_yet():
    def advice(path, advisor):
        return " ".join(nl.advise(nl.load(path)).filter(advisor=advisor)["advice"])

    # Nearly all of this step waits for work from before the capture.
    assert "of the path's recorded work" in advice(SGLANG, "critical_kernels")
    assert "hipMemcpyWithStream" in advice(SGLANG, "idle_gap")
    assert "quantised already" in advice(VLLM, "critical_kernels")
    job = CORPUS / "profiles/msinsight/qwen3_job"
    assert "`sparse_mode` is set already" in advice(job / "rank_2_ascend_pt", "under_roof")
    assert "forward passes" in advice(job / "rank_2_ascend_pt", "short_gaps")
    titles = nl.advise(nl.load(job / "rank_3_ascend_pt"))["title"]
    assert "Gradient reduceScatter is not hidden by compute" in titles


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
