"""How a patch reaches the function that holds a block, without changing it for other models.

A method of a module is replaced on that module. Any other function is replaced where it is called.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from npulens.fusing.blocks import RefusedError
from npulens.fusing.bundling import entry_points
from npulens.fusing.source import assignments, defining_call, names, node_at, parents
from npulens.fusing.trace import Call, runs

_UNREACHED = "It is not in a function that a method of the model calls directly."


@dataclass
class Route:
    # From the function that holds the block out to the module's method.
    functions: list[tuple[ast.FunctionDef, Call]]
    # The expressions that name each function in the next.
    callees: list[ast.expr]

    @property
    def root(self) -> Call:
        return self.functions[-1][1]


def route_to(call: Call, node: ast.AST) -> Route:
    route = Route([], [])
    while True:
        call = defining_call(call)
        outer = (n for n in parents(node) if isinstance(n, ast.FunctionDef))
        function = next((n for n in outer if n.name == call.code.co_name), None)
        if function is None:
            raise RefusedError(_UNREACHED)
        if any(isinstance(n, ast.Global) for n in ast.walk(function)) or _sets_outer(
            function, call
        ):
            raise RefusedError(f"`{function.name}` assigns to variables outside it.")
        if clashes := entry_points() & (names(function, ast.expr_context) | _parameters(function)):
            raise RefusedError(f"`{function.name}` has its own `{min(clashes)}`. Rename that.")
        route.functions.append((function, call))
        if call.module is not None:
            return route
        if call.parent is None or call.place_in_parent is None or call.parent.parent is None:
            raise RefusedError(_UNREACHED)
        if call.parent.scope.get("__name__") == "torch.autograd.function":
            raise RefusedError("It is inside an autograd function, which has its own backward.")
        site = node_at(call.parent, call.place_in_parent)
        if not isinstance(site, ast.Call) or (call.through == "checkpoint" and not site.args):
            raise RefusedError(_UNREACHED)
        route.callees.append(site.args[0] if call.through == "checkpoint" else site.func)
        call, node = call.parent, site


def _parameters(function: ast.FunctionDef) -> set[str]:
    return {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}


def global_callees(function: ast.FunctionDef, routes: Iterable[Route]) -> list[str]:
    """The globals by which a function leads to blocks, if it need not be rewritten to use them."""
    own = names(function, ast.Store) | _parameters(function)
    uses: set[ast.Name] = set()
    for route in routes:
        for index in (i for i, (node, _) in enumerate(route.functions) if node is function):
            callee, call = route.callees[index - 1] if index else None, route.functions[index][1]
            if not isinstance(callee, ast.Name):
                return []
            called = route.functions[index - 1][1]
            found = _assigned_from(function, callee, call, called) if callee.id in own else [callee]
            if not found or any(
                name.id in own or name.id in call.code.co_freevars or name.id not in call.scope
                for name in found
            ):
                return []
            uses |= {callee, *found}
    used = {name.id for name in uses}
    loads = (n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id in used)
    is_only_use = all(name in uses for name in loads if isinstance(name.ctx, ast.Load))
    return sorted(used - own) if is_only_use else []


def _assigned_from(
    function: ast.FunctionDef, variable: ast.Name, call: Call, called: Call
) -> list[ast.Name]:
    """`default` in `variable = table.get(key, default)`, if that is what was called."""
    pairs = (p for s in ast.walk(function) if isinstance(s, ast.stmt) for p in assignments(s))
    values = (value for target, value in pairs if ast.unparse(target) == variable.id)
    read = [node for value in values for node in ast.walk(value) if isinstance(node, ast.Name)]
    tables = [table for name in read if isinstance(table := call.scope.get(name.id), Mapping)]
    if any(runs(entry, called.code) for table in tables for entry in table.values()):
        return []
    return [name for name in read if runs(call.scope.get(name.id), called.code)]


def _sets_outer(function: ast.FunctionDef, call: Call) -> bool:
    declared = (n.names for n in ast.walk(function) if isinstance(n, ast.Nonlocal))
    return any(name in call.code.co_freevars for each in declared for name in each)
