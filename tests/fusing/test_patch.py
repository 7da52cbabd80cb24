"""What `nl.fuse` promises of the model that it is given, and of the file that it writes."""

import ast
import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import npulens as nl
from npulens.fusing import reference
from tests.fusing.checking import assert_same, load_patch
from tests.fusing.decoder import WIDTH, Decoder, Norm, tokens, turned

CALLS = {"rms_norm": 4, "rotary": 4, "attention": 2, "swiglu": 2, "cross_entropy": 1}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return nl.fuse(Decoder(), tokens(2, 5)).save(tmp_path_factory.mktemp("patch") / "npu_patch.py")


def is_patched(model):
    return any("forward" in vars(module) for module in model.modules())


def test_the_file_holds_in_a_fresh_process_without_npulens(file):
    command = [sys.executable, "-m", "tests.fusing.decoder", file]
    assert json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2])) == CALLS


def test_the_header_says_that_no_npu_ran(file):
    assert "Nothing was run on an NPU" in ast.get_docstring(ast.parse(file.read_text("utf-8")))


@pytest.mark.parametrize("options", [{"layers": 3}, {"act": torch.relu}, {"eps": 0.5}], ids="".join)
def test_another_model_is_refused_before_anything_changes(file, options):
    model = Decoder(**options)
    with pytest.raises(ValueError, match="does not fit"):
        load_patch(file).apply(model)
    assert not is_patched(model)


def test_a_hook_on_a_module_that_would_be_skipped_is_refused(tmp_path):
    file = nl.fuse(Decoder(act=nn.SiLU()), tokens(2, 5)).save(tmp_path / "npu_patch.py")
    model = Decoder(act=nn.SiLU())
    model.layers[1].act.register_forward_hook(lambda module, given, result: 2 * result)
    with pytest.raises(ValueError, match="does not fit"):
        load_patch(file).apply(model)


def test_a_copy_of_a_patched_model_stays_patched(file):
    patched = copy.deepcopy(load_patch(file).apply(Decoder()))
    assert assert_same(Decoder(), patched, tokens(3, 4)) == CALLS


def test_applied_patches_only_inside_the_block_and_no_time_is_given():
    model = Decoder()
    patch = nl.fuse(model, tokens(2, 5))
    with patch.applied():
        assert is_patched(model)
    with pytest.raises(IndexError), patch.applied():
        model(torch.tensor([[10_000]]))
    assert not is_patched(model)
    assert not patch.ran_on_npu
    assert patch.sites["fused_ns"].null_count() == len(patch.sites) == sum(CALLS.values())


def test_a_replacement_that_fails_its_test_is_refused_with_the_error(monkeypatch):
    exact = reference.npu_swiglu
    monkeypatch.setattr(reference, "npu_swiglu", lambda x, dim: exact(x, dim) * 1.01)
    patch = nl.fuse(Decoder(), tokens(2, 5))
    refused = patch.sites.filter(status="refused")
    assert refused["rule"].to_list() == ["swiglu"] * 2
    assert refused["error"].to_list() == pytest.approx([0.01] * 2, rel=0.01)
    assert "npu_swiglu" not in patch.code


def test_a_replacement_with_the_right_output_and_a_wrong_gradient_is_refused(monkeypatch):
    exact = reference.npu_rotary_mul
    monkeypatch.setattr(reference, "npu_rotary_mul", lambda x, *r: exact(2 * x - x.detach(), *r))
    refused = nl.fuse(Decoder(), tokens(2, 5)).sites.filter(status="refused")
    assert refused["rule"].to_list() == ["rotary"] * 4
    assert set(refused["reason"]) == {"Its gradient changes by more than rounding explains."}
    assert refused["error"].min() > 0.1


def test_names_from_the_model_stay_data(tmp_path):
    name = 'x\'"""\n<script>raise SystemExit\\'

    def build():
        torch.manual_seed(0)
        model = type(name, (nn.Sequential,), {})()
        model.add_module(name, Norm(0.1))
        return model

    given = (torch.randn(2, WIDTH),)
    patch = nl.fuse(build(), given)
    patched = load_patch(patch.save(tmp_path / "npu_patch.py")).apply(build())
    assert assert_same(build(), patched, given) == {"rms_norm": 1}
    assert "<script>" not in patch._repr_html_()


