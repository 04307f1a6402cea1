"""Record tables through the C API, the stored table of points, and the row that loads it."""

import ctypes
from collections.abc import Iterator
from contextlib import nullcontext
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from context import Context
from library import ROW, WRITE, Database
from measure import Array, Result, best_time
from rows import require, write_plainly

# From arraydb.h.
TYPES = {"int32": 6, "int64": 8, "float32": 10, "float64": 11, "datetime64[us]": 16}
GEOMETRY = 17
ANY_SHAPE = 0
POINT = 1
DONE = 101

PATIENCE = 3  # seconds, for a few runs of each


class Column(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_int)]


class Table(ctypes.Structure):
    _fields_ = [("column_count", c_int), ("columns", POINTER(Column)), ("shape", c_int),
                ("srid", c_int), ("crs", c_char_p)]


class Values(ctypes.Structure):
    _fields_ = [(name, c_void_p) for name in ("values", "nulls", "offsets", "x", "y", "z")]


class Rows(ctypes.Structure):
    _fields_ = [("count", c_size_t), ("columns", POINTER(Values)), ("ids", c_void_p),
                ("distances", c_void_p)]


def _store(database: Database, name: str, shape: int, srid: int, count: int, geometry: Values,
           columns: dict[str, Array]) -> None:
    declared = [Column(b"geom", GEOMETRY)]
    declared += [Column(key.encode(), TYPES[array.dtype.name]) for key, array in columns.items()]
    values = [geometry] + [Values(values=array.ctypes.data) for array in columns.values()]
    table = Table(len(declared), (Column * len(declared))(*declared), shape, srid)
    rows = Rows(count, (Values * len(values))(*values))
    c = database.c
    database.check(c.arraydb_begin(database.handle, WRITE))
    database.check(c.arraydb_records_create(database.handle, name.encode(), byref(table)))
    database.check(c.arraydb_records_append(database.handle, name.encode(), byref(rows), None))
    database.check(c.arraydb_commit(database.handle))


def store_points(database: Database, name: str, points: Array, srid: int = 0,
                 **columns: Array) -> None:
    """Makes a table of `geom` and the columns. Point i gets the rowid i + 1."""
    x, y = (np.ascontiguousarray(axis) for axis in points)
    _store(database, name, POINT, srid, len(x), Values(x=x.ctypes.data, y=y.ctypes.data), columns)


def store_shapes(database: Database, name: str, shapes: list[bytes], srid: int = 0,
                 **columns: Array) -> None:
    """The same for WKB."""
    joined = np.frombuffer(b"".join(shapes), np.uint8)
    offsets = np.cumsum([0, *map(len, shapes)], dtype=np.uint64)
    geometry = Values(values=joined.ctypes.data, offsets=offsets.ctypes.data)
    _store(database, name, ANY_SHAPE, srid, len(shapes), geometry, columns)


def stored_path(context: Context) -> Path:
    """A file with the context's points as the table `points`, in a plane as the peers have them."""
    path = context.folder / "points.adb"
    if not path.exists():
        with context.open(path) as database:
            store_points(database, "points", context.points)
    return path


def view(address: int, count: int, dtype: type) -> Array:
    """Eight-byte values that a cursor owns."""
    return np.ctypeslib.as_array((ctypes.c_uint64 * count).from_address(address)).view(dtype)


def read_points(database: Database, name: str, count: int) -> Array:
    """All points of a table, in the order of their rowids."""
    points = np.full((2, count), np.nan)
    cursor = c_void_p()
    rows = Rows()
    everything = (c_void_p * 8)()
    c = database.c
    database.check(
        c.arraydb_records_search(database.handle, name.encode(), everything, byref(cursor)))
    while (status := c.arraydb_cursor_next(cursor, byref(rows))) == ROW:
        places = view(rows.ids, rows.count, np.int64) - 1
        points[0, places] = view(rows.columns[0].x, rows.count, np.float64)
        points[1, places] = view(rows.columns[0].y, rows.count, np.float64)
    database.check(0 if status == DONE else status)
    database.check(c.arraydb_cursor_close(cursor))
    return points


def load(context: Context) -> Iterator[Result]:
    points = context.points
    result = Result("load and index points durably, C API", 2)

    def ours(path: Path) -> Path:
        with context.open(path) as database:
            store_points(database, "points", points, 4326)
        return path

    def check_ours(path: Path) -> None:
        with context.open(path) as database:
            require(np.array_equal(read_points(database, "points", points.shape[1]), points))

    def check_tree(tree: cKDTree) -> None:
        require(tree.n == points.shape[1] and not tree.query(points[:, :100].T)[0].any())

    if context.library:
        result.ours = best_time(context.scratch, ours, check_ours, PATIENCE)
        written = (context.folder / "scratch").read_bytes()
        floor = best_time(context.scratch, partial(write_plainly, [written]), bool)
        result.add("writing and syncing our bytes", floor, is_bar=False)
    if context.stores:
        pairs = partial(nullcontext, np.ascontiguousarray(points.T))
        # Balancing, its default, makes it more than twice as slow to build.
        quickest = partial(cKDTree, balanced_tree=False, compact_nodes=False)
        result.add("cKDTree, unbalanced", best_time(pairs, quickest, check_tree, PATIENCE))
    yield result
