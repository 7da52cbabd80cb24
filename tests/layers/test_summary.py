"""What the Layers panel shows, on kernel tables small enough to work out by hand."""

import pytest

import npulens as nl
from npulens.analysis.layer_summary import LayerSummary
from npulens.views.layers.questions import layer_lane, layers
from tests.layers.tables import DENSE, EXPERTS, served, table
from tests.traces import load_events, span

SLOW = DENSE.replace("SwiGlu", "SwiGlu:75")


def differing(*steps):
    rows = nl.LayersPanel(table(*steps)).differing
    return rows.select("layers", "change_ns", "reason", "name").rows()


def test_a_steps_time_is_split_into_parts_and_what_lies_outside():
    step = f"{served(DENSE, DENSE, DENSE)} hcom_allGather_:200"
    panel = nl.LayersPanel(table(step, step.replace("ArgMaxV2", "ArgMaxV2:90")))
    assert dict(panel.parts.iter_rows()) == {
        "attention": 180_000,
        "mlp": 90_000,
        "norm": 120_000,
        "outside": 120_000,
        "outside_communication": 200_000,
    }
    assert panel.outside.select("name", "count", "dur_ns").head(3).rows() == [
        ("hcom_allGather_", 1, 200_000),
        ("ArgMaxV2", 1, 50_000),
        ("Cast", 2, 20_000),
    ]


def test_the_typical_layer_is_a_median_one_of_the_commonest_sequence():
    fast, middle = (EXPERTS.replace("SwiGlu", f"SwiGlu:{us}") for us in (5, 11))
    slow = EXPERTS.replace("SwiGlu", "SwiGlu:12")
    typical = nl.LayersPanel(table(served(DENSE, DENSE, slow, fast, middle))).typical
    assert typical["layer"].unique().to_list() == [4]
    assert typical["name"].to_list() == EXPERTS.split()


def test_layers_that_differ_for_one_reason_are_one_row():
    assert differing(served(DENSE, SLOW, DENSE, SLOW, DENSE)) == [
        ([1, 3], 65_000, "slower", "SwiGlu")
    ]


def test_other_kernels_are_a_difference_however_short():
    extra = DENSE.replace("SwiGlu", "Cast:1 SwiGlu")
    assert differing(served(DENSE, extra, DENSE)) == [([1], 1000, "extra", "Cast")]
    assert differing(served(extra, DENSE, extra)) == [([1], -1000, "missing", "Cast")]


def test_one_slow_run_among_several_is_no_difference():
    usual = served(DENSE, DENSE, DENSE)
    assert differing(usual, usual, served(DENSE, SLOW, DENSE), usual) == []


def test_prefill_and_decode_are_never_averaged():
    profile = nl.sample("synthetic_decode")
    runs = nl.layers(profile)
    for summary, steps in [
        (LayerSummary(profile), [1, 2, 3, 4]),
        (LayerSummary(profile, kind="prefill"), [0]),
        (LayerSummary(profile, step=2), [2]),
    ]:
        own = runs.filter(runs["step"].is_in(steps))
        expected_ns = own["attention_ns"].sum() / len(steps)
        assert summary.parts.filter(part="attention")["dur_ns"].item() == pytest.approx(
            expected_ns, abs=1
        )


def test_utilisation_worked_out_by_hand():
    """A layer has one matmul of known size, 2 GFLOP, which needs 20 µs at the peak."""
    layer = DENSE.replace("SwiGlu MatMulV2", "SwiGlu MatMulV2:56:1000,1000;1000,1000:1000,1000")
    profile, peak = table(served(layer, layer)), {"cube_bf16_tflops": 100}
    by_layer = nl.utilisation(profile, by="layer", ceilings=peak)
    assert by_layer.select("dur_ns", "flops", "tflops").rows() == [(200_000, 2e9, 10)] * 2
    assert by_layer["utilisation"].to_list() == pytest.approx([0.1, 0.1])
    assert by_layer["known_share"].to_list() == pytest.approx([56 / 176] * 2)
    step = nl.utilisation(profile, ceilings=peak).row(0, named=True)
    assert step["utilisation"] == pytest.approx(40_000 / step["dur_ns"])
    assert nl.utilisation(profile).select("flops", "utilisation").rows() == [(4e9, None)]


@pytest.mark.parametrize(
    "profile",
    [lambda: table("MatMulV2 Relu"), lambda: load_events([span("not an op", 0, 5)])],
    ids=["kernels", "no ops"],
)
def test_without_layers_the_panel_says_why(profile):
    panel = nl.LayersPanel(profile())
    assert "no repeating block" in layers(panel._source, None, None)["reason"]
    assert "no repeating block" in panel._snapshot().notes[0]
    assert layer_lane(panel._source)["runs"].is_empty()
    assert (panel.typical.height, panel.differing.height) == (0, 0)


def test_the_still_picture_leads_with_the_layers_share():
    snapshot = nl.LayersPanel(table(served(SLOW, SLOW)))._snapshot()
    assert snapshot.lead == "2 layers: 390 µs of the 470 µs of device time in the step."
    assert list(snapshot.rows[0].values()) == ["SwiGlu", "MLP", "1", "75 µs"]
    assert "outside the layers 80 µs (17%)" in snapshot.picture.svg()


def test_a_still_timeline_has_the_lane_of_layers():
    svg = nl.Timeline(table(served(DENSE, DENSE)))._snapshot().picture.svg()
    assert [f">Layer {layer}<" in svg for layer in range(3)] == [True, True, False]
