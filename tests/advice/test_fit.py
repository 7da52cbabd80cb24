"""The built-in limits, on sites small enough to check against the vendor's table by eye."""

from dataclasses import replace
from math import prod

import pytest

import npulens as nl
from tests.advice.families import by_family, recording
from tests.traces import load_events, span

BACKWARD = span("autograd::engine::evaluate_function: MulBackward0", 900, 5, tid=2)
BACKWARD["args"]["Sequence number"] = 1

ONLY_THE_FORMULA = "which op feeds which"

# The scalar arguments that the real blocks have.
ARGUMENTS = {"softmax": ["", "-1"], "masked_fill": ["", "", "-inf"], "add": ["", "", "1"]}
ARGUMENTS |= {"cat": ["", "-1"], "stack": ["", "-1"], "chunk": ["", "2", "-1"]}


def calls(*named_shapes, dtype="float", number=1):
    """Ops from `(name, shape, …)`. `number` is None without gradients."""
    events = []
    for index, (name, *shapes) in enumerate(named_shapes):
        args = {"Input Dims": shapes, "Input type": [dtype] * len(shapes)}
        args["Concrete Inputs"] = ARGUMENTS.get(name, [])
        args["Sequence number"] = -1 if number is None else number
        events.append(span(f"aten::{name}", 10 + 10 * index, 5, **args))
    return events


def site(events, *, backward=True, cann=None, device=None, rules=None):
    profile = load_events([*events, *[BACKWARD] * backward])
    capture = replace(profile.capture, cann_version=cann, device_name=device, is_ascend=True)
    (row,) = nl.matches(replace(profile, capture=capture), rules=rules).to_dicts()
    return row


def attention(*scoring, heads=4, queries=8, size=16, **options):
    scores = [2, heads, queries, 8]
    return calls(
        ("matmul", [2, heads, queries, size], [2, heads, size, 8]),
        *((name, scores, *others) for name, *others in scoring),
        ("softmax", scores),
        ("matmul", scores, [2, heads, 8, size]),
        **options,
    )


