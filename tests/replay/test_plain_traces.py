"""Predictions for traces that hold no more than a script would write."""

from dataclasses import replace

import polars as pl
import pytest

import npulens as nl
from tests.replay.plain import Run, Style, errors, random_step, random_style
from tests.traces import load_events

OPS = [("op", "mm", 40, 100)] * 6
HIDDEN_IN_PART = [*OPS, ("collective", 900), *OPS, ("wait",), *OPS, ("sync", "device")]


def worst(step, style):
    return max(map(abs, errors(step, style).values()))


@pytest.mark.parametrize("seed", range(16))
def test_any_style_is_predicted_within_three_percent(seed):
    step, style = random_step(seed + 1000), random_style(seed)
    assert worst(step, replace(style, waits=style.waits or "rows")) < 0.03


@pytest.mark.parametrize(
    "style",
    [
        Style(),
        Style(sync="op"),
        Style(call=(0, 1), ready_at="call start"),
        Style(is_ascend=True, call=None, sync="op"),
        Style(is_ascend=True, has_launch_thread=True),
        # Events that take no time start together with kernels.
        Style(is_ascend=True, waits="rows"),
    ],
)
def test_a_collective_that_is_partly_hidden_needs_no_record_of_the_wait_for_it(style):
    assert worst(HIDDEN_IN_PART, style) < 0.03


def test_a_selection_that_the_replay_has_no_place_for_warns():
    profile = load_events(Run(HIDDEN_IN_PART, Style(waits="rows")).events)
    with pytest.warns(UserWarning, match="nothing changes"):
        rows = nl.what_if(profile, pl.col("category") == "cuda_sync", 0)
    assert rows["predicted_ns"].equals(rows["measured_ns"], check_names=False)
