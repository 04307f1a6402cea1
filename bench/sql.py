"""Cells tables, through Python's sqlite3 and the extension."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from context import Context
from measure import Array, Result, best_time
from rows import require, whole


def store_table(path: Path, columns: str, rows: Any) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE plain({columns})")
        marks = ", ".join("?" * len(columns.split(",")))
        connection.executemany(f"INSERT INTO plain VALUES ({marks})", rows)


@contextmanager
def connect(context: Context, tables: Path, arrays: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(tables)) as connection:
        connection.enable_load_extension(True)
        connection.load_extension(str(context.build / "arraydb"))
        connection.execute("SELECT array_open(?)", [str(arrays)])
        yield connection


def one_row(query: str, connection: sqlite3.Connection) -> Any:
    return connection.execute(query).fetchone()


def check_close(expected: Any, answer: Any) -> None:
    require(np.allclose(answer, expected, rtol=1e-9, atol=0))


def lookups(context: Context) -> Iterator[Result]:
    """Stations that are looked up on each day. A peer has the places in memory already, and does
    best by reading the whole cube and indexing that."""
    cube = context.cube
    count = 50_000 if context.small else 1_000_000
    stations = np.random.default_rng(3).integers(0, cube.shape[1:], (count // len(cube) + 1, 2))
    places = np.array([(day, y, x) for y, x in stations.tolist() for day in range(len(cube))])
    key = tuple(places[:count].T)
    check = partial(check_close, cube[key].sum(dtype=np.float64))
    result = Result(f"{count:,} lookups driven by a table", 2)

    def peer(array: Any) -> Any:
        cells: Array = array[whole(cube)]
        return cells[key].sum(dtype=np.float64)

    if context.library:
        tables = context.folder / "places.db"
        store_table(tables, "t, y, x", places[:count].tolist())
        with context.database("cube"):
            prepare = partial(connect, context, tables, context.folder / "cube.adb")
        query = "SELECT sum(value) FROM plain JOIN cube_cells ON d0 = t AND d1 = y AND d2 = x"
        result.ours = best_time(prepare, partial(one_row, query), check)
    for store in context.stores:
        time = best_time(partial(context.peer_array, store, "cube"), peer, check)
        result.add(store.name, time, store.compresses)
    yield result


def scan(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    cells = context.cube[:4]
    tables, arrays = context.folder / "cells.db", context.folder / "cells.adb"
    indexes = np.indices(cells.shape).reshape(3, -1)
    store_table(tables, "d0, d1, d2, value", zip(*indexes.tolist(), cells.ravel().tolist()))
    with context.open(arrays) as database:
        database.store("a", cells)
    check = partial(check_close, (cells.sum(dtype=np.float64), indexes.sum()))

    def time(table: str) -> float:
        query = f"SELECT sum(value), sum(d0 + d1 + d2) FROM {table}"
        return best_time(partial(connect, context, tables, arrays), partial(one_row, query), check)

    result = Result(f"scan {cells.size:,} rows of a cells table", 1, time("a_cells"))
    result.add("SQLite's own table", time("plain"))
    yield result
