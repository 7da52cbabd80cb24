"""Which moves each architecture has: our own table, or that of a `platforminfo.ini`."""

import re
from pathlib import Path

from npulens.chips.memory import Edge, MemoryGraph, find_memory
from npulens.chips.text_file import read_lines
from npulens.errors import InputError

_LOADS: tuple[Edge, ...] = (("GM", "UB"), ("UB", "GM"), ("GM", "L1"), ("L1", "L0A"), ("L1", "L0B"))
_FIXPIPE: tuple[Edge, ...] = (("L1", "BT"), ("L1", "FIX_QUANT_PRE"), ("L0C", "GM"), ("L0C", "L1"))
_CUBE_TO_VECTOR: tuple[Edge, ...] = (("L0C", "UB"), ("UB", "L1"), ("L1", "UB"))
_UNIFIED: tuple[Edge, ...] = (*_LOADS, *_CUBE_TO_VECTOR, ("GM", "L0A"), ("GM", "L0B"))

_EDGES: dict[int, tuple[Edge, ...]] = {
    2201: (*_LOADS, *_FIXPIPE, ("L1", "GM")),
    3003: (*_LOADS, *_FIXPIPE, *_CUBE_TO_VECTOR),
    3113: (*_LOADS, *_FIXPIPE, *_CUBE_TO_VECTOR),
    3510: (*_LOADS, *_FIXPIPE, *_CUBE_TO_VECTOR, ("L1", "L0AMX"), ("L1", "L0BMX")),
}
# The vendor's table leaves these out. They follow from the chips' move intrinsics.
_INFERRED_EDGES: dict[int, tuple[Edge, ...]] = {
    1001: _UNIFIED,
    2002: _UNIFIED,
    3002: (*_UNIFIED, *_FIXPIPE, ("L1", "GM")),
}

_BLOCK = re.compile(
    r"(?:DAV_)?(\d{1,9})\s*:\s*\{\s*PATHS\s*:\s*\[([^\[\]{}]*)\]\s*,?\s*\}[\s,]*", re.IGNORECASE
)
_ITEM = re.compile(r"[^,\s][^,\n]*")
_MOVE = re.compile(r"(\w+)\s*->\s*(\w+)\s*")


def built_in_paths(arch: int | None) -> tuple[MemoryGraph, list[str]]:
    """An architecture's graph, and what its user should know about it."""
    if arch in _EDGES:
        return MemoryGraph(_EDGES[arch]), []
    if arch in _INFERRED_EDGES:
        note = (
            f"The vendor has no path table for architecture {arch}. "
            "The paths shown are inferred from its move intrinsics; path queries follow them "
            "only with inferred=True."
        )
        return MemoryGraph(_INFERRED_EDGES[arch], is_inferred=True), [note]
    subject = "The file gives no NpuArch, so it" if arch is None else f"Architecture {arch}"
    return MemoryGraph(), [f"{subject} has no path table. Pass paths='platforminfo.ini' for one."]


def read_paths(path: Path, arch: int | None) -> tuple[MemoryGraph, list[str]]:
    """An architecture's graph in a `platforminfo.ini`, and what was left out of it."""
    blocks = _read_blocks(path)
    if arch not in blocks:
        return MemoryGraph(), [f"{path.name} has no path table for architecture {arch}."]
    edges: list[Edge] = []
    notes = []
    for source_name, target_name in blocks[arch]:
        source, target = find_memory(source_name), find_memory(target_name)
        if source and target and source != target and "UNKNOWN" not in (source, target):
            edges.append((source, target))
        else:
            notes.append(
                f"{source_name}->{target_name} in {path.name} is left out: "
                "it does not join two known memories."
            )
    return MemoryGraph(tuple(dict.fromkeys(edges))), notes


def _read_blocks(path: Path) -> dict[int, list[tuple[str, str]]]:
    """Despite its name the file is not INI, but blocks of `2201 : { PATHS : [ A->B, ] }`."""
    text = "\n".join(line.partition("#")[0] for line in read_lines(path))

    def refusal(position: int, expected: str) -> InputError:
        line = text.count("\n", 0, position) + 1
        return InputError(f"{path.name}, line {line}: expected {expected}.")

    blocks: dict[int, list[tuple[str, str]]] = {}
    position = len(text) - len(text.lstrip())
    while position < len(text) or not blocks:
        block = _BLOCK.match(text, position)
        if not block:
            raise refusal(position, "a whole block like 2201 : { PATHS : [ MEM_L1->MEM_L0A, ] }")
        moves = blocks.setdefault(int(block[1]), [])
        for item in _ITEM.finditer(text, *block.span(2)):
            move = _MOVE.fullmatch(item[0])
            if not move:
                raise refusal(item.start(), f"a move like MEM_L1->MEM_L0A, not {item[0][:60]!r}")
            moves.append((move[1], move[2]))
        position = block.end()
    return blocks
