import json
from types import SimpleNamespace

import polars as pl
import pytest

import npulens as nl
from npulens.advice.rules.rulebook import kernel_rules
from tests.advice.kernel_runs import found, table, titles
from tests.advice.programs import Program
from tests.corpus import ALEXNET, CORPUS, SGLANG, VLLM, needs_corpus

LOSS, ADD_NORM = "torch_npu.npu_cross_entropy_loss", "torch_npu.npu_add_rms_norm"
BACKWARD = "RmsNormGrad 5 8,64:bf16 > 8,64:bf16\n"
STEPS = {
    "cast": "Cast 600 {x}:bf16 > {x}",
    "max": "ReduceMax 400 {x} > {row}",
    "sub": "Sub 800 {x} {row} > {x}",
    "targets": "Less 2 {row}:int > {row}:bool\nBitwiseXor 2 {row}:int > {row}:int",
    "pick": "GatherElementsV2 10 {x} {row}:int > {row}",
    "exp": "Exp 800 {x} > {x}",
    "sum": "ReduceSumD 400 {x} > {row}",
    "log": "Log 2 {row} > {row}",
    "divide": "RealDiv 800 {x} {row} > {x}",
    "shift": "Sub 800 {x} {row} > {x}",
    "put": "IndexPutV2 10 {x} {row} > {x}",
    "mul": "Mul 800 {x} {row} > {x}",
    "narrow": "Cast 600 {x} > {x}:bf16",
    "log_softmax": "LogSoftmaxV2 900 {x} > {x}",
    "nll": "NLLLoss 10 {x} {row}:int > 1",
    "nll_grad": "NLLLossGrad 400 {x} {row}:int > {x}",
    "log_softmax_grad": "LogSoftmaxGrad 1200 {x} {x} > {x}",
    "reduce": "allReduce 30",
    "alone": "allReduce 2",
}
MEGATRON = "cast max alone sub targets pick exp sum alone log divide"


def loss(steps, rows="2048,1", width=32000):
    lines = "\n".join(STEPS[step] for step in steps.split())
    return lines.format(x=f"{rows},{width}", row=f"{rows},1") + "\n"


@pytest.mark.parametrize(
    ("steps", "rows", "width", "time_us"),
    [
        (MEGATRON, "2048,1", 32000, 3810),
        (f"{MEGATRON} reduce pick put mul narrow", "4,512", 50257, 5230),
        ("max sub exp sum log divide", "64", 256000, 3200),
        ("pick max sub exp sum log", "2048", 128256, 2410),
        ("cast max sub exp sum log shift pick", "2048", 6400, 3810),
        ("cast log_softmax nll nll_grad log_softmax_grad narrow", "2048", 32000, 3710),
    ],
)
def test_a_cross_entropy_is_one_finding_in_any_order_and_size(steps, rows, width, time_us):
    (finding,) = found(loss(steps, rows, width))
    assert (finding["title"], finding["fit"], finding["area"]) == (LOSS, "fits", "compute")
    assert finding["time_ns"] == time_us * 1000
    assert 0 < finding["saving_ns"] < finding["time_ns"]


def test_the_saving_of_a_cross_entropy_leaves_one_pass_over_the_logits():
    # Each kernel moves one fp32 copy of the logits in 400 µs, and the fused one moves two.
    (finding,) = found(loss(MEGATRON))
    assert finding["time_ns"] - finding["saving_ns"] == pytest.approx(800_000, rel=0.01)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (loss("cast max sub exp sum divide"), ["torch.softmax"]),
        (loss("max sub exp sum divide", "2,16,1024", 1024), ["torch.softmax"]),
        (loss("max sub exp sum log shift"), []),
        (loss("log_softmax pick", "65536", 256), []),
        (loss("put mul narrow"), []),
        (loss("max sub pick") + loss("exp sum log divide", "1024,1", 64000), []),
        (loss("max sub pick") + "Gelu 99 2048,8000 > 2048,8000\n" + loss("exp sum log divide"), []),
    ],
    ids=["softmax", "scores", "log-softmax", "router", "no forward", "two tensors", "interrupted"],
)
def test_look_alikes_are_no_cross_entropy(lines, expected):
    assert titles(lines) == expected


