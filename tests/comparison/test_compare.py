import json

import polars as pl
import pytest

import npulens as nl
from tests.corpus import ALEXNET, CORPUS, QWEN, needs_corpus
from tests.traces import launch, load_events, load_text, span

US = 1000


def run(*steps, shape=(4, 4), kernel_us=None):
    """Each step is a dict of op names and their µs. A step lasts 10 µs longer than its ops."""
    events, now, dims = [], 0, {"Input Dims": [shape]} if shape else {}
    for number, ops in enumerate(steps):
        events.append(span(f"ProfilerStep#{number}", now, sum(ops.values()) + 10))
        for name, us in ops.items():
            events.append(span(f"aten::{name}", now + 5, us, **dims))
            if kernel_us:
                # Late, so that it runs during the host's next step.
                events += launch(len(events), now + 6, now + 150, kernel_us, name=name)
            now += us
        now += 10
    return load_events(events)


def by_group(table, column):
    return dict(table.select(table.columns[0], column).iter_rows())


def test_a_change_counts_only_beyond_the_spread_between_steps():
    before = run(
        *(
            {"mm": mm, "add": add, "exp": 7, "relu": 1000}
            for mm, add in ((100, 20), (102, 60), (98, 40))
        )
    )
    after = run(
        *(
            {"mm": mm, "add": add, "silu": 3, "relu": 1010}
            for mm, add in ((50, 10), (52, 50), (48, 30))
        )
    )
    table = nl.compare(before, after).operators()
    assert by_group(table, "verdict") == {
        "aten::mm": "faster",
        "aten::add": "noise",
        "aten::relu": "noise",
        "aten::exp": "gone",
        "aten::silu": "new",
    }
    mm = table.row(0, named=True)
    assert (mm["before_ns"], mm["change_ns"], mm["change"]) == (100 * US, -50 * US, -0.5)
    assert mm["before_spread_ns"] == 2 * US
    # Student's t at four degrees of freedom is 2.776.
    assert mm["noise_ns"] == pytest.approx(2.776 * (4 / 3 + 4 / 3) ** 0.5 * US, rel=0.005)
    assert after.slices["dur_ns"][mm["after_slice"]] == 52 * US
    assert by_group(nl.compare(after, before).operators(), "verdict")["aten::mm"] == "slower"


def test_figures_are_per_step_and_a_step_without_an_op_counts_as_zero():
    before = run({"mm": 10, "add": 30}, {"mm": 10}, {"mm": 10})
    table = nl.compare(before, run(*[{"mm": 10}] * 7)).operators()
    assert by_group(table, "change_ns") == {"aten::add": -10 * US, "aten::mm": 0}
    assert by_group(table, "before_count") == {"aten::add": pytest.approx(1 / 3), "aten::mm": 1}
    assert by_group(table, "before_spread_ns")["aten::add"] == round(300**0.5 * US)


def test_one_step_gives_no_verdict_and_says_why():
    comparison = nl.compare(run({"mm": 100}), run({"mm": 10}, {"mm": 10}))
    assert comparison.operators().select("change_ns", "noise_ns", "verdict").row(0) == (
        -90 * US,
        None,
        None,
    )
    assert "only one step before, so" in comparison.warnings[0]


def test_a_last_step_that_was_cut_short_is_left_out():
    whole = {"mm": 10, "add": 10, "exp": 10}
    comparison = nl.compare(run(whole, whole, {}), run(whole, whole, {"mm": 10}))
    assert comparison.breakdown["change_ns"].to_list() == [0, 0]
    [warning] = comparison.warnings
    assert warning.startswith("After: step 2 is left out")


def test_kernels_belong_to_the_step_that_launched_them():
    steps = [{"mm": 100}] * 3 + [{}]
    comparison = nl.compare(run(*steps, kernel_us=40), run(*steps, kernel_us=30))
    kernels = comparison.operators(of="kernels")
    assert kernels.select("before_ns", "after_ns", "before_spread_ns").row(0) == (
        40 * US,
        30 * US,
        0,
    )
    assert by_group(comparison.breakdown, "change_ns")["computing"] == -10 * US
    assert comparison.operators(time="device")["change_ns"].to_list() == [-10 * US]
    assert comparison.flame_tree(time="device")["change_ns"].to_list() == [-10 * US] * 2


def test_what_one_run_did_not_record_is_unknown_and_not_gone():
    steps = [{"mm": 100}] * 2
    comparison = nl.compare(run(*steps, kernel_us=40), run(*steps))
    for table in (comparison.operators(of="kernels"), comparison.flame_tree(time="device")):
        assert table.select("before_ns", "after_ns", "verdict").row(0) == (40 * US, None, None)
    assert by_group(comparison.breakdown, "after_ns")["computing"] is None
    assert comparison.warnings == ["The runs differ in chip: a GPU before, no device after."]


def test_other_shapes_are_warned_of_and_can_be_told_apart():
    steps = [{"mm": 10}] * 2
    comparison = nl.compare(run(*steps), run(*steps, shape=(8, 4)))
    assert comparison.warnings == [
        "The runs differ in shapes: aten::mm has 4×4 before and 8×4 after."
    ]
    verdicts = by_group(comparison.operators(by="shape"), "verdict")
    assert verdicts == {"aten::mm 4×4": "gone", "aten::mm 8×4": "new"}


