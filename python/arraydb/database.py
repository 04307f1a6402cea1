"""A file: its arrays and records by name, its transactions, and its two languages."""

import itertools
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from . import display, query, rows
from .array import Array, computed
from .cells import Cells, as_cells, fields_of
from .errors import MisuseError, NotFoundError, QueryError
from .link import MEMORY, Link
from .records import Records, store_records
from .rows import Table, quote_sql
from .schema import LISTED, OPEN_HI, Axis, pack_attributes, quote

Path = str | os.PathLike[str]

# Of arraydb_option.
_THREADS = 1
_MEMORY = 2
_BUSY_TIMEOUT = 3
_GROUP_COMMIT = 4

_WAIT_SLICE = 0.05  # seconds for which a wait keeps the handle from other threads
_SETS_AT_ONCE = 1000  # of parameters

_TABLES = """SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')
    AND name NOT GLOB 'sqlite_*' AND name NOT IN ('arraydb_file', 'arraydb_functions')"""
_ONE_DEFINITION = re.compile(r"\s*(create|alter)\b[^;]*;?\s*", re.IGNORECASE)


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

    def __deepcopy__(self, memo: Any) -> "Database":
        return self  # a copy of a lazy variable reads the same file

    def transaction(self) -> AbstractContextManager["Database"]:
        """All of the block's writes are committed at its end, or none. Blocks may nest."""
        return self._link.transaction(True, self)

    def snapshot(self) -> AbstractContextManager["Database"]:
        """All of the block's reads see one commit."""
        return self._link.transaction(False, self)

    def wait(self, timeout: float = float("inf")) -> bool:
        """Whether another writer commits within that many seconds, or has since the last read."""
        end = time.monotonic() + timeout
        while True:
            left = max(0.0, end - time.monotonic())
            with self._link.turn() as handle:
                if handle.wait(round(1000 * min(left, _WAIT_SLICE))):
                    return True
            if left <= _WAIT_SLICE:
                return False

    # ---- Arrays, records and tables by name ----

    def _names(self, of_records: bool) -> list[str]:
        with self._link.turn() as handle:
            return handle.names(of_records)

    def _table_type(self, name: str) -> str | None:
        """What SQL would drop under that name: a table or a view."""
        return next((kind for _, kind in self.sql(_TABLES + " AND name = ?", [name])), None)

    def keys(self) -> list[str]:
        tables = [name for name, _ in self.sql(_TABLES)]
        return sorted({*self._names(False), *self._names(True), *tables})

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except NotFoundError:
            return False
        return True

    def __getitem__(self, name: str) -> Any:
        """An Array, Records or a Table."""
        with self._link.turn() as handle:
            for describe, kind in (handle.describe, Array), (handle.describe_records, Records):
                try:
                    describe(name)
                except (NotFoundError, QueryError):
                    continue
                return kind(self, name)
            if self._table_type(name):
                return Table(self, name)
        raise NotFoundError(f"no such array or table: {name!r}")

    def __setitem__(self, name: str, value: Any) -> None:
        """Stores an array, a DataArray, a GeoDataFrame or a DataFrame under a name that is free.

        Each variable of a Dataset becomes NAME_variable.
        """
        if type(value) is np.ndarray:
            self.create(name, data=value)
        elif isinstance(value, Array):
            self._copy(name, value)
        elif isinstance(value, Records):
            store_records(self, name, value.to_geopandas())
        elif isinstance(value, Table):
            rows.store_table(self._link, name, value.to_pandas())
        elif _is_instance(value, "geopandas", "GeoSeries"):
            store_records(self, name, sys.modules["geopandas"].GeoDataFrame(geometry=value))
        elif _is_instance(value, "geopandas", "GeoDataFrame"):
            store_records(self, name, value)
        elif _is_instance(value, "pandas", "DataFrame"):
            rows.store_table(self._link, name, value)
        elif _is_instance(value, "xarray", "DataArray"):
            self.store(value.to_dataset(name=name))
        elif _is_instance(value, "xarray", "Dataset"):
            self.store(value, group=name)
        else:
            self.create(name, data=value)

    def _copy(self, name: str, array: Array) -> None:
        if array.database is self:
            self.query(f"create array {quote(name)} as {quote(array.name)}")
            return
        with array.database.snapshot():
            schema, cells = array._schema(), array[...]
            coordinates = {number: array.coordinates(number)
                           for number, axis in enumerate(schema.axes) if axis.coordinates}
        axes = [axis._replace(origin=0, step=0) for axis in schema.axes]
        with self.transaction():
            self._create(name, schema.shape, schema.dtype, axes, coordinates,
                         schema.attributes)[...] = cells

    def __delitem__(self, name: str) -> None:
        with self._link.transaction(writes=True) as handle:
            if kind := self._table_type(name):
                self.sql(f"DROP {kind} {quote_sql(name)}")
            else:
                handle.drop(name)

    def create(self, name: str, shape: int | Sequence[int] | None = None, dtype: Any = None,
               data: Any = None, *, dims: Sequence[str] | None = None,
               attrs: Mapping[str, Any] | None = None) -> Array:
        """A new array, which holds `data` or else nulls."""
        data = computed(data)
        if shape is None and data is None:
            raise QueryError("a new array needs a shape or data")
        cells = None if data is None else as_cells(data, np.dtype(dtype))
        lengths = tuple(np.atleast_1d(shape).tolist()) if shape is not None else (
            getattr(cells, "shape"))
        if dims is not None and len(dims) != len(lengths):
            raise QueryError(f"{len(dims)} names do not fit the shape {lengths}")
        # An axis that starts empty is there to grow, and is tiled for that.
        axes = [Axis(dims[number] if dims else None, 0 if length else OPEN_HI)
                for number, length in enumerate(lengths)]
        own: Any = dtype or ("f4" if cells is None else cells.dtype)
        with self._link.transaction(writes=True, runs_sql=False):
            array = self._create(name, lengths, np.dtype(own), axes, {}, attrs or {})
            if cells is not None:
                array[...] = cells
        return array

    def _create(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], axes: list[Axis],
                coordinates: dict[int, Cells], attrs: Mapping[str, Any],
                packing: tuple[float, float] = (0, 0)) -> Array:
        axes = [axis._replace(coordinates=LISTED) if number in coordinates else axis
                for number, axis in enumerate(axes)]
        with self._link.turn() as handle:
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
        if isinstance(parameters, (str, bytes)) or not hasattr(parameters, "__len__"):
            raise QueryError(f"the parameters are a list or a dict, as in [{parameters!r}]")
        # SQLite's own commit has no words for a table that takes an array's name.
        defines = _ONE_DEFINITION.fullmatch(text) and self._link.mode != "r"
        with self._link.transaction(writes=True) if defines else self._link.turn() as handle:
            return rows.Rows(*handle.sql(text, [parameters], rows.adapt))

    def sql_many(self, text: str, parameter_sets: Iterable[Any]) -> None:
        """Runs one statement for each set of parameters, in one transaction."""
        # They are drawn between calls, so that a generator may use the database.
        sets = (dict(each) if isinstance(each, dict) else tuple(each) for each in parameter_sets)
        with self._link.transaction(writes=True) as handle:
            while batch := list(itertools.islice(sets, _SETS_AT_ONCE)):
                handle.sql(text, batch, rows.adapt)

    # ---- Other files ----

    def import_file(self, paths: Path | Sequence[Path], name: str, **options: Any) -> None:
        """The shell's .import, with its options: var="sst", append=True and so on."""
        words: list[Path] = []
        for option, value in options.items():
            if isinstance(value, (list, tuple)):
                value = ",".join(map(str, value))
            if value is not None and value is not False:
                words += ["--" + option] if value is True else ["--" + option, str(value)]
        files = [paths] if isinstance(paths, (str, os.PathLike)) else paths
        with self._link.turn() as handle:
            handle.import_files(*map(os.fsencode, [*words, *files, name]))

    def inspect(self, path: Path) -> list[str]:
        """A line for each variable or layer of a file, as from the shell's .import --list."""
        with self._link.turn() as handle:
            return handle.inspect(os.fsencode(path)).splitlines()

    def export(self, path: Path, text: str) -> None:
        """Writes an array expression, a table or a SELECT in the format of the extension."""
        with self._link.turn() as handle:
            handle.export(os.fsencode(path), text)

    def plot(self, path: Path, text: str) -> None:
        """The shell's .plot."""
        with self._link.turn() as handle:
            handle.plot(os.fsencode(path), text)

    def backup(self, path: Path) -> None:
        with self._link.turn() as handle:
            handle.backup(os.fsencode(path))

    def check(self) -> None:
        """Verifies the whole file, and raises CorruptError with what it finds."""
        with self._link.turn() as handle:
            handle.check()

    def compact(self) -> None:
        with self._link.turn() as handle:
            handle.compact()

    # ---- Showing itself ----

    def _summary(self) -> str:
        names = self.keys()
        return ", ".join(names[:8] + ["..."] * (len(names) > 8)) or "empty"

    def __repr__(self) -> str:
        return display.line("Database", self.path, self._summary)

    def _repr_html_(self) -> str:
        return display.table(repr(self), lambda: ((name, self[name]._summary()) for name in self))

    def _ipython_key_completions_(self) -> list[str]:
        return self.keys()
