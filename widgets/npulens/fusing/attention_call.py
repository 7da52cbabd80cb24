"""Rewrites attention in its usual form as one call of `npu_attention`.

A mask under an `if` is read from the source, so the call holds whether or not the trace had one.
"""

import ast
import re

import torch

from npulens.fusing.blocks import CASTS, RefusedError
from npulens.fusing.edits import Edit
from npulens.fusing.liveness import body_of, is_read_after, reads
from npulens.fusing.source import (
    assign,
    assignments,
    changed_name,
    is_pure,
    is_within,
    load,
    names,
    node_at,
    operand,
    parent_of,
    statement_of,
    substituted,
)
from npulens.fusing.trace import Op, Value

# The order in which `npu_attention` works.
_ORDER = re.compile(r"(scale )*(mask )?(cast )*(fill )?(cast )*softmax (cast )*(dropout )?(cast )*")
_UNUSUAL = "Its statements are not in the usual form."


def _require(holds: object) -> None:
    if not holds:
        raise RefusedError(_UNUSUAL)


class AttentionCall:
    """Follows the scores through the source, from the first product to the second."""

    def __init__(self, edit: Edit, function: ast.FunctionDef) -> None:
        self.edit, self.function, self.host = edit, function, edit.block.host
        self.last = statement_of(edit.node)
        self.unseen = {node_at(self.host, op.place_in(self.host)): op for op in edit.block.ops}
        self.steps: list[str] = []
        self.arguments: dict[str, ast.expr] = {}
        # The variables that held the scores or the weights.
        self.lost: set[str] = set()

    def rewrite(self) -> None:
        first, last = self.edit.block.ops[0], self.edit.block.ops[-1]
        _require(first.call is last.call is self.host and len(self.unseen) > 2)
        node = node_at(self.host, first.place)
        _require(body_of(statement_of(node)) is body_of(self.last))
        del self.unseen[node]
        self._pass("q", operand(first, 0))
        self._pass("k", operand(first, 1))
        while node is not self.edit.node:
            node = self._next(node)
        _require(not self.unseen and _ORDER.fullmatch("".join(f"{s} " for s in self.steps)))
        self._pass("v", operand(last, 1))
        q, k, v = (self.arguments.pop(name) for name in "qkv")
        # The values are now evaluated before the options.
        _require(is_pure(v) or all(map(is_pure, self.arguments.values())))
        options = [ast.keyword(name, value) for name, value in self.arguments.items()]
        function = load(self.edit.block.code.partition("(")[0])
        self._replace(ast.Call(function, [q, k, v], options), operand(last, 0))
        for gone in (self.edit.node, *self.edit.removed):
            if not isinstance(gone, ast.If):
                self.edit.assumptions.add_removed(gone, self.host)

    def _pass(self, name: str, value: ast.expr) -> None:
        _require(self.lost.isdisjoint(reads(value)))
        self.arguments[name] = value
        self.edit.assumptions.spared |= set(ast.walk(value))

    def _next(self, node: ast.AST) -> ast.AST:
        """The node that takes this one's value."""
        outer = node if isinstance(node, ast.stmt) else parent_of(node)
        if isinstance(outer, ast.Attribute | ast.keyword):
            outer = parent_of(outer)
        if outer in self.unseen:
            self._step(self.unseen.pop(outer), outer)
            return outer
        assert isinstance(outer, ast.AST)
        _require(isinstance(outer, ast.stmt) and outer is not self.last)
        return self._next_reader(statement_of(outer))

    def _next_reader(self, statement: ast.stmt) -> ast.AST:
        name = _assigned(statement)
        self.lost.add(name)
        self.edit.removed.append(statement)
        body = body_of(statement)
        for later in body[body.index(statement) + 1 : body.index(self.last) + 1]:
            if later is self.last or (name in reads(later) and not isinstance(later, ast.If)):
                found = [
                    n
                    for n in ast.walk(self.edit.node if later is self.last else later)
                    if isinstance(n, ast.Name) and n.id == name
                    if isinstance(n.ctx, ast.Load) or isinstance(later, ast.AugAssign)
                ]
                _require(len(found) == 1)
                return found[0]
            if isinstance(later, ast.If) and name in reads(later):
                self._optional_mask(later, name)
            else:
                self._check_unrelated(later)
        raise RefusedError(_UNUSUAL)

    def _check_unrelated(self, statement: ast.stmt) -> None:
        """It now runs before the arguments so far are evaluated, and must not change them."""
        earlier = self.arguments.values()
        stored = names(statement, ast.Store)
        _require(self.lost.isdisjoint(reads(statement) | stored))
        _require(all(stored.isdisjoint(reads(argument)) for argument in earlier))
        _require(is_pure(statement) or all(map(is_pure, earlier)))
        for node in ast.walk(statement):
            is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
            _require(not is_stored or isinstance(node, ast.Name | ast.Tuple))
            _require(not isinstance(node, ast.Expr | ast.AugAssign))

    def _step(self, op: Op, node: ast.AST) -> None:
        if op.call is not self.host:
            _require(type(op.call.receiver) in (torch.nn.Dropout, torch.nn.Softmax))
            _require(op.call.parent is self.host)
            self.edit.assumptions.add_skipped(op.call, [])
        if node is self.edit.node:
            return
        step = {"mul": "scale", "div": "scale", "add": "mask", "masked_fill": "fill"}.get(op.name)
        self.steps.append(step or ("cast" if op.name in CASTS else op.name))
        if step == "scale":
            is_first = not isinstance(op.args[0], Value)
            scale = self.arguments.get("scale")
            self._pass("scale", _scaled(scale, op.name, operand(op, 0 if is_first else 1)))
        elif step == "mask":
            is_first = op.args[0].producer not in self.edit.block.ops
            self._pass("mask", operand(op, 0 if is_first else 1))
        elif step == "fill":
            self._pass("fill", ast.Tuple([operand(op, 1), operand(op, 2)], ast.Load()))
        elif op.name == "dropout":
            self._pass("dropout", _rate(op, node, op.call is self.host))

    def _optional_mask(self, branch: ast.If, name: str) -> None:
        *before, statement = branch.body
        _require(not branch.orelse and _assigned(statement) == name)
        match statement:
            case (
                ast.AugAssign(op=ast.Add(), target=scores, value=mask)
                | ast.Assign(value=ast.BinOp(scores, ast.Add(), mask))
            ):
                step, value = "mask", mask
            case ast.Assign(value=ast.Call() as call) | ast.Expr(ast.Call() as call):
                _require(getattr(call.func, "attr", "").rstrip("_") == "masked_fill")
                _require(len(call.args) == 2 and isinstance(call.func, ast.Attribute))
                step, value = "fill", ast.Tuple(call.args, ast.Load())
                scores = call.func.value  # type: ignore[attr-defined]
            case _:
                raise RefusedError(_UNUSUAL)
        _require(ast.unparse(scores) == name)
        for earlier in reversed(before):
            variable = _assigned(earlier)
            _require(isinstance(earlier, ast.Assign) and not is_read_after(branch, variable))
            ((_, assigned),) = assignments(earlier)
            _require(is_pure(assigned))
            value = substituted(value, {variable: assigned})
        if ast.unparse(branch.test) != f"{ast.unparse(value)} is not None":
            value = ast.IfExp(branch.test, value, ast.Constant(None))
        self._pass(step, value)
        self.steps.append(step)
        self.edit.removed.append(branch)
        self.unseen = {n: op for n, op in self.unseen.items() if not is_within(n, statement)}

    def _replace(self, call: ast.Call, weights: ast.expr) -> None:
        node = self.edit.node
        rest = [n for n in ast.walk(self.last) if not is_within(n, node)]
        read = {n.id for n in rest if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        read |= set(self.host.code.co_cellvars) | names(self.last, ast.Load) - reads(node)
        read = {name for name in self.lost if name in read or is_read_after(self.last, name)}
        if not read:
            self.edit.replaced[node] = call
            return
        _require(read == {ast.unparse(weights)})
        call.keywords.append(ast.keyword("with_weights", ast.Constant(True)))
        match assignments(self.last):
            case [(ast.Name(output), value)] if value is node and output not in read:
                self.edit.replaced[self.last] = assign([output, *read], call)
            case _:
                _require("attended" not in names(self.function, ast.expr_context))
                _require(isinstance(self.last, ast.Assign | ast.Return) and is_pure(call.args[2]))
                self.edit.inserted.append((self.last, assign(["attended", *read], call)))
                self.edit.replaced[node] = load("attended")


def _assigned(statement: ast.stmt) -> str:
    match assignments(statement):
        case [(ast.Name(name), _)]:
            return name
        case _:
            return changed_name(statement)


def _scaled(scale: ast.expr | None, how: str, factor: ast.expr) -> ast.expr:
    if how == "div":
        return ast.BinOp(scale or ast.Constant(1), ast.Div(), factor)
    return ast.BinOp(scale, ast.Mult(), factor) if scale else factor


def _rate(op: Op, node: ast.AST, is_function: bool) -> ast.expr:
    if is_function:
        rate, is_on = operand(op, "p"), operand(op, "training")
    else:
        assert isinstance(node, ast.Call)
        rate, is_on = (ast.Attribute(node.func, name, ast.Load()) for name in ("p", "training"))
    return ast.IfExp(is_on, rate, ast.Constant(0.0))
