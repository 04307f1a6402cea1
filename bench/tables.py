"""Ordinary SQL through the VFS, beside stock SQLite. Both sync every commit."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from context import Context
from measure import Result, best_time
from rows import require

COMMITS = 200
TARGET = 0.8  # within 1.25 times
# Their URI's parameters and their journal mode. WAL makes one sync where we make two.
CONTENDERS = {"arraydb": ("?vfs=arraydb", "delete"), "SQLite": ("", "delete"),
              "SQLite in WAL mode": ("", "wal")}


def works(count: int) -> list[tuple[str, int, str, str, int]]:
    """A title, how many of the first two come before it, the work, a query and its answer."""
    series = f"WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < {count})"
    size = "SELECT count(*) FROM t"
    return [
        ("bulk insert", 0, f"{series} INSERT INTO t SELECT i, i * 7919 % {count}, "
         "printf('%050d', i) FROM c", size, count),
        ("index build", 1, "CREATE INDEX by_k ON t(k)", size + " WHERE k < 100", 100),
        ("point lookups", 2, "", f"{series} SELECT count(name) FROM c CROSS JOIN t ON k = i - 1",
         count),
        ("scan", 1, "", "SELECT sum(length(name)) FROM t", 50 * count),
        (f"{COMMITS} small transactions", 2, "INSERT INTO t(k) VALUES (1);" * COMMITS, size,
         count + COMMITS),
    ]


@contextmanager
def prepared(context: Context, contender: str, script: str) -> Iterator[sqlite3.Connection]:
    parameters, journal = CONTENDERS[contender]
    with context.scratch() as path:
        for first in (True, False):
            with closing(sqlite3.connect(path.resolve().as_uri() + parameters, uri=True)) as sql:
                sql.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = FULL")
                if first:
                    sql.executescript(f"CREATE TABLE t(id INTEGER PRIMARY KEY, k, name); {script}")
                else:
                    yield sql


def perform(script: str, query: str, sql: sqlite3.Connection) -> Any:
    """The query is timed too: after a write it is a cheap one."""
    sql.executescript(script)
    return sql.execute(query).fetchone()[0]


def results(context: Context) -> Iterator[Result]:
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.enable_load_extension(True)
        scratch.load_extension(str(context.build / "arraydb"))
    listed = works(50_000 if context.small else 300_000)
    for title, before, script, query, answer in listed:
        result = Result(f"SQL: {title}", TARGET)
        setup = ";".join(work[2] for work in listed[:before])
        for name in CONTENDERS:
            time = best_time(partial(prepared, context, name, setup),
                             partial(perform, script, query),
                             lambda found: require(found == answer), patience=0.1)
            if name == "arraydb":
                result.ours = time
            else:
                result.add(name, time, is_bar=name == "SQLite")
        yield result
