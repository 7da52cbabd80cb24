import pytest

import npulens as nl
from tests.traces import flow, launch, load_events, ops, span

NORM = "pow mean add rsqrt mul mul"


def rules_of(events, **options):
    return nl.matches(load_events(events), **options)["rule"].to_list()


def with_shapes(events, *shapes, dtype="float"):
    for event, dims in zip(events, shapes, strict=True):
        event["args"] |= {"Input Dims": dims, "Input type": [dtype] * len(dims)}
    return events


@pytest.mark.parametrize(
    ("names", "rules"),
    [
        ("baddbmm view add softmax to dropout view bmm", ["attention"]),
        ("mul_ masked_fill_ softmax", ["masked_softmax"]),
        ("softmax mul masked_fill_", []),
        ("linear gelu linear", ["gelu"]),
        ("chunk sigmoid mul", []),
        ("pow mean add rsqrt cumsum mul mul", []),
        ("add layer_norm", ["add_layer_norm"]),
        ("mm mul mul add", ["addmm"]),
        ("t matmul add_", ["matmul_accumulate"]),
        ("argsort argsort index_select", ["moe_permute"]),
        ("index_select mul sum", ["moe_unpermute"]),
        ("rms_norm", ["rms_norm_op"]),
        ("cat cat index_put_ index_put_", []),
        ("npu::npu_rms_norm linear npu::npu_swiglu", []),
    ],
)
def test_rules_of_a_sequence(names, rules):
    assert rules_of(ops(names)) == rules


def test_hidden_suggestions_come_on_request_and_say_why():
    profile = load_events(ops("linear mish silu view permute"))
    assert nl.matches(profile).is_empty()
    hidden = nl.matches(profile, include_hidden=True)["hidden"]
    assert hidden.to_list() == ["no gain", "deprecated", "deprecated", "deprecated"]


def test_a_site_absorbs_those_inside_it():
    names = "matmul mul masked_fill softmax view transpose matmul"
    assert rules_of(ops(names), include_hidden=True) == ["attention"]


def test_a_projection_inside_attention_is_not_replaced():
    profile = load_events(ops("matmul softmax linear matmul"))
    (ids,) = nl.matches(profile)["slices"]
    assert profile.slices["name"][ids].to_list() == [
        "aten::matmul",
        "aten::softmax",
        "aten::matmul",
    ]


def test_shapes_reject_ops_that_do_not_feed_each_other():
    def attention(scores):
        shapes = [[2, 8, 4], [2, 4, 8]], [scores], [scores, [2, 8, 4]]
        return rules_of(with_shapes(ops("bmm softmax bmm"), *shapes))

    assert attention([2, 8, 8]) == ["attention"]
    assert attention([2, 5, 8]) == []
    assert rules_of(with_shapes(ops("sigmoid mul"), [[4, 1]], [[4, 1], [4, 8]])) == []


def test_a_multiply_in_another_module_is_not_the_norms_weight():
    events = [*ops(NORM), span("nn.Module: Norm_0", -1, 48, cat="python_function")]
    found = nl.matches(load_events(events))
    assert found.select(found["slices"].list.len(), "module").rows() == [(5, "Norm_0")]


@pytest.mark.parametrize(
    "around", ["Optimizer.step#Own.step", "autograd::engine::evaluate_function: NormBackward"]
)
def test_optimizers_and_gradients_hold_no_site(around):
    assert rules_of([span(around, -1, 99), *ops(NORM)]) == []


def test_backward_time_comes_through_the_links_and_shares_are_of_the_step():
    forward = ops("sigmoid mul")
    node = span("MulBackward0", 52, 10, tid=2)
    events = [*forward, node, span("autograd::engine::evaluate_function: Mul", 50, 20, tid=2)]
    events += [*flow("fwdbwd", 1, forward[1], node), span("ProfilerStep#3", 0, 90)]
    events += [*launch(1, 1, 100, 4), *launch(2, 65, 133, 7, tid=2)]
    columns = "step", "device_ns", "step_share", "backward_host_ns", "backward_device_ns"
    assert nl.matches(load_events(events)).select(columns).rows() == [(3, 4000, 0.1, 20_000, 7000)]
    assert nl.matches(load_events(forward))["backward_host_ns"].to_list() == [None]


def test_a_copy_counts_in_the_device_time_but_is_no_kernel():
    call, copy = launch(2, 11, 110, 30, name="Memcpy DtoD (Device -> Device)")
    events = [*ops("sigmoid mul"), *launch(1, 1, 100, 4), call, copy | {"cat": "gpu_memcpy"}]
    assert nl.matches(load_events(events))["device_ns", "kernels"].rows() == [(34_000, 1)]


def test_the_source_of_a_gated_mlp_is_the_mlp(synthetic):
    sites = nl.matches(synthetic).filter(api="torch_npu.npu_swiglu")
    assert sites["source"].str.contains(r"tiny_llama\.py:\d+$").to_list() == [True] * 6


@pytest.mark.parametrize(
    ("length", "dtype", "fit", "reason"),
    [
        (64, "c10::Half", "fits", "fp16"),
        (40, "c10::Half", "does not fit", "multiples of 32"),
        (64, "double", "does not fit", "fp64"),
    ],
)
def test_fit_follows_shape_and_dtype(length, dtype, fit, reason):
    scores = [2, length, length]
    events = with_shapes(ops("masked_fill softmax"), [scores, scores[1:]], [scores], dtype=dtype)
    for event, arguments in zip(events, (["", "", "-inf"], ["", "-1"]), strict=True):
        event["args"]["Concrete Inputs"] = arguments
    (site,) = nl.matches(load_events(events)).to_dicts()
    assert (site["fit"], reason in site["fit_reason"]) == (fit, True)


def test_fit_is_unknown_without_shapes():
    assert nl.matches(load_events(ops(NORM)))["fit"].to_list() == ["unknown"]


def test_a_profile_without_ops_has_an_empty_frame_of_the_same_columns(llama):
    empty = nl.matches(load_events(launch(1, 0, 5, 2)))
    assert (empty.height, empty.schema) == (0, nl.matches(llama).schema)
    assert nl.matches(llama, rules="insight").schema == empty.schema
