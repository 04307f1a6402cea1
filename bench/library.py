"""arraydb through ctypes, so that it pays for Python and for its results' memory as peers do."""

import ctypes
import itertools
import math
import struct
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from measure import Array

# From arraydb.h.
MAX_RANK = 8
OPEN_CREATE = 4
WRITE = 1
ROW = 100
ARRAY = 15
GROUP_COMMIT = 4
SUMMARIES = 5
BOX = struct.Struct(f"i{2 * MAX_RANK}q")

Key = tuple[int | slice, ...]


class Library:
    def __init__(self, build: Path) -> None:
        self.c = ctypes.CDLL(str(build / "libarraydb.so"))
        cells = [c_void_p, c_size_t, c_void_p]
        self._declare("errmsg", c_char_p, c_void_p)
        self._declare("set_option", c_int, c_void_p, c_int, c_int64)
        self._declare("read", c_int, c_void_p, c_char_p, c_char_p, *cells)
        self._declare("write", c_int, c_void_p, c_char_p, c_char_p, *cells)
        self._declare("append", c_int, c_void_p, c_char_p, c_int, c_int64, *cells, c_void_p)
        self._declare("column_double", c_double, c_void_p, c_int)
        self._declare("column_schema", c_void_p, c_void_p, c_int)
        self._declare("column_read", c_int, c_void_p, c_int, c_char_p, *cells)

    def _declare(self, name: str, result: Any, *arguments: Any) -> None:
        function = getattr(self.c, "arraydb_" + name)
        function.restype = result
        function.argtypes = arguments


class Schema(ctypes.Structure):
    """The start of an arraydb_schema."""

    _fields_ = [("rank", c_int), ("lo", c_int64 * MAX_RANK), ("hi", c_int64 * MAX_RANK)]

    def shape(self) -> tuple[int, ...]:
        return tuple(self.hi[axis] - self.lo[axis] + 1 for axis in range(self.rank))


class Database:
    def __init__(self, library: Library, path: Path) -> None:
        self.c = library.c
        self.handle = c_void_p()
        self.check(self.c.arraydb_open(bytes(path), OPEN_CREATE, byref(self.handle)))

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *error: object) -> None:
        if self.c.arraydb_close(self.handle) != 0:
            raise RuntimeError("arraydb_close failed")

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.c.arraydb_errmsg(self.handle).decode())

    def set_option(self, option: int, value: int) -> "Database":
        self.check(self.c.arraydb_set_option(self.handle, option, value))
        return self

    def execute(self, text: str) -> None:
        self.check(self.c.arraydb_exec(self.handle, text.encode()))

    def store(self, name: str, cells: Array) -> None:
        axes = ", ".join(f"d{axis}(0:{size - 1})" for axis, size in enumerate(cells.shape))
        self.check(self.c.arraydb_begin(self.handle, WRITE))
        self.execute(f"create array {name} ({axes}) of {cells.dtype.name}")
        self.check(self.c.arraydb_write(
            self.handle, name.encode(), None, cells.ctypes.data, cells.nbytes, None))
        self.check(self.c.arraydb_commit(self.handle))

    def append(self, name: str, frames: Array) -> None:
        """Grows a new array, a commit for each frame."""
        _, rows, columns = frames.shape
        self.execute(f"create array {name} (t(0:*), y(0:{rows - 1}), x(0:{columns - 1})) "
                     f"of {frames.dtype.name}")
        for frame in frames:
            self.check(self.c.arraydb_append(
                self.handle, name.encode(), 0, 1, frame.ctypes.data, frame.nbytes, None, None))

    def import_file(self, path: Path, name: str) -> None:
        self.check(self.c.arraydb_import(self.handle, bytes(path), name.encode(), None))

    def count_cells(self) -> int:
        """In all arrays."""
        names = ctypes.POINTER(c_char_p)()
        self.check(self.c.arraydb_list(self.handle, byref(names)))
        count = 0
        for name in itertools.takewhile(bool, (names[index] for index in itertools.count())):
            schema = ctypes.POINTER(Schema)()
            self.check(self.c.arraydb_describe(self.handle, name, byref(schema)))
            count += math.prod(schema.contents.shape())
            self.c.arraydb_free(self.handle, schema)
        self.c.arraydb_free(self.handle, names)
        return count

    def select(self, expression: str, dtype: Any = np.float64) -> Any:
        """A number, or an array, which must be of `dtype`."""
        statement = c_void_p()
        text = f"select {expression}".encode()
        self.check(self.c.arraydb_prepare(self.handle, text, byref(statement), None))
        try:
            status = self.c.arraydb_step(statement)
            self.check(0 if status == ROW else status)
            if self.c.arraydb_column_type(statement, 0) != ARRAY:
                return self.c.arraydb_column_double(statement, 0)
            schema = Schema.from_address(self.c.arraydb_column_schema(statement, 0))
            cells = np.empty(schema.shape(), dtype)
            self.check(self.c.arraydb_column_read(
                statement, 0, None, cells.ctypes.data, cells.nbytes, None))
            return cells
        finally:
            self.c.arraydb_finalize(statement)


class StoredArray:
    """Indexed as the peers' arrays are, with an integer or a slice for every axis."""

    def __init__(self, database: Database, name: str, like: Array) -> None:
        self.database = database
        self.name = name.encode()
        self.shape = like.shape
        self.dtype = like.dtype

    def __getitem__(self, key: Key) -> Array:
        bounds = [0] * (2 * MAX_RANK)
        shape = []
        for axis, part in enumerate(key):
            if isinstance(part, slice):
                start, stop, _ = part.indices(self.shape[axis])
                shape.append(stop - start)
            else:
                start, stop = part, part + 1
            bounds[axis] = start
            bounds[MAX_RANK + axis] = stop - 1
        cells = np.empty(shape, self.dtype)
        database = self.database
        database.check(database.c.arraydb_read(
            database.handle, self.name, BOX.pack(len(key), *bounds), cells.ctypes.data,
            cells.nbytes, None))
        return cells
