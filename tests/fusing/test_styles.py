"""Each style is traced once. Its saved patch must then hold for inputs that were not traced."""

import pytest
import torch

import npulens as nl
from tests.fusing.checking import assert_same, load_patch
from tests.fusing.styles import CASES, build, inputs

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
