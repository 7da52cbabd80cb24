"""The one encoding of data for the browser: MessagePack, with frames as raw columns.

`js/core/wire.ts` reads it.
"""

import msgspec
import polars as pl

_FLOAT64, _INT32 = 1, 2


def _column(series: pl.Series) -> object:
    if series.dtype == pl.String:
        values = series.drop_nulls().unique().sort()
        codes = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32)
        return {"codes": codes, "values": values.to_list()}
    if series.dtype == pl.List:
        ends = series.list.len().fill_null(0).cum_sum().cast(pl.Int32)
        return {"ends": ends, "items": series.explode(empty_as_null=False, keep_nulls=False)}
    if series.dtype in (pl.Int32, pl.Boolean):
        numbers = series.cast(pl.Int32).fill_null(-1).to_numpy().astype("<i4", copy=False)
        return msgspec.msgpack.Ext(_INT32, numbers.tobytes())
    # Times are relative to the origin, so a float64 holds them exactly. Null becomes NaN.
    numbers = series.cast(pl.Float64).to_numpy().astype("<f8", copy=False)
    return msgspec.msgpack.Ext(_FLOAT64, numbers.tobytes())


def _translate(value: object) -> object:
    if isinstance(value, pl.DataFrame):
        return value.to_dict()
    if isinstance(value, pl.Series):
        return _column(value)
    raise NotImplementedError(f"{type(value).__name__} cannot be sent to the browser")


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_translate)
