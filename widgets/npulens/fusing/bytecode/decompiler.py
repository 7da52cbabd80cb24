"""Turns Python 3.11's bytecode back into statements, noting which node each instruction runs.

It covers the plain Python that models are written in. It may guess, since the result is used only
if it compiles back to the same steps. Decompilers on PyPI give no such nodes, and no such check.
"""

import ast
import inspect
from types import CodeType
from typing import Any

from npulens.fusing.bytecode.steps import Step, landing, steps_of

Nodes = dict[tuple[int, int], ast.AST]
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "INVERT": ast.Invert, "NOT": ast.Not}
_DISPLAYS = {"BUILD_TUPLE": ast.Tuple, "BUILD_LIST": ast.List, "BUILD_SET": ast.Set}
_LEAVING = ["CALL", "POP_TOP", "JUMP"]
_COMPREHENSIONS = {"<listcomp>": ast.ListComp, "<genexpr>": ast.GeneratorExp}


class UnknownCodeError(Exception):
    """Bytecode that this does not read."""


def function_from(code: CodeType, nodes: Nodes) -> ast.FunctionDef:
    """`nodes` gains the node of each instruction, by the id of its code and its offset."""
    reader = _Reader(code, nodes)
    body = reader.block(int(code.co_name == "<genexpr>"), len(reader.steps), [])
    names = inspect.getargs(code)
    positional = names.args[: code.co_argcount]
    rest = [f"*{names.varargs or ''}"] * bool(names.varargs or code.co_kwonlyargcount)
    rest += names.args[code.co_argcount :] + [f"**{names.varkw}"] * bool(names.varkw)
    parameters = ", ".join([*positional, *rest]).replace(".0", "_")
    function: Any = ast.parse(f"def f({parameters}): pass").body[0]
    function.name, function.body = code.co_name, body
    return function  # type: ignore[no-any-return]


def _parsed(text: str) -> Any:
    return ast.parse(text, mode="eval").body


def _negated(test: Any) -> Any:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return inner
        case ast.Compare(left, [ast.Is() | ast.IsNot() as op], right):
            return ast.Compare(
                left, [ast.Is() if isinstance(op, ast.IsNot) else ast.IsNot()], right
            )
        case ast.BoolOp(op, values):
            other = ast.Or() if isinstance(op, ast.And) else ast.And()
            return ast.BoolOp(other, list(map(_negated, values)))
    return ast.UnaryOp(ast.Not(), test)


def _constant(value: Any) -> ast.expr:
    if isinstance(value, tuple | frozenset):
        parts = list(map(_constant, value))
        return ast.Tuple(parts) if isinstance(value, tuple) else ast.Set(parts)
    return ast.Constant(value)


def _elements(node: Any) -> list[Any]:
    return node.elts if isinstance(node, ast.Tuple) else [ast.Starred(node)]


