"""The declared questions, and the TypeScript that is written from them."""

from typing import Annotated, Literal, TypedDict

import polars as pl
import pytest

from npulens.views.core.questions import Columns, Question, Questions
from tests.question_types import FILE_NAME, JS, FeatureTypes, files


def test_the_typescript_is_up_to_date():
    written = {path: path.read_text(encoding="utf-8") for path in JS.glob(f"*/{FILE_NAME}")}
    assert written == files(), "Run `make questions`."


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
