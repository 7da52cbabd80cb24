"""Chooses the edit for a block, and checks that it removes nothing else."""

import ast
from collections import defaultdict
from collections.abc import Iterable

from npulens.fusing.assumptions import Assumptions
from npulens.fusing.attention_call import AttentionCall
from npulens.fusing.blocks import Block, RefusedError
from npulens.fusing.constants import check_constants
from npulens.fusing.edits import Edit
from npulens.fusing.guards import check_dropped_weights, with_shape_check
from npulens.fusing.routes import route_to
from npulens.fusing.source import line_at, load, node_at, operands, parents
from npulens.fusing.statements import Statements
from npulens.fusing.trace import Call, Op, Place


class Editor:
    def __init__(self, ops: Iterable[Op]) -> None:
        self._ops_by_code: dict[int, list[tuple[Op, Call, Place]]] = defaultdict(list)
        self._ops_by_call: dict[Call, list[tuple[Op, Call, Place]]] = defaultdict(list)
        for op in ops:
            for call, place in op.places():
                self._ops_by_code[id(call.code)].append((op, call, place))
                self._ops_by_call[call].append((op, call, place))
        # For each function, the new variable that holds each input of each of its blocks.
        self._variables: dict[ast.AST, dict[tuple[ast.AST, str], str]] = defaultdict(dict)

    def edit(self, block: Block) -> Edit:
        last = block.first_op if block.edit == "operand" else block.ops[-1]
        node = node_at(block.host, last.place_in(block.host))
        route = route_to(block.host, node)
        edit = Edit(block, node, route, Assumptions(route.root))
        for function, call in route.functions:
            if call.module is None:
                edit.assumptions.add_source(call, function)
        if block.edit in ("operand", "attention"):
            check_dropped_weights(block)
        if block.edit == "callee":
            _replace_callee(edit, last)
        elif block.edit == "operand":
            marked = next(value for value, name in block.inputs.items() if name == "operand")
            expression = next(operands(last, marked), None)
            if not hasattr(expression, "parent") or expression is None:
                raise RefusedError("The query cannot be named in the function that holds it.")
            edit.wrapped[expression] = block.code
        else:
            function = route.functions[0][0]
            if block.edit == "attention":
                AttentionCall(edit, function).rewrite()
            else:
                block.code = with_shape_check(block)
                Statements(edit, function, self._variables[function]).rewrite()
            check_constants(block, edit.assumptions)
            loops = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
            if not any(isinstance(outer, loops) for outer in parents(node)):
                _check_covered([edit], self._ops_by_call[block.host])
        return edit

    def check_every_run(self, edits: list[Edit]) -> None:
        """One module's equal edits must account for each time that it ran the edited code."""
        module = edits[0].route.root.module
        ops = self._ops_by_code[id(edits[0].block.host.code)]
        _check_covered(edits, [entry for entry in ops if _module_of(entry[1]) is module])


def _module_of(call: Call) -> object:
    return next((each.module for each in call.lineage() if each.module is not None), None)


def _check_covered(edits: list[Edit], ops: list[tuple[Op, Call, Place]]) -> None:
    needless = {op for edit in edits for op in edit.block.ops}
    gone = (edits[0].node, *edits[0].removed)
    lines = {getattr(node, "lineno", 0) for each in gone for node in ast.walk(each)}
    for op, call, place in reversed(ops):
        is_near = line_at(call, place) in lines
        if op in needless or not is_near or not edits[0].covers(node_at(call, place)):
            continue
        is_used = any(v.is_kept or not needless.issuperset(v.users) for v in op.outputs)
        if is_used or not op.outputs:
            raise RefusedError("The same lines also run where they cannot be replaced.")
        needless.add(op)


def _replace_callee(edit: Edit, op: Op) -> None:
    if not isinstance(edit.node, ast.Call):
        raise RefusedError("It is not called by name.")
    callee = edit.node.func
    first, *rest = ast.unparse(callee).split(".")
    found = None if first in op.call.code.co_varnames else op.call.scope.get(first)
    for name in rest:
        found = getattr(found, name, None)
    if getattr(found, "__name__", None) == op.name:
        edit.replaced[callee] = load(edit.block.code)
    else:
        edit.wrapped[callee] = "npu_version"
