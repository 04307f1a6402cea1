"""Sharded data sets beside the same data in one file: splitting, scanning and planning."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from context import Context
from measure import Result, best_time, remove, sync
from points import store_points
from record_sql import OURS, connect
from rows import require

SHARDS = 16
MANY = 10_000
TABLE_ROWS = 1_000_000
SPLIT_PATIENCE = 0
IN_MEMORY = Path("/dev/shm")


def count_to(count: int) -> str:
    return f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {count - 1})"


@contextmanager
def opened(context: Context, path: Path) -> Iterator[sqlite3.Connection]:
    with connect(context, OURS, path) as sql:
        yield sql


def ask(query: str, sql: sqlite3.Connection) -> Any:
    return sql.execute(query).fetchone()[0]


def split_and_scan(context: Context, title: str, whole: Path, query: str,
                   expected: float) -> Iterator[Result]:
    """The data set is named `d`. Its last split stays for the scan."""
    folder = context.folder / "sharded"
    index = folder / "index.adb"

    @contextmanager
    def fresh() -> Iterator[sqlite3.Connection]:
        remove(folder)
        folder.mkdir()
        shutil.copy(whole, index)
        sync(index)
        with opened(context, index) as sql:
            yield sql

    def split(sql: sqlite3.Connection) -> Any:
        return sql.execute("SELECT arraydb_shard('d', ?, ?)", (SHARDS, str(folder))).fetchone()[0]

    def scan(path: Path) -> float:
        return best_time(partial(opened, context, path), partial(ask, query),
                         lambda answer: require(bool(np.isclose(answer, expected, rtol=1e-6))))

    took = best_time(fresh, split, lambda count: require(count > 1), SPLIT_PATIENCE)
    yield Result(f"split {title} in {SHARDS}, durably", None, took)
    result = Result(f"scan {title}, sharded", None, scan(index))
    result.add("the same in one file", scan(whole), is_bar=False)
    yield result
    remove(folder)
    remove(whole)


def array(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    whole = context.folder / "whole.adb"
    with context.open(whole) as database:
        database.store("d", context.cube)
    expected = sum(float(np.nansum(np.square(day, dtype=np.float64))) for day in context.cube)
    yield from split_and_scan(context, "the cube", whole, "SELECT array_value('add_cells(d * d)')",
                              expected)


def records(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    whole = context.folder / "whole.adb"
    with context.open(whole) as database:
        store_points(database, "d", context.points)
    query = "SELECT array_value('add_cells(density(d, [1:1024, 1:2048], x(-181:181), y(-91:91)))')"
    yield from split_and_scan(context, "the points", whole, query, context.points.shape[1])


def table(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    whole = context.folder / "whole.adb"
    count = TABLE_ROWS // (10 if context.small else 1)
    with opened(context, whole) as sql:
        sql.executescript("CREATE TABLE d(id INTEGER PRIMARY KEY, run INTEGER, e REAL);"
                          f"INSERT INTO d {count_to(count)} SELECT i, i / 1000, i % 97 FROM n")
    expected = float((np.arange(count) % 97).sum())
    yield from split_and_scan(context, "a table", whole, "SELECT sum(e) FROM d", expected)


def look_up(context: Context, query: str, path: Path) -> Any:
    with opened(context, path) as sql:
        return ask(query, sql)


def many(context: Context) -> Iterator[Result]:
    """Each timing opens the file, loads the index, prunes it and reads one shard. The shards are
    made in memory where the system offers that, since their syncs would take minutes."""
    if not context.library:
        return
    side = 10 if context.small else int(MANY ** 0.5)
    count = side * side
    numbers = f"{count_to(count)} SELECT"
    kinds = {
        "a cell": (f"SELECT * FROM arraydb_exec('create array d (0:{count * 2 ** 20}) of int32');"
                   f"INSERT INTO d_cells(i0, value) {numbers} i * {2 ** 20}, 7 FROM n",
                   f"SELECT array_value('d[{7 * 2 ** 20}]')"),
        "a window": ("CREATE VIRTUAL TABLE d USING arraydb_records(v INTEGER, geom POINT);"
                     f"INSERT INTO d {numbers} i, ST_Point(i / {side}, i % {side}) FROM n",
                     "SELECT v FROM d "
                     "WHERE ST_Intersects(geom, ST_MakeEnvelope(-1, 6.5, 0.5, 7.5))"),
        "a key": ("CREATE TABLE d(id INTEGER PRIMARY KEY, v);"
                  f"INSERT INTO d {numbers} i, i FROM n", "SELECT v FROM d WHERE id = 7")}
    for title, (script, query) in kinds.items():
        with TemporaryDirectory(dir=IN_MEMORY if IN_MEMORY.is_dir() else context.folder) as folder:
            index = Path(folder) / "index.adb"
            with opened(context, index) as sql:
                sql.executescript(script)
                made = sql.execute("SELECT arraydb_shard('d', ?, ?)", (count, folder)).fetchone()
                require(made[0] == count)
            took = best_time(partial(nullcontext, index), partial(look_up, context, query),
                             lambda answer: require(answer == 7))
        yield Result(f"open and find {title} in {count:,} shards", None, took, enough=1000)