def test_one_op_that_drops_a_shape_and_another_that_adds_one_is_a_rewrite():
    def calls(*named_sizes):
        return load_events(
            [
                span(f"aten::{name}", 10 * at, 5, **{"Input Dims": [[size]]})
                for at, (name, size) in enumerate(named_sizes)
            ]
        )

    shared = ("mm", 1), ("add", 1)
    warnings = nl.compare(calls(*shared, ("mm", 2)), calls(*shared, ("add", 2))).warnings
    assert not any("shapes" in warning for warning in warnings)


def test_flame_paths_survive_an_edit_that_moves_a_function():
    def called_from(frame, us):
        events = [span(frame, 0, 100, cat="python_function"), span("aten::mm", 10, us)]
        return load_events(events)

    comparison = nl.compare(
        called_from("net.py(3): forward", 50), called_from("net.py(9): forward", 20)
    )
    assert comparison.flame_tree(over="frames").select("path", "change_ns").rows() == [
        (["net.py: forward", "aten::mm"], -30 * US),
        (["net.py: forward"], 0),
    ]


def test_findings_go_come_and_stay():
    norm = dict.fromkeys(["pow", "mean", "add", "rsqrt", "mul"], 5)
    before, after = run(norm, norm, shape=None), run({"mm": 5}, {"mm": 5})
    columns = "title", "status", "before_count", "after_count", "before_ns", "after_ns"
    title = "torch_npu.npu_rms_norm"
    for pair, expected in (
        ((before, after), (title, "gone", 1, 0, 25 * US, 0)),
        ((after, before), (title, "new", 0, 1, 0, 25 * US)),
        ((before, before), (title, "kept", 1, 1, 25 * US, 25 * US)),
    ):
        assert nl.compare(*pair).findings.select(columns).rows() == [expected]


def test_a_run_against_itself_has_no_change_and_agrees_with_its_own_tables(synthetic):
    comparison = nl.compare(synthetic, synthetic)
    steps = synthetic.steps.height
    kernels = comparison.operators(of="kernels", by="type")
    for table in (comparison.breakdown, kernels, comparison.flame_tree(over="modules")):
        assert set(table["verdict"]) == {"noise"}
    assert kernels["before_ns"].sum() == pytest.approx(
        (synthetic.kernels["dur_ns"].sum() + synthetic.collectives["dur_ns"].sum()) / steps, abs=50
    )
    free_ns = by_group(comparison.breakdown, "before_ns")["free"]
    assert free_ns == pytest.approx(nl.breakdown(synthetic)["free_ns"].mean(), abs=1)
    assert all("synthetic" in warning for warning in comparison.warnings)
    html = comparison._repr_mimebundle_()[0]["text/html"]
    assert "modelled, not measured" in html
    assert "<img" in html
    assert "+0.0% (noise)" in html


def test_bad_arguments_are_named():
    profile = load_text(json.dumps([span("work", 0, 5, cat=None)]))
    comparison = nl.compare(profile, profile)
    assert comparison.operators().is_empty()
    assert comparison.flame_tree().is_empty()
    with pytest.raises(nl.InputError, match="not a DataFrame"):
        nl.compare(profile, pl.DataFrame())
    with pytest.raises(nl.InputError, match="time is one of"):
        comparison.operators(time="wall")
    with pytest.raises(nl.InputError, match="no step 7"):
        comparison.aligned_steps = (7, 7)


@needs_corpus
def test_real_runs_that_differ_in_level_or_chip_are_warned_of():
    alexnet = nl.load(ALEXNET)
    level0 = CORPUS / "profiles/msinsight/pytorch/text/level0/rank0_ascend_pt"
    assert any(
        "level: Level0 before, Level1 after" in each
        for each in nl.compare(level0, alexnet).warnings
    )
    assert "an NPU before, a GPU after" in nl.compare(alexnet, QWEN).warnings[0]


def test_saving_runs_no_more_queries_for_more_steps(tmp_path, monkeypatch):
    queries = []
    group_by = pl.DataFrame.group_by
    monkeypatch.setattr(
        pl.DataFrame, "group_by", lambda *args, **by: queries.append(1) or group_by(*args, **by)
    )

    def queries_for(steps):
        both = nl.compare(*(run(*[{"mm": us}] * steps, kernel_us=5) for us in (100, 90)))
        queries.clear()
        both.save(tmp_path / "page.html")
        return len(queries)

    assert 0 < queries_for(40) == queries_for(4)


def test_a_call_that_spans_steps_is_shared_between_them():
    steps = [span(f"ProfilerStep#{n}", 100 * n, 100, tid=2) for n in range(4)]
    profile = load_events([*steps, span("long", 120, 260), span("inner", 190, 20)])
    tree = nl.compare(profile, profile).flame_tree()
    rows = {path[-1]: rest for path, *rest in tree["path", "before_ns", "before_count"].rows()}
    assert (rows["long"], rows["inner"]) == ([65 * US, 0.75], [5 * US, 0.5])