class Restless(nn.Module):
    def __init__(self, fails):
        super().__init__()
        self.norm, self.batch, self.drop = Norm(0.1), nn.BatchNorm1d(WIDTH), nn.Dropout()
        self.fails, self.calls, self.seen = fails, 0, []

    def forward(self, x):
        self.calls += 1
        self.seen.append(random.random() + np.random.rand())
        self.register_buffer("table", torch.rand(3))
        with torch.no_grad():
            self.norm.gain.mul_(0.9)
            self.batch.bias.data.add_(1)
        x = self.norm(self.drop(self.batch(x.mul_(2))))
        if self.fails:
            raise KeyError
        return x


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_its_input_and_the_random_state_are_as_before(fails):
    def state():
        tensors = [*model.state_dict().values(), x, model.norm.gain.grad, torch.get_rng_state()]
        others = model.calls, list(model.seen), model.batch.weight.grad, model.training
        return [t.tolist() for t in tensors], others, random.getstate(), np.random.get_state()[2]

    model, x = Restless(fails), torch.randn(4, WIDTH)
    model.norm.gain.grad = torch.ones(WIDTH)
    before = state()
    if fails:
        with pytest.raises(KeyError):
            nl.fuse(model, x)
    else:
        assert nl.fuse(model, x).sites["status"].to_list() == ["replaced"]
    assert state() == before
    assert not is_patched(model)


def test_a_model_without_a_source_file_is_patched(tmp_path):
    scope = {"__name__": "typed"}
    exec(Path(sys.modules[Decoder.__module__].__file__).read_text(), scope)
    file = nl.fuse(scope["Decoder"](), tokens(2, 5)).save(tmp_path / "npu_patch.py")
    assert assert_same(Decoder(), load_patch(file).apply(Decoder()), tokens(3, 4)) == CALLS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((print,), "torch.nn.Module"),
        ((Decoder(), {"tokens": 1}), "Pass a dict"),
        ((Decoder(), *tokens(1, 2), *tokens(1, 2)), "as a tuple"),
        ((Decoder().to("meta"),), "no values yet"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(nl.InputError, match=message):
        nl.fuse(*arguments)


def test_a_patch_holds_only_what_it_uses():
    code = nl.fuse(Norm(0.1), torch.randn(2, WIDTH)).code
    defined = [node.name for node in ast.parse(code).body if hasattr(node, "name")]
    assert defined[:2] == ["Norm_forward", "npu_rms_norm"]
    assert not {"describe", "imported_identity", "rewrapped"} & set(defined)
    assert "def npu_rms_norm(x, weight, eps):" in code


def test_a_function_that_only_calls_a_rewritten_one_is_not_copied_but_is_checked(tmp_path):
    class Model(nn.Module):
        def forward(self, x):
            return turned(x, torch.arange(x.shape[2])[:, None] * torch.ones(8))

    model, given = Model(), (torch.randn(2, 3, 5, 8),)
    patch = nl.fuse(model, given)
    assert "Model_forward" not in patch.code
    apply = load_patch(patch.save(tmp_path / "npu_patch.py")).apply
    assert assert_same(model, apply(Model()), given) == {"rotary": 1}
    Model.forward = lambda self, x: turned(x, x)
    with pytest.raises(ValueError, match="has changed"):
        apply(Model())


def test_installed_code_is_checked_by_its_source_alone(tmp_path, monkeypatch):
    model, given = nn.RMSNorm(WIDTH), (torch.randn(2, WIDTH),)
    patch = nl.fuse(model, given)
    assert "import dis" not in patch.code
    apply = load_patch(patch.save(tmp_path / "npu_patch.py")).apply
    assert assert_same(model, apply(nn.RMSNorm(WIDTH)), given) == {"rms_norm": 1}
    monkeypatch.setattr(nn.RMSNorm, "forward", lambda self, x: x)
    with pytest.raises(ValueError, match="has changed"):
        apply(model)
