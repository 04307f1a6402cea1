"""A file: its arrays and records by name, its transactions, and its two languages."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import display, query, rows
from .array import Array
from .cells import Cells, as_cells, fields_of
from .errors import MisuseError, NotFoundError, QueryError
from .link import MEMORY, Link
from .records import Records, store_records
from .schema import LISTED, OPEN_HI, Axis, pack_attributes

Path = str | os.PathLike[str]

# Of arraydb_option.
_THREADS = 1
_MEMORY = 2
_BUSY_TIMEOUT = 3
_GROUP_COMMIT = 4

_WAIT_SLICE = 0.05  # seconds for which a wait keeps the handle from other threads


def connect(path: Path, mode: str | None = None, *, threads: int | None = None,
            memory: int | None = None, timeout: float | None = None,
            group_commit: float | None = None) -> "Database":
    """Opens a file, or ":memory:".

    The mode is "r" to read, "r+" to write too, or "a" to make the file if it is missing. The
    default is "a", or "r" for a protected file. `memory` is the budget in bytes, `timeout` the
    seconds that a writer waits for another, and `group_commit` the seconds between syncs.
    """
    options = {_THREADS: threads, _MEMORY: memory, _BUSY_TIMEOUT: timeout and 1000 * timeout,
               _GROUP_COMMIT: group_commit and 1000 * group_commit}
    given = {option: round(value) for option, value in options.items() if value is not None}
    return Database(os.fsdecode(path), mode, given)


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing a package that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


class Database:
    """Each call is a transaction of its own, unless it is inside transaction() or snapshot().

    Threads that share a Database take turns. Give each its own to have them work at once.
    """

    def __init__(self, path: str, mode: str | None, options: dict[int, int]) -> None:
        self._link = Link(path, mode, options)

    @property
    def path(self) -> str:
        return self._link.path

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path == MEMORY or self._link.is_closed:
            raise MisuseError("a database that is closed, or only in memory, cannot be pickled")
        return Database, (self.path, self._link.mode, self._link.options)

    @contextmanager
    def transaction(self) -> Iterator["Database"]:
        """All of the block's writes are committed at its end, or none. Blocks may nest."""
        with self._link.transaction(writes=True):
            yield self

    @contextmanager
    def snapshot(self) -> Iterator["Database"]:
        """All of the block's reads see one commit."""
        with self._link.transaction(writes=False):
            yield self

    def wait(self, timeout: float = float("inf")) -> bool:
        """Whether another writer commits within that many seconds, or has since the last read."""
        end = time.monotonic() + timeout
        while True:
            left = max(0.0, end - time.monotonic())
            with self._link as handle:
                if handle.wait(round(1000 * min(left, _WAIT_SLICE))):
                    return True
            if left <= _WAIT_SLICE:
                return False

    # ---- Arrays and records by name ----

    def _names(self, of_records: bool) -> list[str]:
        with self._link as handle:
            return handle.names(of_records)

    def keys(self) -> list[str]:
        return sorted(self._names(False) + self._names(True))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except NotFoundError:
            return False
        return True

    def __getitem__(self, name: str) -> Any:
        """An Array, or Records. Ordinary tables are for sql()."""
        with self._link as handle:
            try:
                handle.describe(name)
            except (NotFoundError, QueryError):
                if name in self._names(True):
                    return Records(self, name)
                raise
        return Array(self, name)

    def __setitem__(self, name: str, value: Any) -> None:
        """Stores an array, a DataArray, a GeoDataFrame or a DataFrame under a name that is free.

        Each variable of a Dataset becomes NAME_variable.
        """
        if _is_instance(value, "geopandas", "GeoDataFrame"):
            store_records(self, name, value)
        elif _is_instance(value, "pandas", "DataFrame"):
            rows.store_table(self._link, name, value)
        elif _is_instance(value, "xarray", "DataArray"):
            self.store(value.to_dataset(name=name))
        elif _is_instance(value, "xarray", "Dataset"):
            self.store(value, group=name)
        else:
            self.create(name, data=value)

    def __delitem__(self, name: str) -> None:
        with self._link as handle:
            handle.drop(name)

    def create(self, name: str, shape: int | Sequence[int] | None = None, dtype: Any = None,
               data: Any = None, *, dims: Sequence[str] | None = None,
               attrs: Mapping[str, Any] | None = None) -> Array:
        """A new array, which holds `data` or else nulls."""
        if isinstance(data, Array):
            data = data[...]
        if shape is None and data is None:
            raise QueryError("a new array needs a shape or data")
        cells = None if data is None else as_cells(data, np.dtype(dtype))
        lengths = tuple(np.atleast_1d(getattr(cells, "shape") if shape is None else shape).tolist())
        if dims is not None and len(dims) != len(lengths):
            raise QueryError(f"{len(dims)} names do not fit the shape {lengths}")
        # An axis that starts empty is there to grow, and is tiled for that.
        axes = [Axis(dims[number] if dims else None, 0 if length else OPEN_HI)
                for number, length in enumerate(lengths)]
        own: Any = dtype or ("f4" if cells is None else cells.dtype)
        with self.transaction():
            array = self._create(name, lengths, np.dtype(own), axes, {}, attrs or {})
            if cells is not None:
                array[...] = cells
        return array

    def _create(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], axes: list[Axis],
                coordinates: dict[int, Cells], attrs: Mapping[str, Any],
                packing: tuple[float, float] = (0, 0)) -> Array:
        axes = [axis._replace(coordinates=LISTED) if number in coordinates else axis
                for number, axis in enumerate(axes)]
        with self._link as handle:
            handle.create(name, ((0,) * len(shape), shape, fields_of(dtype)), tuple(axes),
                          pack_attributes(attrs), packing)
            for number, values in coordinates.items():
                handle.coordinates(name, number, 0, values, True)
        return Array(self, name)

    def store(self, dataset: Any, group: str | None = None) -> None:
        """Stores each variable of an xarray Dataset under its name, or as GROUP_name."""
        from .xarray_write import store_dataset
        store_dataset(self, dataset, group)

    # ---- Queries ----

    def query(self, text: str, *parameters: Any) -> Any:
        """Runs an expression or statements of the array language, with $1, $2 and so on.

        It gives an array, a number or a text; a tuple for several columns; a list for several
        rows; and None for a null, or for no row.
        """
        found = query.run(self._link, text, parameters)
        return found[0] if len(found) == 1 else found or None

    def query_all(self, text: str, *parameters: Any) -> list[Any]:
        """The same, always as a list of rows, for a select from a collection."""
        return query.run(self._link, text, parameters)

    def query_xarray(self, text: str, *parameters: Any) -> Any:
        """The array that a query gives, as a DataArray, or as a Dataset if it is of structs."""
        from .xarray_read import of_result
        found = query.run(self._link, text, parameters, of_result)
        if len(found) != 1:
            raise QueryError(f"the query gives {len(found)} rows, not one")
        return found[0]

    def sql(self, text: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> rows.Rows:
        """Runs statements of SQL, and gives the rows of the last."""
        with self._link as handle:
            return rows.Rows(*handle.sql(text, [parameters], rows.adapt))

    def sql_many(self, text: str, parameter_sets: Iterable[Any]) -> None:
        """Runs one statement for each set of parameters, in one transaction."""
        with self._link.transaction(writes=True) as handle:
            handle.sql(text, parameter_sets, rows.adapt)

    # ---- Other files ----

    def import_file(self, paths: Path | Sequence[Path], name: str, **options: Any) -> None:
        """The shell's .import, with its options: var="sst", append=True and so on."""
        words: list[Path] = []
        for option, value in options.items():
            if value is not None and value is not False:
                words += ["--" + option] if value is True else ["--" + option, str(value)]
        files = [paths] if isinstance(paths, (str, os.PathLike)) else paths
        with self._link as handle:
            handle.import_files(*map(os.fsencode, [*words, *files, name]))

    def export(self, path: Path, text: str) -> None:
        """Writes an array expression, a table or a SELECT in the format of the extension."""
        with self._link as handle:
            handle.export(os.fsencode(path), text)

    def plot(self, path: Path, text: str) -> None:
        """The shell's .plot."""
        with self._link as handle:
            handle.plot(os.fsencode(path), text)

    def backup(self, path: Path) -> None:
        with self._link as handle:
            handle.backup(os.fsencode(path))

    def check(self) -> None:
        """Verifies the whole file, and raises CorruptError with what it finds."""
        with self._link as handle:
            handle.check()

    def compact(self) -> None:
        with self._link as handle:
            handle.compact()

    # ---- Showing itself ----

    def _summary(self) -> str:
        names = self.keys()
        return ", ".join(names[:8] + ["..."] * (len(names) > 8)) or "no arrays or records"

    def __repr__(self) -> str:
        return display.line("Database", self.path, self._summary)

    def _repr_html_(self) -> str:
        return display.table(repr(self), lambda: ((name, self[name]._summary()) for name in self))

    def _ipython_key_completions_(self) -> list[str]:
        return self.keys()
