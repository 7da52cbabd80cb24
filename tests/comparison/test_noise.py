"""Drift between two runs, on made-up steps. tests/bench/bench_comparing.py really records."""

import numpy as np
import pytest

import npulens as nl
from tests.comparison.test_compare import by_group, run
from tests.traces import launch, load_events, span

OPS = {"mm": 8000, "bmm": 4000, "softmax": 900, "mul": 400, "add": 300} | {
    f"small{number}": 20 + 10 * number for number in range(7)
}


def steps(speed=1.0, count=6, seed=0, **factors):
    """Each time varies by 1% from step to step."""
    random = np.random.default_rng(seed)
    return [
        {
            name: round(us * speed * factors.get(name, 1) * random.normal(1, 0.01))
            for name, us in OPS.items()
        }
        for _ in range(count)
    ]


def judged(table):
    return {name: said for name, said in by_group(table, "verdict").items() if said != "noise"}


@pytest.mark.parametrize("speed", [1.15, 0.6])
def test_a_run_that_drifts_as_a_whole_gets_no_verdict_and_says_why(speed):
    comparison = nl.compare(run(*steps()), run(*steps(speed, seed=1)))
    assert judged(comparison.operators()) == judged(comparison.breakdown) == {}
    assert set(comparison.flame_tree()["verdict"]) == {"noise"}
    [warning] = comparison.warnings
    assert warning.startswith("This pair of runs cannot tell whether the step changed")
    assert ("15% more" if speed > 1 else "40% less") in warning


def test_real_changes_stand_out_from_drift():
    after = steps(1.15, seed=1, mm=0.3, bmm=0.5, mul=2, add=1.5)
    comparison = nl.compare(run(*steps()), run(*after))
    assert judged(comparison.operators()) == {
        "aten::mm": "faster",
        "aten::bmm": "faster",
        "aten::mul": "slower",
        "aten::add": "slower",
    }
    assert by_group(comparison.breakdown, "verdict")["step"] == "faster"
    assert comparison.warnings == []


def test_a_small_gain_is_found_between_steady_runs():
    comparison = nl.compare(run(*steps()), run(*steps(seed=1, mm=0.9)))
    assert judged(comparison.operators()) == {"aten::mm": "faster"}
    assert by_group(comparison.breakdown, "verdict")["step"] == "faster"


def test_interruptions_excuse_long_ops_and_hide_no_change_in_a_short_one():
    after = steps(seed=1, count=8, mul=2)
    for number, step in enumerate(after):
        step["mm"] += 4000 * (number != 0)
        step["bmm"] += 4000 * (number != 1) // 2
    after[3]["mul"] += 9000
    comparison = nl.compare(run(*steps(count=8)), run(*after))
    assert judged(comparison.operators()) == {"aten::mul": "slower"}


def test_an_op_that_is_in_few_steps_drifts_too():
    before, after = steps(count=80), steps(1.5, count=80, seed=1)
    for number in range(0, 80, 5):
        before[number]["update"], after[number]["update"] = 1000, 1500
    assert judged(nl.compare(run(*before), run(*after)).operators()) == {}


def test_the_hosts_drift_hides_no_change_in_a_step_that_the_device_bounds():
    def on_device(host_speed, kernel_us):
        events, step_us = [], kernel_us + 20
        for number in range(6):
            now = number * step_us
            events.append(span(f"ProfilerStep#{number}", now, step_us))
            events += [span(f"aten::op{n}", now + 100 * n + 1, 40 * host_speed) for n in range(8)]
            events += launch(number + 1, now + 2, now + 10, kernel_us, name="matmul")
        return load_events(events)

    comparison = nl.compare(on_device(1, 10_000), on_device(1.5, 9_500))
    assert judged(comparison.operators()) == {}
    assert judged(comparison.operators(of="kernels")) == {"matmul": "faster"}
    assert judged(comparison.breakdown) == dict.fromkeys(
        ("step", "device_step", "computing"), "faster"
    )