def test_a_split_vocabulary_is_not_sent_to_an_api_that_needs_all_of_it():
    (finding,) = found(loss(MEGATRON.replace("alone", "reduce") + " pick put mul narrow"))
    assert "vocabulary-parallel cross-entropy" in finding["title"]
    assert (finding["code"], finding["count"]) == ("--cross-entropy-loss-fusion", 2)


def test_too_many_tokens_do_not_fit_and_save_nothing():
    (finding,) = found(loss(MEGATRON, "100,2001"))
    assert (finding["fit"], finding["saving_ns"]) == ("does not fit", None)


def test_without_shapes_a_match_says_that_it_rests_on_names():
    (finding,) = found(loss("cast max sub pick exp sum log divide"), has_shapes=False)
    assert (finding["title"], finding["fit"]) == (LOSS, "unknown")
    assert "names alone" in finding["advice"]


X = "512,1024:bf16"
ADD, NORM = f"Add 30 {X} {X} > {X}\n", f"RmsNorm 20 {X} 1024:bf16 > {X} 512,1\n"
MATMUL = f"MatMulV3 400 {X} 1024,1024:bf16 > {X}\n"


def test_add_and_norm_in_every_layer_are_one_row_that_still_writes_the_sum():
    (finding,) = found((ADD + NORM + MATMUL) * 6)
    assert (finding["title"], finding["count"], finding["time_ns"]) == (ADD_NORM, 6, 300_000)
    assert finding["saving_ns"] == pytest.approx(300_000 / 5, rel=0.02)


@pytest.mark.parametrize(
    "lines",
    [
        ADD + "RmsNorm 20 512,8,128:bf16 128:bf16 > 512,8,128:bf16\n",
        ADD + "RmsNorm 20 256,1024:bf16 1024:bf16 > 256,1024:bf16\n",
        f"Add 30 {X} 1024:bf16 > {X}\n" + NORM,
        f"Add 30 512,1024 {X} > 512,1024\n" + NORM,
        ADD + "allReduce 90\n" + NORM,
        ADD + NORM.replace("RmsNorm", "RmsNormGrad"),
        f"AddRmsNorm 40 {X} {X} 1024:bf16 > {X} 512,1 {X}\n",
    ],
    ids=["by head", "other rows", "bias", "other dtype", "reduced between", "gradient", "fused"],
)
def test_other_neighbours_of_a_norm_are_left_alone(lines):
    assert titles(lines) == []


def test_the_snippet_for_training_gives_add_rms_norm_the_right_gradients():
    torch = pytest.importorskip("torch")
    from npulens.fusing import reference

    def norm(x, weight):
        return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)

    def backward(dy, x, weight, rstd):
        return torch.autograd.functional.vjp(norm, (x, weight), dy)[1]

    (finding,) = found(ADD + NORM + BACKWARD)
    assert ADD_NORM in finding["title"]
    inputs = x, residual, weight = [torch.randn(n).requires_grad_() for n in ((3, 8), (3, 8), 8)]
    # The reference refuses tensors that need a gradient.
    api = SimpleNamespace(
        npu_add_rms_norm=reference.npu_add_rms_norm, npu_rms_norm_backward=backward
    )
    names = {"torch": torch, "torch_npu": api, "x": x, "residual": residual}
    names["self"] = SimpleNamespace(weight=weight, eps=1e-6)
    exec(finding["code"], names)

    def gradients(y, total):
        return torch.autograd.grad((y.sin() + total.cos()).sum(), inputs)

    expected = gradients(norm(x + residual, weight), x + residual)
    torch.testing.assert_close(gradients(names["y"], names["residual"]), expected)


def test_no_built_in_rule_offers_an_api_without_a_backward_to_training():
    for rule in kernel_rules(None):
        for mode in ("training", "unknown"):
            case = next(
                c for c in rule.cases if not c.when.has and mode in (c.when.modes or [mode])
            )
            assert not case.limits or case.limits.text.has_backward is not False, rule.text.name


TABLES = "Cos 9 512,64 > 512,64\nCast 1 512,64 > 512,64:bf16\n"
TABLES += TABLES.replace("Cos", "Sin")
LAYER = MATMUL + f"FlashAttentionScore 50 {X} > {X}\n"


