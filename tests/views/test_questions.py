"""The declared questions, and the TypeScript that is written from them."""

from typing import Annotated, Literal, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import msgspec
import polars as pl
import pytest

import npulens as nl
from npulens.views.core.questions import Columns, Question, Questions, TypeScript
from npulens.views.core.session import PROFILE_QUESTIONS
from tests.question_types import FILE_NAME, JS, FeatureTypes, files


def test_the_typescript_is_up_to_date():
    written = {path: path.read_text(encoding="utf-8") for path in JS.glob(f"*/{FILE_NAME}")}
    assert written == files(), "Run `make questions`."


def assert_fits(value, hint):
    origin, parts = get_origin(hint), get_args(hint)
    in_browser = FeatureTypes("any").column_type
    if origin is Annotated and isinstance(parts[1], Columns):
        sent = {name: in_browser(value[name].dtype) for name in parts[1].dtypes}
        assert sent == {name: in_browser(dtype) for name, dtype in parts[1].dtypes.items()}
    elif origin is Annotated:
        if not isinstance(parts[1], TypeScript):
            assert in_browser(value.dtype) == in_browser(parts[1])
    elif origin is list:
        for item in value:
            assert_fits(item, parts[0])
    elif is_typeddict(hint):
        for key, each in get_type_hints(hint, include_extras=True).items():
            if key in value or key in hint.__required_keys__:
                assert_fits(value[key], each)
    else:
        msgspec.convert(value, hint)


@pytest.mark.parametrize("sample", ["llama", "synthetic"])
def test_answers_have_the_types_that_are_declared(sample, request):
    """mypy cannot see into a frame."""
    session = nl.explore(request.getfixturevalue(sample))._source
    whole = session.data.groupings.first_requests(of_flame=False)[0]
    for name, arguments in [
        *session.recorded(),
        ("matches", {"offset": 0}),
        ("histogram", whole | {"code": 0}),
        ("hit", {"query": {"kind": "text", "text": "mul"}, "position": 0, "from_ns": 0}),
        ("extent", {"slices": [0, 1]}),
        ("metrics", {}),
    ]:
        answer = PROFILE_QUESTIONS.by_name[name].answer
        hint = get_type_hints(answer, include_extras=True)["return"]
        assert_fits(answer(session, **arguments), hint)


class Path(TypedDict):
    step_ns: int | None
    segments: Annotated[pl.DataFrame, Columns(id=pl.Int32, dur_ns=pl.Int64, cause=pl.String)]


def test_types_follow_the_wire():
    def path(source, of_step: int, side: Literal["host", "device"] = "host") -> list[Path]: ...

    types = FeatureTypes("path")
    types.add("path", Question(path, recorded=False, computed_in_page=True))
    for line in [
        "  stepNs: number | null;",
        '  segments: { id: Int32Array; durNs: Float64Array; cause: import("../core/wire").TextColumn };',  # noqa: E501
        '    path: [{ ofStep: number; side?: "host" | "device" }, Array<Path>];',
        "    path: true;",
    ]:
        assert line in types.text().splitlines()


def test_an_answer_of_no_stated_shape_is_refused():
    with pytest.raises(TypeError, match="no TypeScript type"):
        FeatureTypes("path").type_of(dict[str, object])


def test_a_name_is_declared_once():
    questions = Questions()
    questions.declare(name="path")(len)
    with pytest.raises(ValueError, match="Two questions"):
        questions.declare(name="path")(abs)
