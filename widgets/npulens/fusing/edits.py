"""A change to the source of one function, which replaces one block."""

import ast
from dataclasses import dataclass, field

from npulens.fusing.assumptions import Assumptions
from npulens.fusing.blocks import Block
from npulens.fusing.routes import Route
from npulens.fusing.source import is_within


@dataclass(eq=False)
class Edit:
    block: Block
    node: ast.AST
    route: Route
    assumptions: Assumptions
    replaced: dict[ast.AST, ast.AST] = field(default_factory=dict)
    # Expressions that become the argument of one of the patch's functions.
    wrapped: dict[ast.AST, str] = field(default_factory=dict)
    # Statements, or the values of assignments.
    removed: list[ast.AST] = field(default_factory=list)
    inserted: list[tuple[ast.stmt, ast.stmt]] = field(default_factory=list)

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for edits that write the same code."""
        new = (*self.replaced.values(), *(statement for _, statement in self.inserted))
        written = (ast.dump(node) for node in new)
        return self.node, *self.removed, *self.wrapped, *written

    def covers(self, node: ast.AST) -> bool:
        """Whether the op at this node no longer runs, or runs changed."""
        if self.block.edit in ("callee", "operand"):
            return node is self.node
        is_gone = any(is_within(node, gone) for gone in (self.node, *self.removed))
        return is_gone and not any(is_within(node, kept) for kept in self.assumptions.spared)
