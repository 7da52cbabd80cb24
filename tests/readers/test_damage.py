import gzip
import io
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npulens as nl
from npulens.readers.json_faults import Faults
from npulens.readers.json_pieces import EventStream
from tests.readers.captures import assert_same_tables, capture_events
from tests.traces import by_name, load_events, load_text, span

NAMES = ["a", '"}, {"ph": "X"', "]}", "矩阵\\", "e"]
EVENTS = [
    json.dumps(span(name, 10 * index, 5, dims=[[1], {"n": name}]), ensure_ascii=False).encode()
    for index, name in enumerate(NAMES)
]
FORMS = [(b"[", b"]"), (b'{"v": [{}], "traceEvents": [\n', b'], "w": [{}, {}]}')]


def whole_in(text):
    return [name for name, event in zip(NAMES, EVENTS, strict=True) if event in text]


def joined(events, form=(b"[", b"]")):
    return form[0] + b", ".join(events) + form[1]


@settings(max_examples=15)
@given(st.sampled_from(FORMS), st.data())
def test_a_prefix_gives_all_its_whole_events_or_is_refused(form, data):
    text = joined(EVENTS, form)
    prefix = text[: data.draw(st.integers(0, len(text) - 1))]
    whole = whole_in(prefix)
    if not whole:
        with pytest.raises(nl.InputError, match=r"trace\.json"):
            load_text(prefix)
        return
    profile = load_text(prefix)
    assert profile.slices["name"].to_list() == whole
    assert "byte" in profile.warnings[-1]


def streamed(text, piece_bytes):
    stream = EventStream(io.BytesIO(text).read, piece_bytes)
    names = [json.loads(bytes(e.name)) for piece in stream for e in piece if bytes(e.name)]
    return names, stream.faults


@pytest.mark.parametrize("form", FORMS)
def test_every_prefix_streams_exactly_its_whole_events(form):
    text = joined(EVENTS, form)
    for length in range(len(form[0]) + 1, len(text)):
        names, faults = streamed(text[:length], 150)
        assert names == whole_in(text[:length])
        assert faults.cut_off_at or faults.bad_envelope_at


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stray", b'"\\\0\n\xff,]}{')
def test_a_stray_byte_anywhere_costs_at_most_the_event_it_is_in(form, stray):
    for hit, event in enumerate(EVENTS):
        for at in range(1, len(event)):
            events = [*EVENTS]
            events[hit] = event[:at] + bytes([stray]) + event[at:]
            names, faults = streamed(joined(events, form), 1000)
            assert set(names) >= set(NAMES) - {NAMES[hit]}, events[hit]
            assert faults != Faults() or json.loads(events[hit])


@settings(max_examples=5)
@given(st.permutations(capture_events()), st.sampled_from([None, 2]))
def test_event_order_and_indentation_do_not_matter(events, indent):
    profile, expected = load_text(json.dumps(events, indent=indent)), load_events(capture_events())
    assert profile.warnings == []
    for table in ("slices", "tracks", "flows", "kernels", "counters"):
        assert getattr(profile, table).equals(getattr(expected, table))
    assert list(map(profile.args, range(7))) == list(map(expected.args, range(7)))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (joined(EVENTS)[:-1] + b",\n]", f"repaired, at byte {len(joined(EVENTS)) - 1}"),
        (joined(EVENTS[:2]) + joined(EVENTS[2:]), f"at byte {len(joined(EVENTS[:2])) - 1}"),
        (joined([*EVENTS, b'{"ph": "X", "ts": NaN}']), '1 event without a usable "ts"'),
        (joined([*EVENTS, b'{"name": "x", "ts": 1}']), '1 event without a usable "ts" or "ph"'),
        (gzip.compress(joined(EVENTS))[:-8] + bytes(8), "fails its check .CRC"),
        (gzip.compress(joined(EVENTS))[:-4], "fails its check"),
    ],
    ids=["trailing comma", "two arrays", "NaN", "no phase", "bad CRC", "no gzip trailer"],
)
def test_a_fault_that_costs_no_slice_still_warns(text, warning):
    profile = load_text(text)
    assert profile.slices["name"].to_list() == NAMES
    assert re.search(warning, " ".join(profile.warnings))


def test_a_cut_off_gzip_keeps_what_it_holds():
    text = json.dumps([span(f"op {n}", n, 1) for n in range(2000)]).encode()
    packed = gzip.compress(text)
    assert_same_tables(load_text(packed), load_text(text))
    profile = load_text(packed[: len(packed) // 2])
    assert 800 < profile.slices.height < 1200
    assert "broken gzip" in profile.warnings[-1]


def test_odd_text_survives():
    stack = {"Call stack": "a.py(1): f;\r\nb\udc80.py(2): g"}
    events = [
        span("\ud800 😀", 0, 1, **stack, after=1),
        span("null", 2, 1, before="Call stack", **stack),
        span("mention", 4, 1, note="Call stack"),
        span(7, 6, 1) | {"args": None},
    ]
    profile = load_events(events)
    assert list(by_name(profile, "id")) == ["\ufffd 😀", "null", "mention", "7"]
    assert profile.call_stack(0) == ["a.py(1): f", "b\ufffd.py(2): g"]
    assert list(map(profile.args, (0, 2))) == [{"after": 1}, {"note": "Call stack"}]
    assert profile.args(1)["before"] == "Call stack"


_UNDER_A_MEMORY_CAP = """
import resource, sys
import npulens as nl
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for path in sys.argv[1:]:
    try:
        print(nl.load(path, cache=False, progress=False))
    except nl.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    inputs = {
        "limit of 16 MiB": b'[{"name": "' + b"a" * (17 << 20),
        "limit of 256 levels": b'[{"args": ' + b"[" * 1_000_000,
        "limit of 250 times": gzip.compress(b"[") + gzip.compress(b" " * (16 << 20)) * 1024,
        "limit of 5,000": json.dumps([span("f", n, 20_000 - 2 * n) for n in range(6000)]).encode(),
        "limit of 64 GiB": b"[",
    }
    paths = [tmp_path / f"{number}.json" for number in range(len(inputs))]
    for path, content in zip(paths, inputs.values(), strict=True):
        path.write_bytes(content)
    with paths[-1].open("ab") as sparse:
        sparse.truncate(65 << 30)
    command = [sys.executable, "-c", _UNDER_A_MEMORY_CAP, *paths]
    messages = subprocess.check_output(command, text=True).splitlines()
    paths[-1].unlink()
    for limit, message in zip(inputs, messages, strict=True):
        assert limit in message


@pytest.mark.parametrize(
    ("damaged", "kept"),
    [
        (b"}\xff, ", "bc"),
        (b'}", ', "bc"),
        (b'}}" ', "abc"),
        (b"}}, [", "abc"),
    ],
)
def test_damage_at_the_edge_of_an_event_spares_the_next(damaged, kept):
    text = json.dumps([span(name, at, 1, cat=None) for at, name in enumerate("abc")]).encode()
    profile = load_text(text.replace(b"}}, ", damaged, 1))
    assert "".join(profile.slices["name"]) == kept
    assert len(profile.warnings) == 1