def test_rotary_tables_count_only_where_each_layer_computes_them():
    (finding,) = found((TABLES + LAYER) * 4)
    assert "every layer" in finding["title"]
    assert (finding["count"], finding["saving_ns"]) == (3, 60_000)
    assert titles((TABLES + LAYER * 4) * 5) == []
    assert titles((TABLES + MATMUL) * 5) == []


WIDEN, NARROW = f"Cast 20 {X} > 512,1024\n", f"Cast 20 512,1024 > {X}\n"
SWAP, SWAP_BACK = "Transpose 20 64,8,32 3:int > 8,64,32\n", "Transpose 20 8,64,32 3:int > 64,8,32\n"


@pytest.mark.parametrize(
    ("lines", "saving_us"),
    [
        (WIDEN + NARROW, 40),
        (WIDEN + WIDEN + NARROW, 40),
        (SWAP + SWAP_BACK, 40),
        (WIDEN + WIDEN, None),
        (WIDEN + "Cast 20 1024,512 > 1024,512:bf16", None),
        (WIDEN + "Exp 9 512,1024 > 512,1024\n" + NARROW, None),
        ("Cast 9 512,64 > 512,64:int\nCast 9 512,64:int > 512,64", None),
        (SWAP + SWAP, None),
        (SWAP + "Transpose 20 8,64,32 3:int > 8,32,64", None),
        ("Transpose 20 64,64 2:int > 64,64\n" * 2, None),
    ],
)
def test_only_a_round_trip_is_undone(lines, saving_us):
    savings = [finding["saving_ns"] for finding in found(lines + "\n" + MATMUL)]
    assert savings == ([saving_us * 1000] if saving_us else [])
    assert titles(lines, has_shapes=False) == []


@pytest.mark.parametrize(
    ("lines", "api"),
    [
        (MATMUL + "allReduce 200\n", "npu_mm_all_reduce_base"),
        (MATMUL + "reduceScatter 200\n", "npu_mm_reduce_scatter_base"),
        ("allGather 200\n" + MATMUL, "npu_all_gather_base_mm"),
    ],
)
def test_a_matmul_beside_a_collective(lines, api):
    lines = NORM + lines + NORM
    (finding,) = found(lines)
    assert (finding["title"], finding["area"]) == (f"torch_npu.{api}", "communication")
    assert finding["saving_ns"] == 150_000
    (trained,) = found(lines + BACKWARD)
    assert api not in trained["title"] + trained["advice"] + trained["code"]
    assert titles(lines.replace("512,1024", "16,1024")) == []


@pytest.mark.parametrize(
    ("elements", "blocks", "count"), [(64, True, 1), (640, True, 0), (64, False, 0)]
)
def test_a_collective_counts_if_it_moves_the_product_and_is_waited_for(elements, blocks, count):
    program = Program()
    with program.step():
        program.op("mm", 300, kernel="MatMul")
        program.collective("allReduce", 300, elements, blocks=blocks)
        program.op("relu", 300, kernel="Relu")
    rule = {"name": "own", "on": "kernels", "api": "mine", "pattern": "MatMul AllReduce"}
    assert nl.advise(program.load(), rules=rule).filter(title="mine").height == count


def head(width, dur, rows=4096):
    return f"MatMulV3 {dur} {rows},1024:bf16 {width},1024:bf16 > {rows},{width}:bf16\n"


@pytest.mark.parametrize("has_counters", [False, True])
def test_an_unaligned_matmul_counts_only_if_it_is_slow(has_counters):
    def unaligned(line):
        return found(head(50304, 1400) + line, has_counters=has_counters)

    (finding,) = unaligned(head(50257, 4000))
    assert "unaligned" in finding["title"]
    assert "50257×1024" in finding["advice"]
    assert finding["saving_ns"] == pytest.approx(2_500_000, rel=0.1)
    assert unaligned(head(50257, 1400)) + unaligned(head(50304, 4000, rows=4095)) == []
    assert unaligned(head(8, 4000)) == []


