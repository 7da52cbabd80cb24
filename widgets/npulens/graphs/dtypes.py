"""Element types, spelt as in a profile's kernel table: FLOAT, FLOAT16, BF16."""

import re
from functools import cache

_SYNONYMS = {
    "FLOAT32": "FLOAT",
    "FP32": "FLOAT",
    "HALF": "FLOAT16",
    "FP16": "FLOAT16",
    "BFLOAT16": "BF16",
    "FLOAT64": "DOUBLE",
    "FP64": "DOUBLE",
}
_UNNUMBERED_BITS = {"FLOAT": 32, "DOUBLE": 64, "BOOL": 8}

# Values of TensorFlow's DataType enum.
TF_DTYPES = dict(
    enumerate(
        [
            *("FLOAT", "DOUBLE", "INT32", "UINT8", "INT16", "INT8", "STRING", "COMPLEX64"),
            *("INT64", "BOOL", "QINT8", "QUINT8", "QINT32", "BF16", "QINT16", "QUINT16"),
            *("UINT16", "COMPLEX128", "FLOAT16", "RESOURCE", "VARIANT", "UINT32", "UINT64"),
        ],
        start=1,
    )
)


@cache
def dtype_name(spelling: str) -> str | None:
    """`DT_HALF`, `torch.float16` and `fp16` are all FLOAT16. An undefined type is None."""
    name = spelling.strip().rpartition(".")[2].upper().removeprefix("DT_").removesuffix("_REF")
    return None if name in ("", "UNDEFINED", "INVALID") else _SYNONYMS.get(name, name)


def given_dtype(dtype: object) -> str | None:
    """The name of a dtype argument: text, a torch or numpy dtype, or a class such as np.float16."""
    return dtype_name(dtype.__name__ if isinstance(dtype, type) else str(dtype))


@cache
def dtype_bytes(name: str | None) -> int | None:
    """None for a type that is unknown, of variable length or smaller than a byte."""
    sized = re.match(r"(?:Q?U?INT|(?:HI)?FLOAT|BF|COMPLEX)(\d+)", name or "")
    bits = int(sized[1]) if sized else _UNNUMBERED_BITS.get(name or "", 0)
    return bits // 8 if bits in (8, 16, 32, 64, 128) else None


def is_packed(layout: str | None) -> bool:
    """Whether a format tiles its axes, so that the shape does not give the order in memory."""
    return bool(layout and re.search("FRACTAL|C0|C1", layout))
