import json

import polars as pl
import pytest

import npulens as nl
from npulens.model.arguments import input_dtypes, input_shapes
from tests.traces import id_of, load_events, span


@pytest.mark.parametrize(
    ("dims", "types", "shapes", "dtypes"),
    [
        ("32,1024;\r\n", "float;\r\nNone", [[32, 1024], []], ["float", "None"]),
        ([[2, 3], []], ["c10::Half", "Scalar"], [[2, 3], []], ["c10::Half", "Scalar"]),
        ([[[2], [3, 4]], [5]], ["TensorList", ""], [[], [5]], ["TensorList", ""]),
        ([[]], [""], [[]], [""]),
        ([], [], [], []),
        ([[7]], ["List[int]"], [[7]], ["List[int]"]),
        ([2, 3], [4], None, None),
        ([[2**70]], None, [[None]], None),
        (None, None, None, None),
    ],
)
def test_shapes_and_dtypes_of_both_profilers(dims, types, shapes, dtypes):
    frame = pl.DataFrame({"args": [json.dumps({"Input Dims": dims, "Input type": types})]})
    assert frame.select(a=input_shapes(), b=input_dtypes()).row(0) == (shapes, dtypes)


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_recorded_stack_leaves_the_other_arguments_whole(position):
    members = [("a", 1), ("b", 'x"y')]
    members.insert(position, ("Call stack", 'm.py(3): "f";\r\nt.py(9): <module>'))
    profile = load_events([span("op", 0, 9, **dict(members)), span("child", 1, 1)])
    assert profile.args(id_of(profile, "op")) == {"a": 1, "b": 'x"y'}
    assert profile.call_stack(id_of(profile, "child")) == ['m.py(3): "f"', "t.py(9): <module>"]


def test_python_frames_are_the_stack_when_none_is_recorded():
    frames = [span(f"f{i}", i, 20 - 2 * i, cat="python_function") for i in range(2)]
    profile = load_events([*frames, span("op", 5, 1), span("later", 30, 1)])
    assert profile.call_stack(id_of(profile, "op")) == ["f1", "f0"]
    assert profile.call_stack(id_of(profile, "later")) == []


def test_an_unknown_slice_is_refused():
    with pytest.raises(nl.InputError, match="No slice has id -1"):
        load_events([span("op", 0, 1)]).args(-1)


def test_arguments_that_python_cannot_hold_stay_text(tmp_path):
    args = '{"n": %s}' % ("9" * 5000)
    (tmp_path / "t.json").write_text('[{"ph": "X", "ts": 0, "dur": 1, "args": ' + args + "}]")
    assert nl.load(tmp_path / "t.json").args(0) == {"args": args}
