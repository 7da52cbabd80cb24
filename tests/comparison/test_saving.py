"""The predicted saving of the fusions between two runs, beside the measured one."""

import pytest

import npulens as nl
from tests.comparison.test_compare import US, run

EAGER = {"pow": 10, "mean": 40, "add": 10, "rsqrt": 10, "mul": 30, "mm": 500}


def test_the_prediction_is_the_first_runs_and_the_measurement_the_steps():
    fused = {"one_call": 55, "mm": 500}
    comparison = nl.compare(*(run(*[ops] * 3, shape=None) for ops in (EAGER, fused)))
    # All but the costliest op of the norm is predicted to go.
    [(fusions, predicted_ns, measured_ns, noise_ns)] = comparison.fusion_saving.rows()
    assert (fusions, predicted_ns, measured_ns) == (1, 60 * US, 45 * US)
    assert noise_ns == comparison.breakdown["noise_ns"][0]


def test_there_is_no_row_where_no_fusion_is_gone():
    comparison = nl.compare(*[run(EAGER, EAGER, shape=None)] * 2)
    assert "torch_npu.npu_rms_norm" in comparison.findings["title"]
    assert comparison.fusion_saving.is_empty()


def test_a_patch_on_the_stand_in_is_never_shown_as_faster_or_slower():
    pytest.importorskip("torch")
    from tests.fusing.decoder import Decoder, tokens

    def recorded():
        with nl.record(steps=3, stacks=False) as recording:
            for _ in range(3):
                model(*tokens(2, 32))
                recording.step()
        return recording

    model = Decoder()
    before = recorded()
    with nl.fuse(model, tokens(2, 5)).applied():
        comparison = nl.compare(before, recorded())
    assert "stand-in" in comparison.warnings[0]
    for table in (comparison.breakdown, comparison.operators(), comparison.flame_tree()):
        assert {*table["change_ns"], *table["change"]} == {None}
        assert set(table["verdict"]) <= {None, "gone", "new"}
    calls = comparison.operators().filter(group="npu::npu_fusion_attention (stand-in)")
    assert calls.select("verdict", "after_count").rows() == [("new", 2)]
    gone = comparison.findings.filter(status="gone")["title"]
    assert {"torch_npu.npu_rms_norm", "torch_npu.npu_fusion_attention"} <= set(gone)
    [saving] = comparison.fusion_saving.to_dicts()
    assert (saving["predicted_ns"] > 0, saving["measured_ns"]) == (True, None)
