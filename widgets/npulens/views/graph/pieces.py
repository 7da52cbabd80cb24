"""Cuts a graph's tables into pieces that each fit one message. `js/graph/pieces.ts` joins them."""

from collections.abc import Mapping

import polars as pl

# A message should stay under 2 MB, and the first piece travels with the layout code.
PIECE_BYTES = 1_500_000
_CELL_BYTES, _ITEM_BYTES = 8, 4


def in_pieces(tables: Mapping[str, pl.DataFrame]) -> list[dict[str, pl.DataFrame]]:
    """The rows of all tables end to end, cut by size. Each piece has every table, maybe empty."""
    piece_of: dict[str, pl.Series] = {}
    total_bytes = 0
    for name, table in tables.items():
        sizes = _row_bytes(table)
        piece_of[name] = (total_bytes + sizes.cum_sum()) // PIECE_BYTES
        total_bytes += int(sizes.sum())
    return [
        {name: table.filter(piece_of[name] == piece) for name, table in tables.items()}
        for piece in range(total_bytes // PIECE_BYTES + 1)
    ]


def _row_bytes(table: pl.DataFrame) -> pl.Series:
    """An upper bound, since a repeated text is sent once."""
    varying = pl.sum_horizontal(
        pl.repeat(table.width * _CELL_BYTES, pl.len(), dtype=pl.Int64),
        pl.selectors.string().str.len_bytes(),
        pl.selectors.list().list.len() * _ITEM_BYTES,
    )
    return table.select(varying).to_series()
