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


def saved(model, given, folder):
    patch = nl.fuse(model, given)
    return load_patch(patch.save(folder / "npu_patch.py")).apply(copy.deepcopy(model))


def test_an_epsilon_that_is_unfrozen_later_gets_its_gradient(tmp_path):
    class Model(Parts):
        def forward(self, x, keep):
            return x * (x.pow(2).mean(-1, keepdim=True) + self.eps).rsqrt() * self.weight

    model = Model()
    model.eps = torch.nn.Parameter(torch.tensor(0.01), requires_grad=False)
    patched = saved(model, inputs(2, 5), tmp_path)
    assert assert_same(model, patched, inputs(3, 7)) == {"rms_norm": 1}
    assert assert_same(model.requires_grad_(), patched.requires_grad_(), inputs(3, 7)) == {}


class AxisByNumber(Parts):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(2, keepdim=True) + self.eps)


class HalvesOfAxisTwo(Parts):
    def forward(self, x):
        gate, up = x.chunk(2, dim=2)
        return self.act(gate) * up


class WidthByNumber(Parts):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).sum(-1, keepdim=True) / self.dim + self.eps)


@pytest.mark.parametrize(
    ("style", "shape"),
    [(AxisByNumber, (2, 3, 4, 16)), (HalvesOfAxisTwo, (2, 3, 4, 16)), (WidthByNumber, (2, 3, 8))],
)
def test_a_shape_that_would_change_the_result_raises(style, shape, tmp_path):
    model = style()
    patched = saved(model, inputs(2, 5)[:1], tmp_path)
    assert assert_same(model, patched, inputs(3, 7)[:1]).total() == 1
    with pytest.raises(ValueError, match="not for an input of shape"):
        patched(torch.randn(shape))
