"""Each style is traced once. Its saved patch must then hold for inputs that were not traced."""

import copy

import pytest
import torch

import npulens as nl
from tests.fusing.checking import assert_same, load_patch
from tests.fusing.styles import CASES, Parts, build, inputs

OTHER_INPUTS = [(1, 1), (3, 9), (3, 7, "right"), (2, 6, "left"), (2, 4, "all")]


def patched_copy(name, folder, dtype=torch.float32):
    model = build(name).to(dtype)
    patch = nl.fuse(model, inputs(2, 5, dtype=dtype))
    return (
        model,
        patch,
        load_patch(patch.save(folder / "npu_patch.py")).apply(build(name).to(dtype)),
    )


@pytest.mark.parametrize("name", CASES)
def test_a_style_is_fused_or_refused_and_never_changed(name, tmp_path):
    _, calls, refused = CASES[name]
    model, patch, patched = patched_copy(name, tmp_path)

    reasons = patch.sites.filter(status="refused")["reason"].to_list()
    assert [refused in reason for reason in reasons] == [True] if refused else not reasons, reasons
    assert assert_same(model, patched, inputs(2, 5)) == calls
    for is_training in (True, False):
        model.train(is_training), patched.train(is_training)
        for other in OTHER_INPUTS:
            made = assert_same(model, patched, inputs(*other), with_gradients=is_training)
            assert made.total() == sum(calls.values())
    half = [each.bfloat16() for each in (model, patched)]
    assert_same(*half, inputs(2, 5, dtype=torch.bfloat16), with_gradients=False, tolerance=0.05)


def test_attention_is_left_to_torch_in_a_branch_that_the_api_cannot_take(tmp_path):
    class Model(Parts):
        def forward(self, x, keep):
            q, k, v = self.heads(x)
            axis, scores = -1 if self.training else -2, q @ k.mT
            if not self.training:
                scores = scores.masked_fill(mask=~keep[:, None, None], value=-9.0)
                scores = scores - scores.amax(axis=-1, keepdims=True)
            return scores.softmax(axis) @ v

    model = Model()
    file = nl.fuse(model, inputs(2, 5)).save(tmp_path / "npu_patch.py")
    patched = load_patch(file).apply(copy.deepcopy(model))
    assert assert_same(model, patched, inputs(3, 7)) == {"attention": 1}
    assert assert_same(model.eval(), patched.eval(), inputs(3, 7)) == {}
