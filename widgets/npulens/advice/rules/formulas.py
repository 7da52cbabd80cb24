"""Formulas such as `x * sigmoid(x)`: one normal form, and whether an expression has it.

The form ignores the order of terms and factors, and how a power is spelt. It keeps no number but
exponents, since profilers record none that stands in place of a tensor.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from npulens.advice.rules.patterns import PatternError

PARTS = frozenset({"first", "second", "even", "odd"})
_MOST_CHARACTERS = 300
_MOST_TERMS = 6


class Term(NamedTuple):
    """`head` is `*`, `+`, `^`, a function's name, or `tensor` or `name` with a `label`."""

    head: str
    parts: tuple["Term", ...] = ()
    # A tensor's number, a variable's name or an exponent.
    label: int | str | float | None = None

    @property
    def is_input(self) -> bool:
        return self.head == "tensor" or (self.head in PARTS and self.parts[0].is_input)


NUMBER, _MINUS = Term("number"), Term("-")
_Bindings = dict[int | str | float | None, Term]


def _product(*terms: Term) -> Term:
    exponents: dict[Term, float] = {}
    for factor in (each for term in terms for each in (term.parts if term.head == "*" else [term])):
        base, exponent = (factor.parts[0], factor.label) if factor.head == "^" else (factor, 1)
        exponents[base] = exponents.get(base, 0) + float(exponent or 0)
    factors = [_MINUS] if exponents.pop(_MINUS, 0) % 2 else []
    factors += [
        base if exponent == 1 or base == NUMBER else Term("^", (base,), exponent)
        for base, exponent in exponents.items()
    ]
    return factors[0] if len(factors) == 1 else Term("*", tuple(factors))


def power(term: Term, exponent: float) -> Term:
    if term.head == "*":
        return _product(*(power(factor, exponent) for factor in term.parts))
    if term.head == "^":
        return power(term.parts[0], exponent * float(term.label or 0))
    return _product(Term("^", (term,), exponent))


def _sum(*terms: Term) -> Term:
    parts = (each for term in terms for each in (term.parts if term.head == "+" else [term]))
    return Term("+", tuple(parts))


_UNARY: dict[str, Callable[[Term], Term]] = {
    "neg": lambda x: _product(_MINUS, x),
    "square": lambda x: power(x, 2),
    "sqrt": lambda x: power(x, 0.5),
    "rsqrt": lambda x: power(x, -0.5),
    "reciprocal": lambda x: power(x, -1),
    "silu": lambda x: _product(x, Term("sigmoid", (x,))),
}
_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "add": _sum,
    "sub": lambda x, y: _sum(x, _product(_MINUS, y)),
    "rsub": lambda x, y: _sum(y, _product(_MINUS, x)),
    "mul": _product,
    "div": lambda x, y: _product(x, power(y, -1)),
}
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def applied(function: str, terms: Sequence[Term]) -> Term:
    """An op, by its PyTorch name, on its tensors."""
    match terms:
        case [x] if function in _UNARY:
            return _UNARY[function](x)
        case [x] if function in _BINARY:
            return _BINARY[function](x, NUMBER)
        case [x, y] if function in _BINARY:
            return _BINARY[function](x, y)
        case [x, y, z] if function == "addcmul":
            return _sum(x, _product(y, z))
    return Term("cat" if function == "concat" else function, tuple(terms))


def parse_formula(text: str) -> Term:
    if len(text) > _MOST_CHARACTERS:
        raise PatternError(f"a formula is longer than {_MOST_CHARACTERS} characters")
    try:
        return _parsed(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, OverflowError):
        raise PatternError(
            f"{text!r} is not a formula. Write names, numbers, + - * / ** and calls such as "
            f"sigmoid(x), with at most {_MOST_TERMS} terms in a sum or product"
        ) from None


def _parsed(node: ast.expr) -> Term:
    match node:
        case ast.Constant(int() | float()) | ast.Name("number"):
            return NUMBER
        case ast.Name(name):
            return Term("name", label=name)
        case ast.UnaryOp(ast.USub(), operand):
            return applied("neg", [_parsed(operand)])
        case ast.BinOp(base, ast.Pow(), exponent):
            return power(_parsed(base), float(ast.literal_eval(exponent)))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            term = applied(_OPERATORS[type(operator)], [_parsed(left), _parsed(right)])
            # Matching tries every order.
            if len(term.parts) <= _MOST_TERMS:
                return term
        case ast.Call(ast.Name(function), [_, *_] as arguments, []):
            return applied(function, list(map(_parsed, arguments)))
    raise ValueError(node)


def has_form(formula: Term, expression: Term) -> bool:
    """Each name in the formula stands for one input tensor, and no two for the same."""
    return next(_bindings(formula, expression, {}), None) is not None


def _bindings(formula: Term, term: Term, known: _Bindings) -> Iterator[_Bindings]:
    if formula.head == "name":
        if known.get(formula.label) == term:
            yield known
        elif formula.label not in known and term.is_input and term not in known.values():
            yield known | {formula.label: term}
    elif (formula.head, formula.label, len(formula.parts)) == (
        term.head,
        term.label,
        len(term.parts),
    ):
        for parts in permutations(term.parts) if term.head in ("*", "+") else [term.parts]:
            yield from _pairwise_bindings(formula.parts, parts, known)


def _pairwise_bindings(
    formulas: Sequence[Term], terms: Sequence[Term], known: _Bindings
) -> Iterator[_Bindings]:
    if not formulas:
        yield known
        return
    for more in _bindings(formulas[0], terms[0], known):
        yield from _pairwise_bindings(formulas[1:], terms[1:], more)
