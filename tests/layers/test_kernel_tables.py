import pytest

import npulens as nl
from tests.layers.tables import (
    BACKWARD,
    DENSE,
    EXPERTS,
    FORWARD,
    LATENT,
    QUANTISED,
    TRAINING,
    served,
    table,
)


@pytest.mark.parametrize(
    "layer", [DENSE, EXPERTS, LATENT, QUANTISED], ids=["dense", "experts", "latent", "quantised"]
)
def test_a_served_layer_holds_its_own_kernels(layer):
    layers = nl.layers(table(*[served(*[layer] * 5)] * 2))
    assert layers.select("step", "layer").rows() == [(s, n) for s in range(2) for n in range(5)]
    assert layers["kernels"].to_list() == [len(layer.split())] * 10


GPU_LAYERS = {
    "compiled, with no names": """triton_red_fused_0 nvjet_tst triton_poi_fused_1
        reshape_and_cache_flash_kernel FlashAttnFwdSm90 FlashAttnFwdCombine nvjet_tst
        triton_red_fused_2 nvjet_tst triton_poi_fused_3 nvjet_tst""",
    "prefill and decode in one batch": """rms_norm_kernel nvjet_tst concat_and_cache_mla_kernel
        flash_fwd_splitkv_mla_kernel nvjet_tst cublasLt_splitKreduce_kernel nvjet_tst
        cublasLt_splitKreduce_kernel FlashAttnFwdSm90 nvjet_tst rms_norm_kernel nvjet_tst
        act_and_mul_kernel nvjet_tst""",
    "eager": """rms_norm_kernel nvjet_tst rotary_embedding_kernel kernel_mha nvjet_tst
        rms_norm_kernel nvjet_tst act_and_mul_kernel nvjet_tst""",
}


@pytest.mark.parametrize("layer", GPU_LAYERS.values(), ids=GPU_LAYERS)
def test_a_gpu_engines_layer_has_one_attention_block_and_an_mlp(layer):
    head = f"{layer.split()[0]} index_kernel nvjet_tst ArgMax"
    layers = nl.layers(table(" ".join(["Fill Cast", *[layer] * 5, head])))
    assert layers.select("layer", "kernels", "found_by").rows() == [
        (n, len(layer.split()), "attention") for n in range(5)
    ]
    assert layers["mlp_ns"].is_between(30_000, 50_000).all()


def test_time_by_part_worked_out_by_hand():
    layer = DENSE.replace("Score MatMulV2", "Score:100 MatMulV2 hcom_allReduce_:30")
    first = nl.layers(table(served(*[layer] * 3))).row(0, named=True)
    parts = ("attention", "mlp", "experts", "norm", "communication")
    assert [first[f"{part}_ns"] // 1000 for part in parts] == [150, 30, 0, 40, 30]
    assert (first["device_ns"], first["kernels"], first["dur_ns"]) == (220_000, 13, 276_000)


def test_dense_layers_may_come_before_experts():
    layers = nl.layers(table(served(DENSE, DENSE, *[EXPERTS] * 3)))
    assert (layers["experts_ns"] > 0).to_list() == [False, False, True, True, True]
    assert layers["kernels"].to_list() == [13, 13, 16, 16, 16]


def test_a_hybrid_models_rare_kind_of_layer_stays_in_its_pass():
    """Its further norms, after a lookup that every layer makes, are not the model's final one."""
    experts = "RmsNorm MatMulV2 MoeGatingTopK GroupedMatmul GatherV2 MatMulV2"
    linear = f"RmsNorm MatMulV2 RecurrentGatedDeltaRule MatMulV2 {experts}"
    full = f"RmsNorm MatMulV2 RmsNorm MatMulV2 RmsNorm FusedInferAttentionScore MatMulV2 {experts}"
    assert nl.layers(table(served(linear, linear, linear, full)))["layer"].to_list() == [0, 1, 2, 3]


def test_a_middle_stage_runs_micro_batches_with_nothing_between_them():
    forward, backward = " ".join([FORWARD] * 3), " ".join([BACKWARD] * 3)
    order = [forward, forward, backward, forward, backward, forward, backward, backward]
    layers = nl.layers(table(" ".join(order)))
    assert layers.filter(phase="forward")["layer"].to_list() == [0, 1, 2] * 4
    assert layers.filter(phase="backward")["layer"].to_list() == [2, 1, 0] * 4


def test_blocks_without_attention_are_found_by_their_period():
    block = "Conv2D BNTrainingUpdate Relu Conv2D BNTrainingUpdate Add Relu"
    layers = nl.layers(table(" ".join(["TransData MaxPool", *[block] * 4, "AvgPool MatMulV2"])))
    assert layers.select("layer", "kernels", "found_by").rows() == [
        (n, 7, "period") for n in range(4)
    ]


@pytest.mark.parametrize(
    "kernels",
    ["MatMulV2 Relu MatMulV2 Softmax", served(DENSE), "Mul Add Sqrt Div Sub " * 40 + "Cast"],
)
def test_what_repeats_no_block_has_no_layers(kernels):
    with pytest.warns(UserWarning, match="no repeating block"):
        assert nl.layers(table(kernels, kernels)).is_empty()


@pytest.mark.parametrize(
    ("step", "evidence"), [(served(*[DENSE] * 3), "passes through"), (TRAINING, "optimizer")]
)
def test_unmarked_steps_are_inferred_and_said_to_be(step, evidence):
    marked, bare = table(*[step] * 4), table(*[step] * 4, marked=False)
    columns = ("step", "start_ns", "dur_ns")
    assert bare.steps.select(columns).rows() == marked.steps.select(columns).rows()
    assert (bare.steps["is_inferred"].all(), marked.steps["is_inferred"].any()) == (True, False)
    assert [evidence in each for each in bare.warnings if "inferred" in each] == [True]
    assert nl.layers(bare).equals(nl.layers(marked))


def test_a_period_is_a_step_only_after_a_pause():
    step = "Cast MatMulV2 Relu MatMulV2 Relu MatMulV2 Softmax"
    assert table(*[step] * 4, marked=False).steps.height == 4
    assert table(*[step] * 4, marked=False, pause_us=0).steps.is_empty()


def test_micro_batches_with_no_update_between_them_are_no_steps():
    assert table(*[TRAINING.replace("ApplyAdamW", "")] * 3, marked=False).steps.is_empty()


@pytest.mark.parametrize("ahead", [1, 3])
@pytest.mark.parametrize("recomputes", [False, True])
def test_a_middle_stage_keeps_its_micro_batches_apart(ahead, recomputes):
    forward = f"{FORWARD} " * 3
    backward = f"{FORWARD * recomputes} {BACKWARD} " * 3
    layers = nl.layers(table(forward * ahead + (forward + backward) * 5 + backward * ahead))
    passes = layers.group_by("pass_index", "phase", "is_recomputed").agg("layer")
    assert passes.height == (5 + ahead) * (2 + recomputes)
    assert {tuple(sorted(each)) for each in passes["layer"]} == {(0, 1, 2)}
