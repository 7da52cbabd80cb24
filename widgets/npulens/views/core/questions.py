"""Declares what the browser may ask of Python.

A question is a function. Its first parameter is the source that answers, and the others are the
question's arguments. `tests/question_types.py` writes the TypeScript types from its annotations.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar

import polars as pl

Answers: TypeAlias = dict[str, Callable[..., object]]
Arguments: TypeAlias = dict[str, object]
# Each is the name of a question and its arguments.
Requests: TypeAlias = Iterable[tuple[str, Arguments]]
Recorded: TypeAlias = bool | Callable[[Any], Iterable[Arguments]]

_Function = TypeVar("_Function", bound=Callable[..., object])


class Columns:
    """Annotates a frame, as in `Annotated[pl.DataFrame, Columns(name=pl.String)]`."""

    def __init__(self, **dtypes: type[pl.DataType] | pl.DataType) -> None:
        self.dtypes = dtypes


@dataclass(frozen=True)
class TypeScript:
    """Annotates a value whose type the browser's code defines: a file under `js/`, and a name."""

    module: str
    name: str


@dataclass(frozen=True)
class Question:
    answer: Callable[..., object]
    recorded: Recorded
    computed_in_page: bool
    in_background: bool = False


class BackgroundAnswer(partial[object]):
    """Worked out on a thread of its own, so that the kernel answers other questions meanwhile."""


@dataclass
class Questions:
    """The questions that one kind of source answers."""

    by_name: dict[str, Question] = field(default_factory=dict)

    def declare(
        self,
        *,
        name: str | None = None,
        recorded: Recorded = False,
        computed_in_page: bool = False,
        in_background: bool = False,
    ) -> Callable[[_Function], _Function]:
        """Make a function a question, by default of its own name, and say how a page answers it.

        `recorded=True` saves the answer to no arguments. A function from the source to a list of
        arguments saves the answer to each. With `computed_in_page`, TypeScript answers whatever
        was not saved. With neither, a saved page says that the question needs the notebook.
        `in_background` is for a question that may take seconds. Those are answered one at a time.
        """

        def add(answer: _Function) -> _Function:
            question = name or answer.__name__
            if question in self.by_name:
                raise ValueError(f"Two questions are named {question!r}.")
            self.by_name[question] = Question(answer, recorded, computed_in_page, in_background)
            return answer

        return add

    def only(self, names: Collection[str]) -> "Questions":
        return Questions({name: self.by_name[name] for name in names})

    def answers(self, source: object) -> Answers:
        return {
            name: (BackgroundAnswer if each.in_background else partial)(each.answer, source)
            for name, each in self.by_name.items()
        }

    def recorded(self, source: object) -> Iterator[tuple[str, Arguments]]:
        """What a saved page holds the answers to."""
        for name, question in self.by_name.items():
            if callable(question.recorded):
                yield from ((name, arguments) for arguments in question.recorded(source))
            elif question.recorded:
                yield name, {}