def _take(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


class _Reader:
    def __init__(self, code: CodeType, nodes: Nodes) -> None:
        self.code, self.steps, self.nodes = code, steps_of(code), nodes
        self.keywords: tuple[str, ...] = ()

    def block(self, index: int, end: int, stack: list[Any]) -> list[Any]:
        """The statements of these steps. What they leave unfinished stays on the stack."""
        body: list[Any] = []
        while index < end:
            step = self.steps[index]
            if step.name.startswith("POP_JUMP"):
                index = self._branch(index, end, stack, body)
            elif step.name.endswith("_OR_POP"):
                self.block(index + 1, step.value, stack)
                op = ast.Or() if "TRUE" in step.name else ast.And()
                stack.append(ast.BoolOp(op, _take(stack, 2)))
                index = step.value
            elif step.name == "FOR_ITER":
                target, start = self._target(index + 1)
                inner = self.block(start, step.value, []) or [ast.Pass()]
                body.append(ast.For(target, stack.pop(), inner, []))
                index = step.value
            elif step.name == "BEFORE_WITH":
                index = self._with(index, stack, body)
            elif step.name.startswith(("STORE", "UNPACK", "SWAP")):
                index = self._assignment(index, stack, body)
            elif step.name == "JUMP":
                body += [ast.Continue()] * (
                    landing(self.steps, end) != step.value < index < end - 1
                )
                break
            elif step.name == "KW_NAMES":
                self.keywords, index = step.value, index + 1
            elif step.name == "GET_ITER":
                index += 1
            elif statement := self._statement(step, stack):
                body.append(statement)
                index = end if isinstance(statement, ast.Return | ast.Raise) else index + 1
            else:
                stack.append(self._note(step, self._expression(step, stack)))
                index += 1
        return body

    def _note(self, step: Step, node: Any) -> Any:
        self.nodes[id(self.code), step.offset] = node
        return node

    def _test(self, index: int, value: Any) -> tuple[Any, int, int]:
        """A condition, and where it leads when true and when false."""
        name = self.steps[index].name
        if "NONE" in name:
            value = ast.Compare(value, [ast.Is()], [ast.Constant(None)])
        test = value if name.endswith(("FALSE", "NOT_NONE")) else _negated(value)
        yes, no = index + 1, self.steps[index].value
        # Another test that follows at once and shares a destination is an `and` or an `or`.
        while (later := self._next_test(yes)) is not None:
            other, other_yes, other_no = self._test(*later)
            if landing(self.steps, other_no) == landing(self.steps, no):
                test, yes = ast.BoolOp(ast.And(), [test, other]), other_yes
            elif other_yes == no:
                test, yes, no = ast.BoolOp(ast.Or(), [_negated(test), other]), other_yes, other_no
            else:
                break
        return test, yes, no

    def _next_test(self, start: int) -> tuple[int, Any] | None:
        for index, step in enumerate(self.steps[start:], start):
            if step.name.startswith("POP_JUMP"):
                stack: list[Any] = []
                is_value = not self.block(start, index, stack) and len(stack) == 1
                return (index, stack[0]) if is_value else None
            if step.is_jump or step.name.startswith(("STORE", "POP_TOP", "RETURN", "RAISE")):
                break
        return None

    def _branch(self, index: int, end: int, stack: list[Any], body: list[Any]) -> int:
        test, yes, no = self._test(index, stack.pop())
        no = no if yes <= no <= end else end
        exits = (step.value for step in self.steps[yes:no] if step.is_jump)
        join = min(end, max([no, *exits]))
        stacks: list[list[Any]] = [[], []]
        then, otherwise = self.block(yes, no, stacks[0]), self.block(no, join, stacks[1])
        last = self.steps[no - 1]
        if stacks[0] and stacks[1]:
            stack.append(ast.IfExp(test, stacks[0][0], stacks[1][0]))
        elif last.name == "JUMP" and last.value < index and no < end:
            body.append(ast.If(test, [*then, ast.Continue()], otherwise))
        else:
            body.append(ast.If(test, then or [ast.Pass()], otherwise))
        match body[-1:]:
            case [ast.If(body=[ast.Raise(ast.Call(ast.Name("assert"), message))], orelse=[])]:
                body[-1] = ast.Assert(_negated(test), message[0])
            case [ast.If(body=[ast.Raise(ast.Name("assert"))], orelse=[])]:
                body[-1] = ast.Assert(_negated(test), None)
        return join

    def _with(self, index: int, stack: list[Any], body: list[Any]) -> int:
        """Its body ends in a call of `__exit__`, and a jump over the exception handler."""
        names = [step.name for step in self.steps]
        handler = names.index("PUSH_EXC_INFO", index)
        if names[index + 1] != "POP_TOP" or names[handler - 3 : handler] != _LEAVING:
            raise UnknownCodeError
        inner = self.block(index + 2, handler - 6, [])
        body.append(ast.With([ast.withitem(stack.pop())], inner))
        return int(self.steps[handler - 1].value)

    def _target(self, index: int) -> tuple[Any, int]:
        step = self.steps[index]
        if step.name.startswith("UNPACK"):
            before, after = step.value % 256, step.value // 256
            has_rest, parts, index = step.name == "UNPACK_EX", [], index + 1
            for position in range(before + has_rest + after):
                part, index = self._target(index)
                parts.append(ast.Starred(part) if has_rest and position == before else part)
            return ast.Tuple(parts), index
        end = [step.name[:5] for step in self.steps].index("STORE", index)
        stack: list[Any] = []
        self.block(index, end, stack)
        return self._stored(self.steps[end], stack), end + 1

    def _stored(self, step: Step, stack: list[Any]) -> Any:
        if step.name == "STORE_SUBSCR":
            return self._note(step, ast.Subscript(*_take(stack, 2)))
        is_name = step.name != "STORE_ATTR"
        return ast.Name(step.value) if is_name else ast.Attribute(stack.pop(), step.value)

    def _assignment(self, index: int, stack: list[Any], body: list[Any]) -> int:
        step = self.steps[index]
        is_swapped = step.name == "SWAP"
        if step.name in ("STORE_ATTR", "STORE_SUBSCR"):
            targets, index = [self._stored(step, stack)], index + 1
        else:  # `a, b = x, y` leaves both values, and stores the last first unless it swaps them.
            targets, index = [], index + is_swapped
            for _ in stack:
                target, index = self._target(index)
                targets.insert(len(targets) if is_swapped else 0, target)
        values = _take(stack, len(targets))
        if len(values) > 1:
            body.append(ast.Assign([ast.Tuple(targets)], ast.Tuple(values)))
        elif isinstance(values[0], ast.AugAssign | ast.FunctionDef):
            body += values
        else:
            body.append(ast.Assign(targets, values[0]))
        return index

    def _statement(self, step: Step, stack: list[Any]) -> Any:
        match step.name:
            case "POP_TOP":
                return ast.Expr(stack.pop())
            case "RETURN_VALUE":
                return ast.Return(stack.pop())
            case "RAISE_VARARGS":
                return ast.Raise(*_take(stack, step.value))
            case "DELETE_FAST":
                return ast.Delete([ast.Name(step.value)])
            case "LIST_APPEND" if self.code.co_name == "<listcomp>" and step.value > 1:
                return ast.Expr(ast.Yield(stack.pop()))
        return None

    def _expression(self, step: Step, stack: list[Any]) -> Any:
        kind, _, detail = step.name.partition("_")
        match step.name:
            case "LOAD_CONST":
                return _constant(step.value)
            case "LOAD_ASSERTION_ERROR":
                return ast.Name("assert")
            case "LOAD_ATTR":
                return ast.Attribute(stack.pop(), step.value)
            case "LOAD_FAST" | "LOAD_GLOBAL" | "LOAD_DEREF" | "LOAD_CLOSURE":
                return ast.Name(step.value)
            case "BINARY_OP":
                left, right = _take(stack, 2)
                op = _parsed(f"a {step.text.removesuffix('=')} b").op
                return (ast.AugAssign if step.text.endswith("=") else ast.BinOp)(left, op, right)
            case "COMPARE_OP" | "IS_OP" | "CONTAINS_OP":
                words = {"IS": ("is", "is not"), "CONTAINS": ("in", "not in")}
                word = words[kind][step.value] if kind in words else step.value
                left, right = _take(stack, 2)
                return ast.Compare(left, _parsed(f"a {word} b").ops, [right])
            case "BINARY_SUBSCR":
                return ast.Subscript(*_take(stack, 2))
            case "BUILD_SLICE":
                parts = _take(stack, step.value)
                is_open = [isinstance(p, ast.Constant) and p.value is None for p in parts]
                return ast.Slice(*(None if o else p for p, o in zip(parts, is_open, strict=True)))
            case "BUILD_TUPLE" | "BUILD_LIST" | "BUILD_SET":
                return _DISPLAYS[step.name](_take(stack, step.value))
            case "LIST_APPEND" | "LIST_EXTEND":
                more = stack.pop()
                return ast.List(stack.pop().elts + (_elements(more) if "EXT" in detail else [more]))
            case "LIST_TO_TUPLE":
                return ast.Tuple(stack.pop().elts)
            case "BUILD_MAP":
                items = _take(stack, 2 * step.value)
                return ast.Dict(items[::2], items[1::2])
            case "BUILD_CONST_KEY_MAP":
                return ast.Dict(_elements(stack.pop()), _take(stack, step.value))
            case "DICT_MERGE" | "DICT_UPDATE":
                first, more = _take(stack, 2)
                return ast.Dict([*first.keys, None], [*first.values, more])
            case "FORMAT_VALUE":
                spec = ast.JoinedStr([stack.pop()]) if step.value[1] else None
                conversion = ord(step.value[0].__name__[0]) if step.value[0] else -1
                return ast.JoinedStr([ast.FormattedValue(stack.pop(), conversion, spec)])
            case "BUILD_STRING":
                parts = _take(stack, step.value)
                return ast.JoinedStr([v for part in parts for v in getattr(part, "values", [part])])
            case "YIELD_VALUE":
                return ast.Yield(stack.pop())
            case "CALL" | "CALL_FUNCTION_EX":
                return self._call(step, stack)
            case "MAKE_FUNCTION":
                return self._function(step, stack)
            case _ if kind == "UNARY":
                return ast.UnaryOp(_UNARY[detail](), stack.pop())
        raise UnknownCodeError(step.name)

    def _call(self, step: Step, stack: list[Any]) -> Any:
        if step.name == "CALL_FUNCTION_EX":
            named = stack.pop() if step.value else ast.Dict([], [])
            keywords = [
                ast.keyword(getattr(key, "value", None), value)
                for key, value in zip(named.keys, named.values, strict=True)
            ]
            function, given = _take(stack, 2)
            return ast.Call(function, _elements(given), keywords)
        names, self.keywords = self.keywords, ()
        keywords = list(map(ast.keyword, names, _take(stack, len(names))))
        given = _take(stack, step.value - len(names))
        # A comprehension and a failed assertion are calls whose one argument is not counted.
        match stack[-2:] if not step.value else ():
            case [ast.ListComp() | ast.GeneratorExp() as loop, source] if self._iterates(step):
                loop.generators[0].iter = source
                return _take(stack, 2)[0]
            case [ast.Name("assert"), _]:
                given = [stack.pop()]
        return ast.Call(stack.pop(), given, keywords)

    def _iterates(self, call: Step) -> bool:
        return self.steps[self.steps.index(call) - 1].name == "GET_ITER"

    def _function(self, step: Step, stack: list[Any]) -> Any:
        *extras, code = _take(stack, step.value.bit_count() + 1)
        function: Any = function_from(code.value, self.nodes)
        if step.value & 1:
            function.args.defaults = _elements(extras[0])
        if step.value & 4:
            notes = extras[(step.value & 3).bit_count()].elts
            by_name = {k.value: note for k, note in zip(notes[::2], notes[1::2], strict=True)}
            function.returns = by_name.get("return")
            for parameter in function.args.args:
                parameter.annotation = by_name.get(parameter.arg)
        if function.name == "<lambda>":
            return ast.Lambda(function.args, function.body[0].value)
        if function.name not in _COMPREHENSIONS:
            return function
        loops, inner = [], function.body[0]
        while isinstance(inner, ast.For | ast.If):
            if isinstance(inner, ast.For):
                loops.append(ast.comprehension(inner.target, inner.iter, [], 0))
            else:
                loops[-1].ifs.append(inner.test)
            inner = inner.body[0]
        return _COMPREHENSIONS[function.name](inner.value.value, loops)
