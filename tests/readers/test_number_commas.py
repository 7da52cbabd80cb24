"""Traces from a process whose locale puts commas in numbers."""

import io
import json

import pytest

import npulens as nl
from npulens.readers.json_pieces import EventStream
from tests.corpus import CORPUS, needs_corpus
from tests.traces import load_text


def trace(*times, args="{}"):
    events = (
        f'{{"ph": "X", "name": "op", "ts": {ts}, "dur": {dur}, "args": {args}}}'
        for ts, dur in times
    )
    return f'{{"traceEvents": [{", ".join(events)}], "scale": 1}}'


@needs_corpus
def test_kernels_with_decimal_commas_in_their_arguments_are_kept():
    profile = nl.load(CORPUS / "reported/comma_decimals_a.json")
    assert profile.kernels["dur_ns"].to_list() == [25_500] * 3
    assert profile.args(profile.kernels["slice"][0])["blocks per SM"] == 2.461538


@pytest.mark.parametrize(
    ("times", "rows", "warning"),
    [
        ([("5000,25", "2,500"), ("5010,5", "1,5e1")], [(0, 2500), (10_250, 15_000)], "4 numbers"),
        (
            [("5,000,000", "2,500"), ("5,010,000.5", 1)],
            [(0, 2_500_000), (10_000_500, 1000)],
            "thou",
        ),
        ([('"5000,250"', '"2,5"'), ('"5010,500"', '"2,500"')], [(0, 2500), (10_250, 0)], '"dur"'),
        ([(5000, 1), ("5,0,1", 1)], [(0, 1000)], "1 event damaged"),
    ],
    ids=["decimals", "thousands", "in quotes", "neither"],
)
def test_times_with_commas_get_their_value_or_a_warning(times, rows, warning):
    profile = load_text(trace(*times))
    assert profile.slices.select("start_ns", "dur_ns").rows() == rows
    (only,) = profile.warnings
    assert warning in only


def test_commas_in_strings_and_lists_stay():
    sound = {"dims": [2, 5], "note": '"a": 1,5}', "odd": ": 1,5}"}
    args = json.dumps(sound, separators=(",", ":"))[:-1] + ', "load": -0,75}'
    profile = load_text(trace((0, 1), (2, 1), args=args))
    assert profile.args(0) == profile.args(1) == sound | {"load": -0.75}


def test_each_comma_is_counted_once_wherever_pieces_are_cut():
    text = trace(*((f"{n},123456789012", "1,5") for n in range(30))).encode()
    for piece_bytes in range(20, 400, 7):
        stream = EventStream(io.BytesIO(text).read, piece_bytes)
        assert [bytes(event.dur) for piece in stream for event in piece] == [b"1.5"] * 30
        assert len(stream.faults.decimal_commas) == 60


def test_the_base_time_may_have_thousands_commas_too():
    profile = load_text(
        trace(("1,000,000", 1)).replace('"scale": 1', '"baseTimeNanoseconds": 7,000')
    )
    assert profile.origin_ns == 1_000_007_000


@pytest.mark.parametrize("value", ["inf", "-inf", "nan", "-nan"])
def test_an_argument_that_is_not_finite_costs_only_its_value(value):
    args = f'{{"blocks per SM": {value}, "load": 0,5, "note": "\\"a\\": inf"}}'
    profile = load_text(trace((0, 1), (2, 1), args=args))
    expected = {"blocks per SM": None, "load": 0.5, "note": '"a": inf'}
    assert profile.args(0) == profile.args(1) == expected
