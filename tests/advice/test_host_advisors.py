import types

import pytest

import npulens as nl
from tests.advice.programs import Program
from tests.traces import load_events, span

on_both = pytest.mark.parametrize("device", ["npu", "gpu"])


def stepping(device, body, steps=1):
    """Steps that run `body` between two short kernels."""
    program = Program(device)
    for _ in range(steps):
        with program.step():
            program.op("relu", 5)
            body(program)
            program.op("relu", 5)
    return program


def many_ops(program, kernel_us=2, count=50):
    for _ in range(count):
        program.op("add", kernel_us, host=40)


@on_both
def test_slow_dispatch_leads_with_its_figures_and_a_remedy_for_the_device(device):
    def block(program):
        with (
            program.inside("nn.Module: Block_0", "python_function"),
            program.inside("/src/model.py(7): forward", "python_function"),
        ):
            many_ops(program)

    first = nl.advise(stepping(device, block, steps=2).load()).row(0, named=True)
    assert (first["advisor"], first["area"], first["count"]) == ("host_dispatch", "host", 2)
    # Each step has 2 ms of dispatch, and 110 µs of kernels remain.
    assert first["saving_ns"] == pytest.approx(2 * 1_900_000, rel=0.03)
    assert all(word in first["advice"] for word in ("52 launches", "Block (9", "model.py:7 (9"))
    assert ("TASK_QUEUE_ENABLE" in first["code"]) == (device == "npu")


@on_both
def test_dispatch_that_the_device_hides_is_no_finding(device):
    assert stepping(device, lambda p: many_ops(p, kernel_us=400)).findings("host_dispatch") == []


def test_a_stall_is_not_blamed_on_dispatch():
    found = nl.advise(stepping("gpu", lambda p: p.host("save", 9000)).load())
    assert found.select("title", "area").rows() == [("Device idle, host in save", "host")]
    assert found["saving_ns"][0] == pytest.approx(9_000_000, rel=0.01)


def test_a_server_is_told_its_engines_setting():
    def decode(program):
        with program.inside("execute_context_0(0)_generation_8(8)"):
            many_ops(program)

    (finding,) = stepping("npu", decode).findings("host_dispatch")
    assert "--enforce-eager" in finding["code"]


@on_both
@pytest.mark.parametrize(("kind", "remedy"), [("Single", "Set `num_workers`"), ("Multi", "Raise")])
def test_a_slow_loader_is_one_finding(device, kind, remedy):
    name = f"enumerate(DataLoader)#_{kind}ProcessDataLoaderIter.__next__"
    (finding,) = nl.advise(stepping(device, lambda p: p.host(name, 12_000)).load()).to_dicts()
    assert (finding["advisor"], finding["time_ns"]) == ("data_loader", 12_000_000)
    assert finding["saving_ns"] == pytest.approx(12_000_000, rel=0.01)
    assert remedy in finding["advice"]
    assert stepping(device, lambda p: p.host(name, 9_000)).findings("data_loader") == []


def test_a_loader_that_the_device_hides_saves_nothing():
    def hidden(program):
        program.op("mm", 50_000)
        program.host("enumerate(DataLoader)#next", 12_000)

    assert stepping("gpu", hidden).findings("data_loader")[0]["saving_ns"] == 0


@on_both
def test_garbage_collection_counts_from_a_millisecond(device):
    def collect(dur):
        if device == "npu":
            return stepping(device, lambda p: p.host("GC", dur, cat="GC", pid=5))
        return stepping(device, lambda p: p.host("Python GC", dur, cat="python_function"))

    (finding,) = nl.advise(collect(5000).load()).to_dicts()
    assert finding["advisor"] == "garbage_collection"
    assert finding["saving_ns"] == pytest.approx(5_000_000, rel=0.01)
    assert collect(900).findings("garbage_collection") == []


@pytest.mark.parametrize(("pause", "is_suspected"), [(250_000, True), (5000, False)])
def test_a_long_silence_may_be_a_collection(pause, is_suspected):
    def sleep(program):
        program.now += pause

    (gap,) = stepping("npu", sleep).findings("idle_gap")
    assert ("garbage collector" in gap["advice"]) == is_suspected


