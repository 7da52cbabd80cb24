"""The instructions that a chip file lists, and their categories."""

import re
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

    @property
    def tokens(self) -> tuple[str, ...]:
        return tuple(_DTYPE.findall(self.raw)) or (self.raw,)


@dataclass(frozen=True)
class Intrinsic:
    name: str
    core: CoreKind
    variants: tuple[Variant, ...]

    @property
    def category(self) -> Category:
        stem = re.sub(r"^(vectorized|scatter)_", "", self.name)
        for category, pattern in _PATTERNS.items():
            if re.search(pattern, stem):
                return category
        return "VectorAlu" if self.name.startswith("vectorized_") else "Unknown"
