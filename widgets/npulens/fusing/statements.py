"""Turns a block into changes to its statements, or refuses where they could be wrong."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count

from npulens.fusing.blocks import Argument, CastTarget, RefusedError
from npulens.fusing.edits import Edit
from npulens.fusing.guards import aliases, check_overwritten
from npulens.fusing.liveness import body_of, is_read_after, reads
from npulens.fusing.source import (
    SPREAD,
    assign,
    assignments,
    changed_name,
    is_pure,
    is_within,
    lifted,
    load,
    names,
    node_at,
    operand,
    operands,
    statement_of,
    substituted,
)
from npulens.fusing.trace import Call, Op, Value

_CAST_TO = {"float": "float32", "half": "float16", "bfloat16": "bfloat16", "double": "float64"}


class Statements:
    """Replaces the expression that gives a block's output, and removes those that led to it."""

    def __init__(
        self, edit: Edit, function: ast.FunctionDef, variables: dict[tuple[ast.AST, str], str]
    ) -> None:
        self.edit, self.block, self.host = edit, edit.block, edit.block.host
        self.function, self.variables = function, variables
        self.last = statement_of(edit.node)
        # For each removed statement, the variables that it no longer assigns.
        self.lost: dict[ast.stmt, set[str]] = defaultdict(set)
        self.settled: list[ast.If] = []

    def rewrite(self) -> None:
        edit, side = self.edit, self.block.side_output
        sites = {op: node_at(self.host, op.place_in(self.host)) for op in self.block.ops}
        sum_site = sites.pop(side.producer) if side and side.producer else None
        if isinstance(edit.node, ast.Subscript) and isinstance(edit.node.ctx, ast.Store):
            edit.node = self.last
        for site in sites.values():
            if not is_within(site, edit.node):
                self._remove(site)
        self._check_readers()
        found = {name: self._input(name) for name in dict.fromkeys(self.block.inputs.values())}
        found |= {name: self._setting(each) for name, each in self.block.settings.items()}
        template = ast.parse(self.block.code, mode="eval").body
        if sum_site:
            call: ast.expr = self._at_sum(sum_site, template, found)
        else:
            call = substituted(
                template, {n: self._placed(n, *f, template) for n, f in found.items()}
            )
        self._replace_output(call)
        check_overwritten(edit, {name: expression for name, (expression, _) in found.items()})
        for gone in (edit.node, *edit.removed):
            edit.assumptions.add_removed(gone, self.host)
        for skipped, nodes in _skipped_calls(self.block.ops, self.host).items():
            edit.assumptions.add_skipped(skipped, nodes)

    def _remove(self, site: ast.AST) -> None:
        statement = statement_of(site)
        if statement.lineno > self.last.lineno or statement is self.last:
            raise RefusedError(SPREAD)
        self._settle(statement)
        pairs = assignments(statement)
        target, gone = next(((t, v) for t, v in pairs if is_within(site, v)), (None, statement))
        if target is None or isinstance(target, ast.Subscript):
            stored, gone = {changed_name(statement)}, statement
        else:
            parts = [n for n in ast.walk(target) if isinstance(n, ast.expr)]
            if not all(isinstance(n, ast.Name | ast.Tuple) for n in parts):
                raise RefusedError("The model stores a value from inside the block.")
            stored = names(target, ast.Store)
        self.lost[statement] |= stored
        if gone not in self.edit.removed:
            self.edit.removed.append(gone)

    def _settle(self, statement: ast.stmt) -> None:
        """Branches that part it from the last statement must always go the same way."""
        for inner, other in ((statement, self.last), (self.last, statement)):
            node: ast.AST = inner
            while not any(is_within(other, each) for each in body_of(node)):
                node = node.parent  # type: ignore[attr-defined]
                if not isinstance(node, ast.If) or is_within(other, node):
                    raise RefusedError(SPREAD)
                self.edit.assumptions.add_branch(node.test, self.host)
                self.settled += [node] * (inner is statement)

    def _between(self, start: ast.stmt, end: ast.stmt) -> Iterator[ast.AST]:
        """What still runs from `start` up to `end`: statements, or parts of them."""
        for node in ast.walk(self.function):
            if isinstance(node, ast.stmt) and _order(start) <= _order(node) < _order(end):
                if node in self.edit.removed or any(is_within(node, s) for s in self.settled):
                    continue
                if pairs := assignments(node):
                    yield from (n for p in pairs if p[1] not in self.edit.removed for n in p)
                elif not is_within(end, node):
                    yield node

    def _lost_before(self, statement: ast.stmt) -> set[str]:
        return {n for s, lost in self.lost.items() if _order(s) < _order(statement) for n in lost}

    def _check_readers(self) -> None:
        """No path may read a variable that a removed statement assigned."""
        if not self.lost:
            return
        lost = self._lost_before(self.last)
        read = {name for name in lost if is_read_after(self.last, name)}
        read |= lost & set(self.host.code.co_cellvars)
        rest = [n for n in ast.walk(self.last) if isinstance(n, ast.Name)]
        rest = [n for n in rest if not is_within(n, self.edit.node)]
        read |= lost & {n.id for n in rest if not isinstance(n.ctx, ast.Store)}
        if isinstance(self.last, ast.AugAssign) and self.last is not self.edit.node:
            read |= lost & names(self.last.target, ast.Store)
        elif self.last is self.edit.node or self._is_in_place_call():
            read -= {changed_name(self.last)}
        for node in self._between(min(self.lost, key=_order), self.last):
            read |= self._lost_before(statement_of(node)) & (reads(node) | names(node, ast.Store))
        if read:
            raise RefusedError(f"Other code can read `{min(read)}`, a value from inside the block.")

    def _is_in_place_call(self) -> bool:
        return isinstance(self.last, ast.Expr) and self.last.value is self.edit.node

    def _lift(self, expression: ast.expr, op: Op) -> tuple[ast.expr, ast.stmt]:
        new, at = lifted(expression, node_at(op.call, op.place), op.call, self.host)
        if names(new, ast.Load) & self._lost_before(statement_of(at)):
            raise RefusedError("One of its arguments is read from a value inside the block.")
        self.edit.assumptions.spared |= {new, expression}
        return new, statement_of(at)

    def _input(self, name: str) -> tuple[ast.expr, ast.stmt]:
        found = []
        for op in self.block.ops:
            for value in (v for v in op.inputs if self.block.inputs.get(v) == name):
                with suppress(RefusedError):
                    found += [self._lift(each, op) for each in operands(op, value)]
        if not found:
            raise RefusedError("One of its inputs cannot be named in the function that holds it.")
        if len({ast.unparse(expression) for expression, _ in found}) > 1:
            raise RefusedError("It reads one tensor under two names, which could differ.")
        return found[0]

    def _setting(self, setting: Argument | CastTarget) -> tuple[ast.expr, ast.stmt]:
        op = setting.op
        if isinstance(setting, Argument):
            return self._lift(operand(op, setting.key), op)
        if op.name in _CAST_TO:
            return ast.Attribute(load("torch"), _CAST_TO[op.name], ast.Load()), self.last
        for key, argument in op.arguments()[1:]:
            if isinstance(argument, Value | type(op.outputs[0].dtype)):
                expression, at = self._lift(operand(op, key), op)
                is_tensor = isinstance(argument, Value)
                return ast.Attribute(
                    expression, "dtype", ast.Load()
                ) if is_tensor else expression, at
        raise RefusedError("It moves a tensor to another device.")

    def _is_steady(self, expression: ast.expr, start: ast.stmt, end: ast.stmt) -> bool:
        """Whether it gives the same value at both statements."""
        dotted = {
            ast.unparse(n) for n in ast.walk(expression) if isinstance(n, ast.Name | ast.Attribute)
        }
        stores = (
            ast.unparse(n.value if isinstance(n, ast.Subscript) else n)
            for node in self._between(start, end)
            for n in ast.walk(node)
            if isinstance(getattr(n, "ctx", None), ast.Store)
        )
        return is_pure(expression) and dotted.isdisjoint(stores)

    def _placed(
        self, name: str, expression: ast.expr, at: ast.stmt, template: ast.expr
    ) -> ast.expr:
        uses = sum(isinstance(n, ast.Name) and n.id == name for n in ast.walk(template))
        if at is self.last:
            if uses > 1 and not is_pure(expression):
                raise RefusedError(SPREAD)
            return expression
        between = (n for node in self._between(at, self.last) for n in ast.walk(node))
        shared = aliases(self.function, reads(expression))
        if changed := shared & {name for n in between for name in _written_into(n)}:
            raise RefusedError(f"`{min(changed)}` can be changed in place while the block runs.")
        if self._is_steady(expression, at, self.last):
            return expression
        variable = self._variable(name)
        self.edit.inserted.append((at, assign([variable], expression)))
        return load(variable)

    def _variable(self, name: str) -> str:
        if (self.edit.node, name) not in self.variables:
            taken = {n.id for n in ast.walk(self.function) if isinstance(n, ast.Name)}
            taken |= {n.arg for n in ast.walk(self.function) if isinstance(n, ast.arg)}
            taken |= set(self.variables.values())
            options = (f"{name}_{number}" if number else name for number in count())
            self.variables[self.edit.node, name] = next(o for o in options if o not in taken)
        return self.variables[self.edit.node, name]

    def _at_sum(
        self, site: ast.AST, template: ast.expr, found: dict[str, tuple[ast.expr, ast.stmt]]
    ) -> ast.expr:
        """Makes the call where the residual is added, and gives the variable with the norm."""
        statement = statement_of(site)
        pairs = assignments(statement)
        is_plain = len(pairs) == 1 and pairs[0][1] is site and isinstance(site, ast.BinOp)
        is_plain = is_plain and isinstance(pairs[0][0], ast.Name)
        if (
            not is_plain
            or body_of(statement) is not body_of(self.last)
            or _order(statement) >= _order(self.last)
        ):
            raise RefusedError(SPREAD)
        if not all(
            at is statement or self._is_steady(e, statement, at) for e, at in found.values()
        ):
            raise RefusedError(SPREAD)
        variable = self._variable("normed")
        call = substituted(template, {name: expression for name, (expression, _) in found.items()})
        self.edit.replaced[statement] = assign([variable, ast.unparse(pairs[0][0])], call)
        return load(variable)

    def _replace_output(self, call: ast.expr) -> None:
        if self.edit.node is self.last or self._is_in_place_call():
            self.edit.replaced[self.last] = assign([changed_name(self.last)], call)
        else:
            self.edit.replaced[self.edit.node] = call


def _order(statement: ast.stmt) -> tuple[int, int]:
    return statement.lineno, statement.col_offset


def _written_into(node: ast.AST) -> set[str]:
    """The variables whose tensors this node may change in place."""
    match node:
        case ast.AugAssign(target) | ast.Subscript(target, ctx=ast.Store()):
            return names(target, ast.expr_context)
        case ast.Call(ast.Attribute(target, method)) if method.endswith("_"):
            return names(target, ast.Load)
    return set()


def _skipped_calls(ops: Iterable[Op], host: Call) -> dict[Call, list[ast.AST]]:
    nodes: defaultdict[Call, list[ast.AST]] = defaultdict(list)
    for op in ops:
        for call, place in op.places():
            if call is host:
                break
            nodes[call].append(node_at(call, place))
    return nodes
