"""Cells tables, through Python's sqlite3 and the extension."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import xarray

from context import Context
from measure import Array, Result, best_time
from rows import require, whole
from stores import Blosc2, Hdf5

ON_CUBE = "'cube[$1, $2, $3]', t, y, x"
ROW_BY_ROW = {
    "join": "SELECT sum(value) FROM plain JOIN cube_cells ON d0 = t AND d1 = y AND d2 = x",
    "array_value": f"SELECT sum(array_value({ON_CUBE})) FROM plain",
}
# The least that SQLite spends on a row, with no array at all.
FLOORS = {
    "SQLite: reading the table": "SELECT sum(t + y + x) FROM plain",
    "SQLite: joining a tiny table": "SELECT sum(n) FROM plain JOIN tiny ON id = (t + y + x) % 2",
}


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


def gather(connection: sqlite3.Connection) -> Any:
    blob, = one_row(f"SELECT array_gather({ON_CUBE}) FROM plain", connection)
    return np.load(io.BytesIO(blob)).sum(dtype=np.float64)


def once(prepare: Any, work: Any, check: Any) -> float:
    """For a contender that is far behind."""
    with prepare() as subject:
        start = perf_counter()
        answer = work(subject)
        elapsed = perf_counter() - start
    check(answer)
    return 1000 * elapsed


def time_peers(context: Context, places: Array, check: Any) -> dict[str, float]:
    """A peer has the places in memory already. It does best by reading the whole cube and indexing
    that, which takes memory for all of it: its own point selection is far slower."""
    key = tuple(np.ascontiguousarray(places.T))

    def with_numpy(array: Any) -> Any:
        return array[whole(context.cube)][key].sum(dtype=np.float64)

    def with_xarray(array: Any) -> Any:
        cube = xarray.DataArray(array[whole(context.cube)], dims=("t", "y", "x"))
        points = {name: xarray.Variable("point", index) for name, index in zip("tyx", key)}
        return cube.isel(points).values.sum(dtype=np.float64)

    times = {}
    for store in context.stores:
        if isinstance(store, (Hdf5, Blosc2)) and store.compresses:
            prepare = partial(context.peer_array, store, "cube")
            times[store.name] = best_time(prepare, with_numpy, check, patience=0.4)
            times[f"xarray on {store.name}"] = best_time(prepare, with_xarray, check, patience=0.4)
    return times


def look_up(context: Context, title: str, places: Array) -> Iterator[Result]:
    check = partial(check_close, context.cube[tuple(places.T)].sum(dtype=np.float64))
    result = Result(f"{len(places):,} {title}: array_gather", 2,
                    peers=time_peers(context, places, check))
    if not context.library:
        yield result
        return
    tables = context.folder / f"{title}.db"
    store_table(tables, "t, y, x", places.tolist())
    with context.database("cube"):
        prepare = partial(connect, context, tables, context.folder / "cube.adb")
    with prepare() as connection:
        connection.executescript("CREATE TABLE tiny(id INTEGER PRIMARY KEY, n);"
                                 "INSERT INTO tiny VALUES (0, 1), (1, 1)")
    result.ours = best_time(prepare, gather, check, patience=0.4)
    for name, query in FLOORS.items():
        result.add(name, best_time(prepare, partial(one_row, query), require, patience=0), False)
    fetch = once(prepare, lambda sql: np.fromiter(sql.execute("SELECT * FROM plain"), "i8, i8, i8"),
                 lambda rows: require(len(rows) == len(places)))
    result.add("the table into NumPy, for a peer", fetch, is_bar=False)
    yield result
    for name, query in ROW_BY_ROW.items():
        ours = once(prepare, partial(one_row, query), check)
        yield Result(f"    row by row: {name}", 2, ours, result.peers)


def lookups(context: Context) -> Iterator[Result]:
    """Stations on each day, in two orders, and points that are scattered at random."""
    days, *plane = context.cube.shape
    count = 50_000 if context.small else 1_000_000
    random = np.random.default_rng(3)
    stations = random.integers(0, plane, (count // days + 1, 2)).tolist()
    log = np.array([[(day, y, x) for y, x in stations] for day in range(days)])
    yield from look_up(context, "points by day", log.reshape(-1, 3)[:count])
    yield from look_up(context, "points by station", log.swapaxes(0, 1).reshape(-1, 3)[:count])
    yield from look_up(context, "random points", random.integers(0, (days, *plane), (count, 3)))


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