def rotary(join, x, table):
    half = [*x[:-1], x[-1] // 2]
    product = ("mul", x, table)
    events = calls(product, ("neg", half), (join, [half, half]), product, ("add", x, x))
    packed, part = ([prod(shape[axis + 1 :]) for axis in range(len(x))] for shape in (half, x))
    part[-1] = 2 if join == "stack" else 1
    events[2]["args"]["Input Strides"] = [[packed, part]]
    return events


@pytest.mark.parametrize(
    ("events", "fit", "reason"),
    [
        (attention(), "fits", "is trained"),
        (attention(("masked_fill", [8, 8])), "fits", ""),
        (attention(("masked_fill", [2, 4, 8, 8])), "fits", ""),
        (attention(("add", [2, 1, 8, 8])), "fits", ""),
        (attention(("masked_fill", [2, 1, 1, 8])), "unknown", "Expand the mask"),
        (attention(("masked_fill", [1, 4, 8, 8])), "unknown", "Expand the mask"),
        (attention(("add", [2, 1, 1, 8])), "unknown", "expand it"),
        (attention(("add", [1, 4, 8, 8])), "unknown", "`pse`"),
        (attention(("mul", [1, 4, 1, 1])), "unknown", "multiplied by a tensor"),
        (attention(("tanh",)), "does not fit", "tanh"),
        (attention(heads=256, size=768), "fits", ""),
        (attention(heads=257), "does not fit", "256 heads"),
        (attention(size=769), "does not fit", "768"),
        (attention(queries=1), "fits", ""),
        (attention(number=None), "does not fit", "it takes fp16, bf16"),
        (attention(number=None, queries=1, dtype="c10::Half"), "fits", "without gradients"),
        (rotary("cat", [2, 4, 2000, 894], [2, 1, 2000, 894]), "unknown", ONLY_THE_FORMULA),
        (rotary("cat", [2, 4, 8, 896], [8, 896]), "does not fit", "under 896"),
        (rotary("cat", [1000, 4, 8, 16], [8, 16]), "does not fit", "under 1,000"),
        (rotary("cat", [8, 16], [8, 16]), "does not fit", "3 or 4 dimensions"),
        (rotary("stack", [27, 37, 2000, 16], [1, 1, 2000, 16]), "unknown", ONLY_THE_FORMULA),
        (rotary("stack", [2000, 27, 37, 16], [2000, 1, 1, 16]), "unknown", ONLY_THE_FORMULA),
        (rotary("stack", [25, 8, 40, 16], [1, 8, 1, 16]), "does not fit", "batch × heads"),
        (rotary("stack", [2, 4, 8, 16], [2, 1, 8, 16]), "does not fit", "shared over batch"),
        (
            calls(("mul", [2, 8, 448], [8, 448]), ("view_as_real", [2, 8, 448])),
            "does not fit",
            "half",
        ),
        (calls(("group_norm", [2, 4001, 3]), ("silu", [2, 4001, 3])), "unknown", "4,000"),
        (
            calls(("chunk", [0, 8]), ("silu", [0, 4]), ("mul", [0, 4], [0, 4])),
            "does not fit",
            "empty",
        ),
        (
            calls(("matmul", [2, 3, 4], [2, 4, 5]), ("add", [2, 3, 5], [5])),
            "does not fit",
            "baddbmm",
        ),
        (calls(("matmul", [2, 3, 4], [4, 5]), ("add", [2, 3, 5], [5])), "fits", ""),
    ],
)
def test_limits_on_shapes_and_ops(events, fit, reason):
    row = site(events)
    assert (row["fit"], reason in row["fit_reason"]) == (fit, True), row["fit_reason"]
    assert row["code"].startswith("# Does not fit") == (fit == "does not fit")


def test_a_forward_pass_alone_does_not_show_training_but_one_query_is_decoding():
    assert site(attention(), backward=False)["fit"] == "unknown"
    assert site(attention(queries=1), backward=False)["fit"] == "does not fit"


@pytest.mark.parametrize(
    ("number", "backward", "around", "api"),
    [
        (1, True, [], "swish"),
        (1, False, [], "swish"),
        (None, False, [], "silu"),
        (None, True, [], "silu"),
        (None, True, [span("CheckpointFunction", 0, 99, **{"Sequence number": 1})], "swish"),
    ],
)
def test_group_norm_without_a_backward_is_offered_only_to_inference(number, backward, around, api):
    events = calls(("group_norm", [2, 8, 3]), ("silu", [2, 8, 3]), number=number)
    row = site([*around, *events], backward=backward)
    assert (row["api"], row["fit"]) == (f"torch_npu.npu_group_norm_{api}", "fits")
    assert f"{row['api']}(" in row["code"]


@pytest.mark.parametrize(
    ("join", "setting", "fit"),
    [
        ("cat", {"cann": "7.0.RC1"}, "unknown"),
        ("cat", {"cann": "6.3.RC2"}, "does not fit"),
        ("cat", {"device": "Ascend910A"}, "unknown"),
        ("stack", {"cann": "8.0.0"}, "does not fit"),
        ("stack", {"cann": "8.1.RC1"}, "unknown"),
        ("stack", {"device": "Ascend910A"}, "does not fit"),
        ("stack", {"device": "Ascend310B"}, "does not fit"),
        ("stack", {"device": "Ascend910B"}, "unknown"),
    ],
)
def test_only_the_interleave_mode_needs_a_recent_release_and_chip(join, setting, fit):
    row = site(rotary(join, [2, 4, 8, 16], [8, 16]), **setting)
    assert (row["fit"], "rotary_mode" in row["code"]) == (fit, join == "stack")
    assert "CANN" not in row["fit_reason"] or fit == "does not fit"


@pytest.mark.parametrize(("cached", "sites"), [(48, 1), (1, 0)])
def test_the_joins_of_a_partial_rotary_are_no_growing_cache(cached, sites):
    join = ("cat", [[2, 2, cached, 8], [2, 2, 1, 8]])
    assert nl.matches(load_events(calls(join, join, number=None))).height == sites


def test_a_chip_newer_than_the_documentation_is_unknown():
    events = calls(("chunk", [2, 8]), ("silu", [2, 4]), ("mul", [2, 4], [2, 4]))
    row = site(events, device="Ascend950")
    assert (row["fit"], "is documented for A2" in row["fit_reason"]) == ("unknown", True)


def test_real_models_that_the_plain_snippet_would_change_are_not_said_to_fit():
    profile = recording()
    sites = by_family(profile, nl.matches(profile))

    def told(family, rule):
        (row,) = sites.filter(family=family, rule=rule).select("fit", "code").unique().rows()
        return row

    assert told("llama-checkpointed", "attention")[0] == "fits"
    assert "npu_fused_infer_attention_score(" in told("llama-generating", "attention")[1]
    assert [told(name, "attention")[0] for name in ("t5", "bloom", "mpt")] == ["unknown"] * 3
    for family, rule, fit, words in [
        ("gpt_oss", "attention", "unknown", "sink="),
        ("deepseek_v3", "rotary", "unknown", "torch.cat([x1, x2], -1)"),
        ("gemma", "rms_norm", "unknown", "(x, 1 + self.weight"),
        ("qwen3", "rms_norm", "unknown", "(x, self.weight"),
        ("esm", "gelu_by_hand", "unknown", "npu_gelu"),
    ]:
        found_fit, code = told(family, rule)
        assert (found_fit, words in code) == (fit, True), family


OWN = {"name": "own", "api": "my.op", "pattern": "relu mul"}
RELU_MUL = calls(("relu", [6, 40]), ("mul", [40], [6, 40]), dtype="c10::Half")


@pytest.mark.parametrize(
    ("limits", "fit", "reason"),
    [
        ({"dtypes": ["fp16"], "cann": "8.0.RC3"}, "fits", "fp16"),
        ({"dtypes": ["bf16"]}, "does not fit", "it takes bf16"),
        ({"cann": "8.0.0"}, "does not fit", "the profile has 8.0.RC3"),
        ({"has_backward": False}, "does not fit", "no backward"),
        ({"only_for": "inference"}, "does not fit", "inference only"),
        ({"checks": [{"rank": {"min": 3}}]}, "does not fit", "at least 3"),
        (
            {"checks": [{"shapes": "... D", "sizes": {"D": {"multiple_of": 16}}}]},
            "does not fit",
            "D must be a multiple of 16",
        ),
        ({"checks": [{"shapes": "T D", "sizes": {"T * D": {"max": 240}}}]}, "fits", "6×40"),
        ({"checks": [{"of": "mul", "shapes": "T D, 1 D"}]}, "fits", ""),
        ({"checks": [{"of": "mul", "shapes": "T D, T D"}]}, "does not fit", "[T D], [T D]"),
        (
            {"checks": [{"when": {"has": "relu mul"}, "fit": "unknown", "reason": "Why."}]},
            "unknown",
            "Why.",
        ),
        ({"checks": [{"when": {"has": "mul relu"}, "reason": "Why."}]}, "fits", ""),
    ],
)
def test_a_users_rule_states_its_own_limits(limits, fit, reason):
    row = site(RELU_MUL, cann="8.0.RC3", rules=OWN | {"limits": limits})
    assert (row["fit"], reason in row["fit_reason"]) == (fit, True), row["fit_reason"]


def test_a_users_rule_has_the_limits_of_a_known_api_and_may_replace_them():
    rule = OWN | {"api": "torch_npu.npu_rms_norm"}
    assert site(RELU_MUL, rules=OWN)["fit"] == "unknown"
    assert site(RELU_MUL, cann="6.0.0", rules=rule)["fit"] == "does not fit"
    assert site(RELU_MUL, cann="6.0.0", rules=rule | {"limits": {"cann": "6.0.0"}})["fit"] == "fits"
