"""What removed code depended on. A patch checks it before it changes a model."""

import ast
import operator
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from types import MethodType

from npulens.fusing.blocks import RefusedError
from npulens.fusing.runtime.install import describe, imported_identity
from npulens.fusing.source import function_of, is_dotted, lifted, qualified_name
from npulens.fusing.trace import Call

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_BRANCHES = "A branch inside it depends on more than the module's settings."


@dataclass
class Assumptions:
    # The call of the method that the patch replaces.
    root: Call
    # By attribute of the root's module.
    settings: dict[str, str] = field(default_factory=dict)
    # Digests, by "module:function".
    sources: dict[str, list[str]] = field(default_factory=dict)
    # Where those functions are defined.
    files: set[str] = field(default_factory=set)
    # Expressions that the replacement still evaluates.
    spared: set[ast.AST] = field(default_factory=set)

    def add_source(self, call: Call, function: ast.FunctionDef | ast.Lambda) -> None:
        if isinstance(function, ast.FunctionDef):
            name = f"{call.scope.get('__name__')}:{qualified_name(function)}"
            if found := imported_identity(name):
                self.sources[name] = found
                self.files.add(call.code.co_filename)

    def add_removed(self, node: ast.AST, call: Call) -> None:
        for leaf in _leaves(node, self.spared):
            self.is_fixed(leaf, call)
        for branch in ast.walk(node):
            if not isinstance(branch, ast.If | ast.IfExp) or _only_raises(branch):
                continue
            if not any(branch in ast.walk(kept) for kept in self.spared):
                self.add_branch(branch.test, call)

    def add_branch(self, test: ast.expr, call: Call) -> None:
        if not all(self.is_fixed(leaf, call) for leaf in _leaves(test, ())):
            raise RefusedError(_BRANCHES)

    def add_skipped(self, call: Call, effects: list[ast.AST]) -> None:
        """A call that no longer happens. `effects` are its nodes that are ops of the block."""
        if call.through == "module" and any(getattr(call.receiver, h, None) for h in _HOOKS):
            raise RefusedError("It would skip a module that has hooks.")
        if str(call.scope.get("__name__")).startswith("torch.") or call.code.co_name[0] == "<":
            return
        function = function_of(effects[0])
        assert isinstance(function, ast.FunctionDef)
        for node in (node for statement in function.body for node in ast.walk(statement)):
            is_stored = isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(
                node, ast.Name | ast.Tuple | ast.Starred
            )
            is_called = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
            is_called = is_called and getattr(node, "value", None) not in effects
            if (is_stored and node not in effects) or is_called or isinstance(node, ast.Global):
                raise RefusedError(
                    f"It would skip `{function.name}`, which does more than compute."
                )
        self.add_source(call, function)
        for statement in function.body:
            self.add_removed(statement, call)

    def is_fixed(self, leaf: ast.expr, call: Call) -> bool:
        """Whether it is a constant or a setting. A setting is noted."""
        try:
            expression, _ = lifted(leaf, leaf, call, self.root)
        except RefusedError:
            return False
        first, _, path = ast.unparse(expression).partition(".")
        if not is_dotted(expression) or first != self.root.code.co_varnames[0] or not path:
            return isinstance(expression, ast.Constant)
        try:
            value = operator.attrgetter(path)(self.root.module)
        except AttributeError:
            return False
        text = describe(value)
        if text is None or isinstance(value, MethodType) or path.endswith("training"):
            return False
        self.settings[path] = text
        return True


def _leaves(node: ast.AST, spared: Collection[ast.AST]) -> Iterator[ast.expr]:
    if node in spared:
        return
    if isinstance(node, ast.expr) and is_dotted(node):
        if isinstance(getattr(node, "ctx", None), ast.Load):
            yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _leaves(child, spared)


def _only_raises(branch: ast.If | ast.IfExp) -> bool:
    return (
        isinstance(branch, ast.If) and not branch.orelse and isinstance(branch.body[0], ast.Raise)
    )
