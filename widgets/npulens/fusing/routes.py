"""How a patch reaches the function that holds a block, without changing it for other models.

A method of a module is replaced on that module. Any other function is replaced where it is called.
"""

import ast
from dataclasses import dataclass

from npulens.fusing.blocks import RefusedError
from npulens.fusing.source import defining_call, node_at, parents
from npulens.fusing.trace import Call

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


def _sets_outer(function: ast.FunctionDef, call: Call) -> bool:
    declared = (n.names for n in ast.walk(function) if isinstance(n, ast.Nonlocal))
    return any(name in call.code.co_freevars for each in declared for name in each)
