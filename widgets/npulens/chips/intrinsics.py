"""The instructions that a chip file lists, and their categories."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Category: TypeAlias = Literal[
    "FixPipe",
    "CubeMatmul",
    "GatherScatter",
    "LayoutTransform",
    "DataMove",
    "Compare",
    "Reduction",
    "VectorAlu",
    "Unknown",
]
CoreKind: TypeAlias = Literal["AI core", "cube", "vector"]

# The files give no categories. The first pattern that fits the name decides.
_PATTERNS: dict[Category, str] = {
    "FixPipe": r"^fix_pipe_",
    "CubeMatmul": r"^(mmad|matmul_|conv_ub|depthwise)",
    "GatherScatter": r"gather|^vscatter$",
    "LayoutTransform": (
        r"transpose|nd2nz|dn2nz|nchwconv|v4dtrans|intlv|pack|vconcat|vextract|vmergech|vpadding"
    ),
    "DataMove": r"^(data_move_|set_l|broadcast_|vdup|vbr|vcopy|vmov|vector_mov|pld|pst|vsld)",
    "Compare": r"^(vcmp|vsel)",
    "Reduction": r"^(vreduce|vc[gpb]?(add|max|min))",
    "VectorAlu": r"^v",
}
_DTYPE = re.compile(
    r"(?:bfloat|float|u?int|bf|[fhsub])(?:64|48|32|24|16|8|4|2|1)|hif8|e\dm\d",
)


@dataclass(frozen=True)
class Variant:
    """One spelling of an intrinsic's operands, such as `f32f16f16`, and the dtypes it names."""

    raw: str
    tokens: tuple[str, ...]


@dataclass(frozen=True)
class Intrinsic:
    name: str
    core: CoreKind
    category: Category
    variants: tuple[Variant, ...]


def intrinsic(name: str, core: CoreKind, spellings: Iterable[str]) -> Intrinsic:
    variants = (Variant(raw, tuple(_DTYPE.findall(raw)) or (raw,)) for raw in spellings)
    return Intrinsic(name, core, _category(name), tuple(variants))


def _category(name: str) -> Category:
    stem = re.sub(r"^(vectorized|scatter)_", "", name)
    for category, pattern in _PATTERNS.items():
        if re.search(pattern, stem):
            return category
    return "VectorAlu" if name.startswith("vectorized_") else "Unknown"
