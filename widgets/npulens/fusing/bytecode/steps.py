"""Bytecode without its padding, and whether two functions run the same steps."""

import dis
from bisect import bisect_left
from types import CodeType
from typing import Any, NamedTuple

_PADDING = frozenset(
    "NOP RESUME PRECALL PUSH_NULL EXTENDED_ARG MAKE_CELL COPY_FREE_VARS RETURN_GENERATOR".split()  # noqa: SIM905
)
_NAMES = {"LOAD_METHOD": "LOAD_ATTR", "JUMP_FORWARD": "JUMP", "JUMP_BACKWARD": "JUMP"}


class Step(NamedTuple):
    name: str
    # For a jump, the index of the step that it goes to.
    value: Any
    text: str
    offset: int
    is_jump: bool


def steps_of(code: CodeType) -> list[Step]:
    found = [i for i in dis.get_instructions(code) if i.opname not in _PADDING]
    offsets = [i.offset for i in found]
    steps = []
    for i in found:
        is_jump = i.opcode in dis.hasjrel
        value = bisect_left(offsets, i.argval) if is_jump else i.argval
        value = code.co_consts[i.arg or 0] if i.opname == "KW_NAMES" else value
        name = _NAMES.get(i.opname, i.opname).replace("_FORWARD", "").replace("_BACKWARD", "")
        steps.append(Step(name, value, i.argrepr, i.offset, is_jump))
    return steps


def landing(steps: list[Step], index: int) -> int:
    """The first step from here on that does something."""
    for _ in steps:
        if index >= len(steps) or steps[index].name != "JUMP":
            break
        index = steps[index].value
    return index


def _branch(steps: list[Step], index: int) -> tuple[str, list[int]]:
    """What a step does, and the steps that can follow. Opposite tests are made alike."""
    name, after = steps[index].name, [index + 1]
    if name in ("RETURN_VALUE", "RAISE_VARARGS"):
        return name, []
    after += [steps[index].value] * steps[index].is_jump
    same = {"POP_JUMP_IF_TRUE": "POP_JUMP_IF_FALSE", "POP_JUMP_IF_NONE": "POP_JUMP_IF_NOT_NONE"}
    return (same[name], after[::-1]) if name in same else (name, after)


def is_equivalent(first: CodeType, second: CodeType) -> bool:
    """Whether both do the same on every path on which nothing raises."""
    a, b = steps_of(first), steps_of(second)
    waiting, seen = [(0, 0)], set()
    while waiting:
        i, j = waiting.pop()
        i, j = landing(a, i), landing(b, j)
        if (i, j) in seen:
            continue
        seen.add((i, j))
        (name, after), (other, other_after) = _branch(a, i), _branch(b, j)
        x, y = a[i].value, b[j].value
        if isinstance(x, CodeType) and isinstance(y, CodeType):
            is_same = is_equivalent(x, y)
        else:
            is_same = a[i].is_jump or (type(x), x) == (type(y), y)
        if name != other or not is_same:
            return False
        waiting += zip(after, other_after, strict=True)
    return True
