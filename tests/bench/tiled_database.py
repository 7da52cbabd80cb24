"""A real Ascend database, repeated along the time axis as the large trace is."""

import re
import shutil
import sqlite3
from contextlib import closing

from tests.bench import inputs
from tests.corpus import CORPUS

_CAPTURE = CORPUS / "profiles/msinsight/pytorch/db/level1/rank0_ascend_pt"
_PERIOD_NS = 200_000_000
_ID_STRIDE = 1_000_000
_TIMES = re.compile(r"(start|end|timestamp)Ns|timestamp|(allocation|release|activeRelease)Time")
_IDS = ("connectionId", "globalTaskId", "opId", "callchainId", "sequenceNumber")
_TABLES_OF_IDS = ("CONNECTION_IDS", "PYTORCH_CALLCHAINS")
_NO_ID = 2**32 - 1


def large_database(copies=200):
    """The same AlexNet step as in the large trace, from a run that exported a database."""
    return inputs.kept(f"ascend_{copies}.db", lambda path: _tile(path, copies))


def _tile(path, copies):
    shutil.copyfile(_CAPTURE / "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db", path)
    with closing(sqlite3.connect(path)) as database, database:
        # MindStudio Insight added this one to the real file.
        database.execute("DROP TABLE OVERLAP_ANALYSIS")
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        for (table,) in names.fetchall():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            terms = [_moved(table, column) for column in columns]
            if terms != columns:
                (rows,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                repeat = f"SELECT {', '.join(terms)} FROM {table} WHERE rowid <= {rows}"
                for copy in range(1, copies):
                    database.execute(f"INSERT INTO {table} {repeat}", {"copy": copy})


def _moved(table, column):
    if _TIMES.fullmatch(column):
        return f"{column} + :copy * {_PERIOD_NS}"
    if column in _IDS or (column == "id" and table in _TABLES_OF_IDS):
        return f"{column} + :copy * {_ID_STRIDE} * ({column} BETWEEN 0 AND {_NO_ID - 1})"
    return "id + :copy" if (table, column) == ("STEP_TIME", "id") else column
