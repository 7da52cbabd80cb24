"""Reads tables of a profiler's database into frames, without touching its folder."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import polars as pl

from npulens.errors import InputError
from npulens.readers.database.columns import read_columns, row_ranges
from npulens.readers.unpacking import head_of, is_gzip, whole_chunks

# A `string_id` is an integer that stands for a row of STRING_IDS.
Kind: TypeAlias = Literal["int", "float", "text", "string_id"]

SQLITE_MAGIC = b"SQLite format 3\0"
_DTYPES = {"int": pl.Int64, "float": pl.Float64, "text": pl.Binary, "string_id": pl.Int64}
# SQLite casts any text to 0, so numbers are checked first.
_READ_INT = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS INTEGER) END"
_SQL = {
    "int": _READ_INT,
    "string_id": _READ_INT,
    "float": "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END",
    "text": "CAST({0} AS BLOB)",
}


class Database:
    """Tables and columns come and go between versions, so an absent one is read as empty."""

    def __init__(
        self, connection: sqlite3.Connection, uri: str, on_rows: Callable[[int], object]
    ) -> None:
        connection.text_factory = lambda text: text.decode(errors="replace")
        self._connection, self._uri, self._on_rows = connection, uri, on_rows
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables: set[str] = {name for (name,) in names}

    def read(self, table: str, **columns: tuple[str, Kind]) -> pl.DataFrame:
        """For each keyword, a column of the table. `a|b` takes whichever of the two exists."""
        schema = pl.Schema({name: _DTYPES[kind] for name, (_, kind) in columns.items()})
        batches = [schema.to_frame()]
        if table in self.tables:
            present = self._columns_of(table)
            terms = []
            for spellings, kind in columns.values():
                found = (present.get(_plain(name)) for name in spellings.split("|"))
                terms.append(_SQL[kind].format(next(filter(None, found), "NULL")))
            ranges = row_ranges(self._connection, table)
            for batch in read_columns(self._uri, table, terms, schema, ranges):
                batches.append(batch)
                self._on_rows(batch.height)
        rows = pl.concat(batches, rechunk=True)
        return rows.with_columns(
            *(self.text_of(pl.col(n)) for n, (_, kind) in columns.items() if kind == "string_id"),
            *map(_decoded, rows.select(pl.col(pl.Binary))),
        )

    def text_of(self, string_id: pl.Expr) -> pl.Expr:
        return _look_up(string_id, self._strings)

    def enum_name(self, table: str, code: pl.Expr) -> pl.Expr:
        return _look_up(code, self._dictionary(table, "name"))

    @cached_property
    def _strings(self) -> pl.DataFrame:
        return self._dictionary("STRING_IDS", "value")

    def _dictionary(self, table: str, column: str) -> pl.DataFrame:
        entries = self.read(table, id=("id", "int"), text=(column, "text"))
        return entries.filter(~pl.col("text").is_in(["N/A", "NULL"])).drop_nulls().unique("id")

    def _columns_of(self, table: str) -> dict[str, str]:
        names = self._connection.execute("SELECT name FROM pragma_table_info(?)", (table,))
        return {_plain(name): '"{}"'.format(name.replace('"', '""')) for (name,) in names}


def _plain(name: str) -> str:
    """Older versions spell `blockDim` as `block_dim`."""
    return name.lower().replace("_", "")


def _decoded(texts: pl.Series) -> pl.Series:
    """Polars has no decoding that replaces bytes which are not UTF-8."""
    decoded = [None if text is None else text.decode(errors="replace") for text in texts]
    return pl.Series(texts.name, decoded, pl.String)


def _look_up(code: pl.Expr, entries: pl.DataFrame) -> pl.Expr:
    return code.replace_strict(entries["id"], entries["text"], default=None, return_dtype=pl.String)


def is_database(path: Path) -> bool:
    """By its name too, so that a damaged one is reported as a database."""
    is_named = path.name.lower().endswith((".db", ".db.gz"))
    return is_named or head_of(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC


def pending_writes(path: Path) -> list[Path]:
    """The side files that hold changes not yet settled in the database itself."""
    name = path.name.removesuffix(".gz")
    packing = path.name.removeprefix(name)
    sides = (path.with_name(name + suffix + packing) for suffix in ("-wal", "-journal"))
    return [side for side in sides if side.is_file() and side.stat().st_size]


def _unpacked_copy(path: Path, folder: Path) -> Path:
    copy = folder / path.name.removesuffix(".gz")
    with copy.open("wb") as file:
        file.writelines(whole_chunks(path))
    return copy


@contextmanager
def open_database(
    path: Path, on_rows: Callable[[int], object] = lambda _: None
) -> Iterator[Database]:
    try:
        with ExitStack() as stack:
            # Even read-only access creates WAL files. `immutable` does not, but it ignores
            # pending writes, so those are settled in a copy.
            opened = path
            with path.open("rb") as file:
                is_packed = is_gzip(file)
            if (pending := pending_writes(path)) or is_packed:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                opened, *_ = [_unpacked_copy(each, folder) for each in (path, *pending)]
                with closing(sqlite3.connect(opened)) as settling:
                    settling.execute("PRAGMA schema_version")
            uri = f"{opened.absolute().as_uri()}?immutable=1"
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            database = Database(connection, uri, on_rows)
            # SQLite would fill the rest of a cut-off last page with zeros.
            (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
            if opened.stat().st_size % page_bytes:
                raise sqlite3.DatabaseError("its last page is cut off")
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is damaged or is no SQLite database ({error}). Copy or export it again."
        ) from None
