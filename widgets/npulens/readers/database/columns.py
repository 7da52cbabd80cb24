"""Reads a table of SQLite as columns, on every core. `sqlite3` would make an object per value."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import polars as pl

# A range is the unit of progress, and the longest that an interrupt waits.
_RANGE_ROWS = 50_000
_EXAMPLES = {pl.Int64(): "0", pl.Float64(): "0.0", pl.Binary(): "x'00'"}


def row_ranges(connection: sqlite3.Connection, table: str) -> list[tuple[int, int]]:
    """The first and last rowid of each part of a table."""
    # Apart, each of the three is answered without reading the rows.
    first, last, count = (
        connection.execute(f"SELECT {figure} FROM {table}").fetchone()[0]
        for figure in ("min(rowid)", "max(rowid)", "count(*)")
    )
    if not count:
        return []
    width = (last - first) // (count // _RANGE_ROWS + 1) + 1
    return [(start, min(start + width - 1, last)) for start in range(first, last + 1, width)]


def read_columns(
    uri: str, table: str, terms: list[str], schema: pl.Schema, ranges: list[tuple[int, int]]
) -> Iterator[pl.DataFrame]:
    """A frame for each range. Each SQL term gives null, or the type of its column in `schema`."""
    # The driver takes a column's type from its first rows, which may all be null.
    examples = ", ".join(f'{_EXAMPLES[dtype]} AS "{name}"' for name, dtype in schema.items())
    query = f"SELECT {examples} UNION ALL SELECT {', '.join(terms)} FROM {table}"

    def read(rowids: tuple[int, int]) -> pl.DataFrame:
        return _frame(uri, f"{query} WHERE rowid BETWEEN {rowids[0]} AND {rowids[1]}").slice(1)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        yield from pool.map(read, ranges)


def _frame(uri: str, query: str) -> pl.DataFrame:
    try:
        with (
            adbc_driver_sqlite.connect(uri) as database,
            adbc.AdbcConnection(database) as connection,
            adbc.AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{adbc_driver_sqlite.StatementOptions.BATCH_ROWS.value: "8192"})
            statement.set_sql_query(query)
            return pl.DataFrame(statement.execute_query()[0])
    except (adbc.Error, pl.exceptions.ComputeError) as error:
        raise sqlite3.DatabaseError(error) from None