def test_an_unaligned_matmul_with_nothing_to_compare_it_with_has_no_saving():
    (finding,) = found(head(50257, 4000) * 2)
    assert ("unaligned" in finding["title"], finding["saving_ns"]) == (True, None)


def test_without_shapes_no_matmul_is_called_unaligned():
    assert found(head(50257, 4000) * 2, has_shapes=False) == []


def written_norm(square="Square", row="8,64,1", offset="", weight="64"):
    x = "8,64,64"
    return f"""{square} 9 {x} > {x}
        ReduceMean 9 {x} 1:int > {row}
        Adds 2 {row} > {row}
        Rsqrt 2 {row} > {row}
        Mul 9 {x} {row} > {x}
        {offset}
        Mul 9 {x} {weight} > {x}"""


@pytest.mark.parametrize(
    ("options", "doubts", "gamma"),
    [
        ({}, [], "self.weight"),
        ({"offset": "Adds 1 64 > 64"}, [], "1 + self.weight"),
        ({"square": "Pows"}, ["exponent"], "self.weight"),
        ({"row": "8,1,64"}, ["last axis only"], "self.weight"),
        ({"weight": "8,64,64"}, ["one vector"], "self.weight"),
    ],
)
def test_a_written_out_norm_names_what_its_kernels_do_not_show(options, doubts, gamma):
    (finding,) = found(written_norm(**options))
    assert (finding["fit"], f"(x, {gamma}," in finding["code"]) == ("unknown", True)
    possible = ["exponent", "last axis only", "one vector", "its own root"]
    assert [each for each in possible if each in finding["advice"]] == [*doubts, "its own root"]


@pytest.mark.parametrize(("projected", "time_us"), [("512,64", [30]), ("512,256", [])])
def test_a_gate_is_found_around_its_up_projection(projected, time_us):
    lines = f"""MatMulV2 90 512,64 256,64 > 512,256
        Swish 10 512,256 > 512,256
        MatMulV2 90 {projected} 256,{projected[4:]} > 512,256
        Mul 20 512,256 512,256 > 512,256"""
    assert [finding["time_ns"] / 1000 for finding in found(lines)] == time_us


def test_a_kernel_far_under_its_roof_is_reported_once_and_only_for_a_known_chip():
    def slow(lines, has_counters=True):
        findings = nl.advise(table(lines, has_counters=has_counters))
        return findings.filter(advisor="under_roof").to_dicts()

    fast = head(50304, 1500)
    (finding,) = slow(fast + head(50304, 6000, rows=4095))
    assert "20% of its compute roof" in finding["advice"]
    assert finding["saving_ns"] == pytest.approx(4_500_000, rel=0.01)
    assert slow(fast) + slow(fast + head(50257, 6000)) == []
    assert slow(fast + head(50304, 6000, rows=4095), has_counters=False) == []


OWN = """
version = 1
[[rule]]
name = "squared_relu"
on = "kernels"
api = "my_ops.relu2"
pattern = "Relu Square"
limits = { dtypes = ["bf16"], has_backward = false }
[[rule]]
name = "add_rms_norm_kernels"
on = "kernels"
api = "none"
pattern = "Add RmsNorm"
hidden = "We have our own."
"""


def test_a_users_rules_are_listed_matched_and_may_hide_a_built_in_one(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(OWN)
    listed = nl.rules(path).filter(pl.col("on") == "kernels")
    assert listed["rule"][0] == "squared_relu"
    assert json.loads(listed["limits"][0])["has_backward"] is False
    assert LOSS in listed["api"]
    lines = f"ReluV2 9 {X} > {X}\nSquare 9 {X} > {X}\n" + MATMUL + ADD + NORM
    assert [(f["title"], f["fit"]) for f in found(lines, rules=path)] == [("my_ops.relu2", "fits")]
    assert found(lines + BACKWARD, rules=path)[0]["fit"] == "does not fit"
    assert "my_ops.relu2" in nl.explore(table(lines), rules=path)._source.data.findings["title"]
    assert titles(lines, rules="insight") == [ADD_NORM]


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"change": "remove"}, 'needs on = "kernels"'),
        ({"on": "kernels", "modules": "one"}, 'needs on = "ops"'),
        ({"on": "kernel"}, "not valid"),
        ({"on": "kernels", "backward": "Mul ("}, "bad pattern"),
        ({"on": "kernels", "unless": [{"shapes": "A", "sizes": {"B": {"max": 1}}}]}, "bad limit"),
    ],
)
def test_a_faulty_rule_is_refused(keys, fault):
    with pytest.raises(nl.InputError, match=fault):
        nl.rules({"name": "own", "api": "mine", "pattern": "Mul"} | keys)


