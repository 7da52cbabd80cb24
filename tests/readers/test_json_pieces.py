import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import npulens as nl
from npulens.readers.json_pieces import EventStream
from tests.traces import load_text, span

# Each looks like a boundary between events, or like the end of their array.
TRAPS = st.sampled_from(["a", '"}, {"ph": "X"', "}, {", "]}", "\\", "矩阵"])


@given(st.lists(TRAPS, min_size=1, max_size=12), st.integers(1, 400), st.sampled_from([None, 1]))
def test_the_events_do_not_depend_on_where_pieces_are_cut(names, piece_bytes, indent):
    events = [span(name, 0, 1, nested=[{"ph": "X"}, {"name": name}]) for name in names]
    text = json.dumps({"traceEvents": events, "after": [{}, {}]}, indent=indent, ensure_ascii=False)
    stream = EventStream(io.BytesIO(text.encode()).read, piece_bytes)
    assert [json.loads(bytes(event.name)) for piece in stream for event in piece] == names
    assert stream.faults == type(stream.faults)()


def test_a_damaged_event_is_counted_and_placed():
    text = json.dumps([span(name, 0, 1) for name in ("a", "BAD", "c")]).replace("BAD", 'f("x")')
    profile = load_text(text)
    assert profile.slices["name"].to_list() == ["a", "c"]
    assert f"1 event damaged and left out, at byte {text.index('}, {') + 3}" in profile.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (" \n", "it is empty"),
        ("Name,Time\n", "not a JSON list of trace events"),
        ("[1, 2]", "not a JSON list of trace events"),
        ('{"model": "llama"}', 'no "traceEvents"'),
        ("[]", "no timed events"),
        ('[{"id": 1}]', "no timed events"),
    ],
)
def test_what_is_no_trace_is_refused_with_the_cause(text, cause):
    with pytest.raises(nl.InputError, match=rf"trace\.json.*{cause}"):
        load_text(text)


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(nl.InputError, match="does not exist"):
        nl.load(tmp_path / "nothing")
    with pytest.raises(nl.InputError, match="holds no trace_view"):
        nl.load(tmp_path)


def nested_event(levels):
    """The event and its args are two of the levels."""
    lists = levels - 2
    return json.dumps(span("deep", 0, 1, x="HERE")).replace('"HERE"', "[" * lists + "]" * lists)


def test_nesting_is_read_up_to_the_limit_and_brackets_in_strings_do_not_count():
    text = f"[{nested_event(256)}, {json.dumps(span('[{' * 900, 2, 1))}, {nested_event(256)}]"
    profile = load_text(text)
    assert (profile.slices.height, profile.warnings) == (3, [])


@pytest.mark.parametrize(
    "form",
    ["[DEEP, FLAT]", "[FLAT, DEEP]", '{"x": [DEEP], "traceEvents": [FLAT]}', "[FLAT], [[DEEP]]"],
)
def test_nesting_past_the_limit_is_refused_wherever_it_is(form):
    text = form.replace("DEEP", nested_event(257)).replace("FLAT", nested_event(3))
    with pytest.raises(nl.InputError, match="limit of 256 levels"):
        load_text(text)


@pytest.mark.parametrize(
    ("sound", "damaged", "kept"),
    [
        (b"}, {", b"},\x01{", "abc"),
        (b"}, {", b"}\xff {", "abc"),
        (b"[{", b"[\xff{", "abc"),
        (b"[{", b"[\xff", "bc"),
    ],
)
def test_a_bad_byte_outside_the_strings_spares_the_events_around_it(sound, damaged, kept):
    events = [{"ph": "X", "name": name, "ts": 0, "dur": 1} for name in "abc"]
    profile = load_text(json.dumps(events).encode().replace(sound, damaged, 1))
    assert "".join(profile.slices["name"]) == kept
    assert len(profile.warnings) == 1


def test_an_argument_too_large_for_a_float_is_infinite():
    text = json.dumps([span("op", 0, 1, scale=2.5, bound="HERE")]).replace('"HERE"', "1e999")
    assert load_text(text).args(0) == {"scale": 2.5, "bound": float("inf")}