@pytest.mark.parametrize(
    ("device", "call", "words"),
    [
        ("npu", "AscendCL@aclMallocMemInner", "PYTORCH_NPU_ALLOC_CONF"),
        ("npu", "AscendCL@aclrtFreePhysical", "torch.npu.empty_cache"),
        ("gpu", "cudaMalloc", "PYTORCH_CUDA_ALLOC_CONF"),
    ],
)
def test_allocator_churn_counts_from_ten_milliseconds_a_step(device, call, words):
    def churn(dur):
        return stepping(device, lambda p: [p.call(call, dur) for _ in range(4)], steps=2)

    (finding,) = churn(3000).findings("allocator")
    assert (finding["count"], finding["saving_ns"]) == (8, pytest.approx(24_000_000, rel=0.01))
    assert words in finding["advice"] + finding["code"]
    assert churn(2000).findings("allocator") == []


def test_a_setting_that_is_already_made_is_not_suggested():
    program = stepping("npu", lambda p: p.call("AscendCL@aclrtFree", 20_000))
    program.metadata["ENV_VARIABLES"] = {"PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
    assert program.findings("allocator")[0]["code"] is None


@pytest.mark.parametrize(
    ("name", "harmful", "harmless", "area"),
    [
        ("ASCEND_LAUNCH_BLOCKING", "1", "0", "host"),
        ("ASCEND_GLOBAL_LOG_LEVEL", "1", "3", "host"),
        ("HCCL_ALGO", "level0:NA;level1:ring", "", "communication"),
        ("HCCL_RDMA_TC", "100", "132", "communication"),
        ("HCCL_RDMA_SL", "3", "", "communication"),
    ],
)
def test_environment_variables(name, harmful, harmless, area):
    program = stepping("npu", lambda p: p.collective("allReduce", 10, 128))
    program.metadata["ENV_VARIABLES"] = {name: harmful, "ACLNN_CACHE_LIMIT": ""}
    (finding,) = program.findings("environment")
    assert (finding["code"], finding["area"], finding["saving_ns"]) == (f"unset {name}", area, None)
    program.metadata["ENV_VARIABLES"][name] = harmless
    assert program.findings("environment") == []


@on_both
def test_a_wait_after_every_launch_is_one_finding(device):
    def blocking(program):
        for name in ["add", "mul", "sub", "div"] * 6:
            with program.inside(f"aten::{name}_"):
                program.op(name, 100, host=100)
                program.wait()

    found = nl.advise(stepping(device, blocking).load())
    assert "synchronisation" not in found["advisor"]
    (finding,) = found.filter(advisor="blocking_launches").to_dicts()
    assert finding["code"] == f"unset {'ASCEND' if device == 'npu' else 'CUDA'}_LAUNCH_BLOCKING"
    assert finding["saving_ns"] == pytest.approx(2_400_000, rel=0.1)


@on_both
def test_a_wait_names_what_it_waited_for_and_saves_only_what_follows(device):
    def read_loss(program):
        program.collective("AllReduce", 50_000, 1024)
        program.item()
        program.host("log", 300)

    (finding,) = stepping(device, read_loss).findings("synchronisation")
    assert "AllReduce" in finding["advice"]
    assert finding["time_ns"] == pytest.approx(50_000_000, rel=0.01)
    assert finding["saving_ns"] == pytest.approx(300_000, rel=0.15)


@on_both
def test_shapes_that_keep_changing(device):
    def run(*lengths):
        program = Program(device)
        for length in lengths:
            with program.step():
                program.op("add", 5, shape=length)
                if device == "npu":
                    program.call("AscendCL@opCompile", 700)
                program.op("mul", 5, kernel="Mul")
        return program.findings("dynamic_shapes")

    (finding,) = run(100, 101, 102)
    assert (finding["count"], "50%" in finding["advice"]) == (2, True)
    assert finding["saving_ns"] == (pytest.approx(1_400_000, rel=0.02) if device == "npu" else None)
    assert run(100, 100, 100) == run(100) == []


def optimizing(device, *, op="add_", dtype="FLOAT"):
    def update(program):
        with program.inside("Optimizer.step#AdamW.step"):
            for _ in range(10):
                program.op(op, 1, host=100, dtype=dtype)

    return stepping(device, update).findings("fused_optimizer")


@on_both
def test_a_fused_optimizer_saves_the_repeated_calls_unless_it_is_fused(device):
    (finding,) = optimizing(device)
    assert ("NpuFusedAdamW" if device == "npu" else "fused=True") in finding["title"]
    assert finding["saving_ns"] == pytest.approx(900_000, rel=0.02)
    assert optimizing(device, op="_fused_adamw_") == []


def test_a_fused_optimizer_is_not_offered_for_bf16():
    assert optimizing("npu", dtype="DT_BF16") == []

    def on_host(op_type, gradient_type):
        events = [
            span("torch::autograd::AccumulateGrad", 0, 5, **{"Input type": [gradient_type]}),
            span("Optimizer.step#SGD.step", 10, 20),
            span("aten::add_", 11, 5, **{"Input type": [op_type]}),
        ]
        return nl.advise(load_events(events)).filter(advisor="fused_optimizer").height

    assert on_host("c10::BFloat16", "") == on_host("TensorList", "c10::BFloat16") == 0
    assert on_host("float", "c10::BFloat16") == on_host("TensorList", "float") == 1


@on_both
def test_the_optimizers_snippet_keeps_groups_and_hyperparameters(device):
    torch = pytest.importorskip("torch")

    class NpuFusedAdamW(torch.optim.AdamW):
        def zero_grad(self, set_to_none=True):
            assert not set_to_none

    first, second = (torch.nn.Parameter(torch.ones(2)) for _ in range(2))
    groups = [{"params": [first], "weight_decay": 0.0}, {"params": [second], "lr": 0.5}]
    original = torch.optim.AdamW(groups, lr=0.25, betas=(0.5, 0.75), weight_decay=0.125)
    torch_npu = types.SimpleNamespace(optim=types.SimpleNamespace(NpuFusedAdamW=NpuFusedAdamW))
    names = {"optimizer": original, "torch": torch, "torch_npu": torch_npu}
    exec(optimizing(device)[0]["code"], names)
    assert names["optimizer"] is not original
    kept = [(g["lr"], g["betas"], g["weight_decay"]) for g in names["optimizer"].param_groups]
    assert kept == [(0.25, (0.5, 0.75), 0.0), (0.5, (0.5, 0.75), 0.125)]


def test_time_before_the_first_kernel_counts_when_it_is_much_of_the_step():
    def run(preparing_us):
        program = Program("gpu")
        with program.step():
            program.host("tokenise", preparing_us)
            program.op("mm", 9000)
        return program.findings("idle_edge")

    (finding,) = run(20_000)
    assert finding["title"] == "Device idle, host in tokenise"
    assert finding["saving_ns"] == pytest.approx(20_000_000, rel=0.01)
    assert run(1500) == []


def test_a_slow_launch_is_put_down_to_warm_up():
    (gap,) = stepping("gpu", lambda p: p.call("cudaLaunchKernel", 7000)).findings("idle_gap")
    assert "warm-up" in gap["advice"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("aclopCompileAndExecute", "jit_compile"),
        ("aclrtMalloc", "cache"),
        ("aclrtSetOption", "this call"),
    ],
)
def test_a_gap_in_a_runtime_call_is_not_put_down_to_python(call, words):
    (gap,) = stepping("npu", lambda p: p.call(call, 7000)).findings("idle_gap")
    assert call in gap["title"]
    assert words in gap["advice"]


def test_a_gap_in_which_the_host_only_waits_has_no_saving():
    def wait_for_nothing(program):
        program.compute_free += 30_000
        program.op("add", 5)
        program.item()

    (gap,) = stepping("gpu", wait_for_nothing).findings("idle_gap")
    assert (gap["title"], gap["saving_ns"]) == ("Device idle for no recorded reason", None)