def test_kernels_that_an_op_match_launched_count_there_only():
    program = Program()
    with program.step():
        program.op("relu", 50, kernel="Relu")
        program.op("square", 50, kernel="Square")
    on_ops = {"name": "ops", "api": "by ops", "pattern": "relu square"}
    on_kernels = {"name": "kernels", "api": "by kernels", "pattern": "Relu Square", "on": "kernels"}

    def own(*rules):
        every = nl.advise(program.load(), rules=list(rules))["title"]
        return every.filter(every.str.starts_with("by ")).to_list()

    assert (own(on_kernels), own(on_kernels, on_ops)) == (["by kernels"], ["by ops"])


def test_a_cross_entropy_that_both_kinds_of_rule_find_is_one_finding(synthetic):
    forward_ns, backward_ns = (
        nl.matches(synthetic)
        .filter(api=LOSS)
        .select("device_ns", "backward_device_ns")
        .sum()
        .row(0)
    )
    findings = nl.advise(synthetic).filter(title=LOSS).select("advisor", "time_ns")
    assert findings.rows() == [("kernel_sequence", forward_ns + backward_ns)]


def test_a_loss_whose_ops_do_not_fit_is_not_offered_again_by_its_kernels():
    program = Program()
    with program.step():
        for op, kernel in [("log_softmax", "LogSoftmaxV2"), ("nll_loss", "NLLLoss")]:
            program.op(op, 900, kernel=kernel, shape=200_000)
    findings = nl.advise(program.load()).filter(title=LOSS).select("advisor", "fit")
    assert findings.rows() == [("affinity_api", "does not fit")]


@needs_corpus
@pytest.mark.parametrize("inside", ["", "ASCEND_PROFILER_OUTPUT/kernel_details.csv"])
def test_only_the_last_stage_of_qwen3_has_a_cross_entropy(inside):
    job = CORPUS / "profiles/msinsight/qwen3_job"
    first, last = (nl.advise(nl.load(job / f"rank_{rank}_ascend_pt" / inside)) for rank in (0, 2))
    is_loss = pl.col("title").str.contains("cross.entropy")
    (finding,) = last.filter(is_loss).to_dicts()
    assert (finding["title"], finding["count"]) == (LOSS, 4)
    assert 80e6 < finding["time_ns"] < 115e6
    assert last["title"][0] == LOSS
    assert 50e6 < finding["saving_ns"] < 90e6
    assert first.filter(is_loss).is_empty()
    # Two micro-batches of 14 layers. The first norm of each follows no addition.
    assert first.filter(pl.col("title").str.contains(ADD_NORM))["count"].to_list() == [54]
    assert first.filter(pl.col("title").str.contains("Rotary tables")).height == 1
    assert "FlashAttentionScoreGrad runs far under its roof" in first["title"]


@needs_corpus
def test_a_real_tensor_parallel_table():
    path = CORPUS / "profiles/msprof-analyze/advisor_backend/compute_advice/kernel_details.csv"
    assert dict(
        nl.advise(nl.load(path)).filter(advisor="kernel_sequence")["title", "count"].rows()
    ) == {
        "Overlap tensor-parallel matmuls with their collectives": 4,
        "Fuse the vocabulary-parallel cross-entropy": 1,
        "torch_npu.npu_fusion_attention": 2,
    }


@needs_corpus
@pytest.mark.parametrize("path", [VLLM, SGLANG, ALEXNET], ids=["vllm", "sglang", "alexnet"])
def test_nothing_is_said_of_kernels_that_are_fused_already_or_do_not_matter(path):
    advisors = set(nl.advise(nl.load(path))["advisor"])
    assert advisors
    assert not advisors & {"kernel_sequence", "under_roof"}
