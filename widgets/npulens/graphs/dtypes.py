"""Element types, spelt as in a profile's kernel table: FLOAT, FLOAT16, BF16."""

import re
from collections.abc import Mapping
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
            *("FLOAT8_E5M2", "FLOAT8_E4M3FN", "FLOAT8_E4M3FNUZ", "FLOAT8_E4M3B11FNUZ"),
            *("FLOAT8_E5M2FNUZ", "INT4", "UINT4", "INT2", "UINT2"),
        ],
        start=1,
    )
)
# Values of `ge::DataType`, which attributes hold. The enum in GE's protobuf schema differs.
GE_DTYPES = dict(enumerate(["FLOAT", "FLOAT16", "INT8", "INT32", "UINT8"])) | dict(
    enumerate(
        [
            *("INT16", "UINT16", "UINT32", "INT64", "UINT64", "DOUBLE", "BOOL", "STRING"),
            *("DUAL_SUB_INT8", "DUAL_SUB_UINT8", "COMPLEX64", "COMPLEX128", "QINT8", "QINT16"),
            *("QINT32", "QUINT8", "QUINT16", "RESOURCE", "STRING_REF", "DUAL", "VARIANT", "BF16"),
            *("UNDEFINED", "INT4", "UINT1", "INT2", "UINT2", "COMPLEX32", "HIFLOAT8"),
            *("FLOAT8_E5M2", "FLOAT8_E4M3FN", "FLOAT8_E8M0", "FLOAT6_E3M2", "FLOAT6_E2M3"),
            *("FLOAT4_E2M1", "FLOAT4_E1M2", "HIFLOAT4"),
        ],
        start=6,
    )
)


class DtypeNumber(int):
    """A dtype that a file stores as a number. It equals that number, and prints as its name."""

    name: str

    def __repr__(self) -> str:
        return self.name


def named_dtypes(value: object, names: Mapping[int, str]) -> object:
    """An attribute that holds a dtype or a list of them, with each known number named."""
    if type(value) is tuple:
        return tuple(named_dtypes(item, names) for item in value)
    if type(value) is not int or value not in names:
        return value
    number = DtypeNumber(value)
    number.name = names[value]
    return number


@cache
def dtype_name(spelling: str) -> str | None:
    """`DT_HALF`, `torch.float16` and `fp16` are all FLOAT16. An undefined type is None."""
    name = spelling.strip().rpartition(".")[2].upper().removeprefix("DT_").removesuffix("_REF")
    return None if name in ("", "UNDEFINED", "INVALID") else _SYNONYMS.get(name, name)


def given_dtype(dtype: object) -> str | None:
    """The name of a dtype argument: text, a torch or numpy dtype, or a class such as np.float16."""
    return dtype_name(dtype.__name__ if isinstance(dtype, type) else str(dtype))


@cache
def dtype_bits(name: str | None) -> int | None:
    """None for a type that is unknown or of variable length."""
    sized = re.match(r"(?:Q?U?INT|(?:HI)?FLOAT|BF|COMPLEX)(\d+)", name or "")
    return int(sized[1]) if sized else _UNNUMBERED_BITS.get(name or "")


def dtype_bytes(name: str | None) -> int | None:
    """None also for a type that is smaller than a byte."""
    bits = dtype_bits(name) or 0
    return bits // 8 if bits in (8, 16, 32, 64, 128) else None


def is_packed(layout: str | None) -> bool:
    """Whether a format tiles its axes, so that the shape does not give the order in memory."""
    return bool(layout and re.search("FRACTAL|C0|C1", layout))
