"""A stored array, which slices, assigns and appends as an h5py dataset does."""

import math
from collections.abc import Iterator, MutableMapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import display
from .cells import TYPES, Cells, Shape, as_cells, dtype_of, empty_nulls, for_library, masked
from .errors import QueryError
from .indexing import Selection
from .schema import NOTES, OPEN_HI, OPEN_LO, Schema, as_attribute, quote

if TYPE_CHECKING:
    import xarray

    from .database import Database

_DENSE = 32  # cells of a mask for each that it picks, up to which reading them all is faster


class Array:
    """Index 0 is the first cell, wherever the domain starts. Each use sees the latest commit."""

    def __init__(self, database: "Database", name: str) -> None:
        self.database = database
        self.name = name
        self._link = database._link
        self._link.arrays.add(self)
        self._has_had_nulls = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.database, self.name)

    def _schema(self) -> Schema:
        with self._link.turn() as handle:
            return Schema(handle.describe(self.name))

    @property
    def shape(self) -> Shape:
        return self._schema().shape

    @property
    def origin(self) -> Shape:
        """The indexes that the first cell has in queries."""
        return self._schema().origin

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._schema().dtype

    @property
    def dims(self) -> tuple[str | None, ...]:
        return tuple(axis.name for axis in self._schema().axes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def attrs(self) -> "Attributes":
        return Attributes(self)

    def __len__(self) -> int:
        return self.shape[0]

    def coordinates(self, axis: int | str) -> Cells:
        """The numbers along an axis, in its own units."""
        with self._link.transaction(writes=False, runs_sql=False) as handle:
            schema = self._schema()
            number = schema.axis_number(axis)
            values = np.empty(schema.shape[number])
            handle.coordinates(self.name, number, schema.origin[number], values, False)
        return values

    # ---- Reading ----

    def _read(self, key: Any) -> tuple[Cells, Cells | None, bool, Selection]:
        # Most arrays have no nulls, and the library tells when one does.
        with_nulls = self._has_had_nulls

        def choose(outline: Any) -> tuple[Any, ...]:
            origin, shape, fields = outline
            selection = Selection(key, origin, shape)
            dtype = dtype_of(fields)
            needs_nulls = with_nulls or dtype.names
            nulls = empty_nulls(tuple(selection.shape), dtype) if needs_nulls else None
            return selection.picks, np.empty(selection.shape, dtype), nulls, selection

        def gather(handle: Any) -> tuple[Cells, Cells | None, bool, Selection]:
            (_, cells, nulls, selection), is_full = handle.gather(self.name, choose)
            return cells, nulls, is_full, selection

        with self._link.turn() as handle:
            try:
                return gather(handle)
            except QueryError:
                if with_nulls:
                    raise
            with_nulls = self._has_had_nulls = True
            return gather(handle)

    def _read_slice(self, key: Any) -> tuple[Cells, bool] | None:
        """The quick way, for plain cells and a key of integers and forward slices."""
        with self._link.turn() as handle:
            try:
                return handle.move_slice(self.name, key, False, _make_room)
            except QueryError:
                self._has_had_nulls = True
        return None

    def _read_masked(self, mask: Cells) -> Cells:
        with self._link.transaction(writes=False, runs_sql=False):
            is_whole = mask.shape == self.shape
            cells, nulls, is_full, _ = self._read(... if is_whole else mask)
        if is_whole:
            cells, nulls = cells[mask], None if nulls is None else nulls[mask]
        return masked(cells, nulls, is_full)

    def __getitem__(self, key: Any) -> Any:
        """An ndarray, or a masked array if a cell is null. A field's name picks that field."""
        if isinstance(key, str):
            return self.database.query(f"{quote(self.name)}.{quote(key)}")
        if not self._has_had_nulls and (found := self._read_slice(key)):
            cells, is_full = found
            cells = masked(cells, None, is_full)
            return cells if cells.ndim or _has_ellipsis(key) else cells[()]
        key = _settled(key)
        if _is_dense_mask(key):
            return self._read_masked(key)
        cells, nulls, is_full, selection = self._read(key)
        return selection.arrange(masked(cells, nulls, is_full))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Cells:
        cells = self[...]
        if np.ma.isMaskedArray(cells) and cells.dtype.kind not in "fc":
            raise QueryError(f"{self.name} has nulls, which an ndarray of {cells.dtype} cannot "
                             "hold: index it with [...] for a masked array")
        return np.asarray(cells, dtype)

    def to_xarray(self) -> "xarray.DataArray":
        """Lazy, with its coordinates, times and attributes."""
        from .xarray_read import open_array
        return open_array(self)

    # ---- Writing ----

    def __setitem__(self, key: Any, value: Any) -> None:
        """A masked value, a NaN and None are nulls. A number that does not fit is an error."""
        key, value = _settled(key), computed(value)
        if isinstance(key, str):
            self._write_field(key, value)
            return
        with self._link.turn() as handle:
            if type(value) is np.ndarray and handle.move_slice(
                    self.name, key, True, partial(_if_ready, value)):
                return
        with self._link.transaction(writes=True, runs_sql=False) as handle:
            schema = self._schema()
            selection = Selection(key, schema.origin, schema.shape)
            for picks, part in selection.slabs(as_cells(value, schema.dtype), schema.dtype):
                chosen = (picks, *for_library(part, schema.dtype))
                handle.scatter(self.name, lambda outline: chosen)

    def _write_field(self, field: str, value: Any) -> None:
        with self._link.transaction(writes=True):
            if field not in (self.dtype.names or ()):
                raise QueryError(f"{self.name} has no field {field!r}")
            whole = np.ma.asarray(self[...])
            dtype = whole.dtype[field]
            cells, nulls = for_library(as_cells(value, dtype), dtype)
            whole.data[field] = cells
            whole.mask[field] = False if nulls is None else nulls
            self[...] = whole

    def append(self, frames: Any, coordinates: Any = None, axis: int | str = 0) -> None:
        """Adds one frame or several at the end of an axis, with a coordinate or date for each."""
        frames, coordinates = computed(frames), computed(coordinates)
        if not self._append(frames, coordinates, axis, may_open=False):
            self._append(frames, coordinates, axis, may_open=True)

    def _append(self, frames: Any, coordinates: Any, axis: int | str, may_open: bool) -> bool:
        """False if the axis is closed. Opening it takes a query, and so a connection to SQLite."""
        with self._link.transaction(writes=True, runs_sql=may_open) as handle:
            schema = Schema(handle.describe(self.name))
            number = schema.axis_number(axis)
            cells = as_cells(frames, schema.dtype)
            if cells.ndim == len(schema.shape) - 1:
                cells = cells.reshape(cells.shape[:number] + (1,) + cells.shape[number:])
            count = cells.shape[number] if cells.ndim > number else 0
            if cells.shape != schema.shape[:number] + (count,) + schema.shape[number + 1:]:
                raise QueryError(f"frames of shape {np.shape(frames)} do not fit {schema.shape}")
            if not schema.axes[number].open & OPEN_HI:
                if not may_open:
                    return False
                ends = "both" if schema.axes[number].open & OPEN_LO else "hi"
                self.database.query(f"alter array {quote(self.name)} axis {number} set open = $1",
                                    ends)
            if coordinates is not None:
                coordinates = _as_coordinates(coordinates, schema, number).reshape(count)
            handle.append(self.name, number, count, *for_library(cells, schema.dtype), coordinates)
        return True

    def resize(self, shape: int | Sequence[int], axis: int | str | None = None) -> None:
        """New cells are null, and those cut off are gone."""
        with self._link.transaction(writes=True, runs_sql=False) as handle:
            schema = self._schema()
            lengths = np.atleast_1d(shape).tolist()
            if axis is not None:
                number = schema.axis_number(axis)
                lengths = [*schema.shape[:number], *lengths, *schema.shape[number + 1:]]
            if len(lengths) != len(schema.shape):
                raise QueryError(f"the shape {shape} does not fit {len(schema.shape)} axes")
            handle.resize(self.name, schema.origin, tuple(lengths))

    # ---- Showing itself ----

    def _summary(self) -> str:
        schema = self._schema()
        axes = (f"{axis.name}: {length}" if axis.name else str(length)
                for axis, length in zip(schema.axes, schema.shape))
        return f"({', '.join(axes)}) of {schema.dtype}"

    def __repr__(self) -> str:
        return display.line("Array", self.name, self._summary)

    def _repr_html_(self) -> str:
        return display.table(repr(self), lambda: self.attrs.items())


def computed(value: Any) -> Any:
    """What is lazy may read this database from other threads, so it goes before our turn."""
    if isinstance(value, Array):
        return value[...]
    is_lazy = hasattr(value, "__array__") and not isinstance(value, (np.ndarray, np.generic))
    return np.asanyarray(value) if is_lazy else value


def _make_room(code: int, shape: Shape) -> Cells:
    return np.empty(shape, TYPES[code])


def _if_ready(value: Cells, code: int, shape: Shape) -> Cells | None:
    """A value that the library can take as it is."""
    is_ready = value.shape == shape and value.dtype == TYPES[code] and value.flags.c_contiguous
    return value if is_ready else None


def _has_ellipsis(key: Any) -> bool:
    return key is ... or (type(key) is tuple and ... in key)


def _settled(key: Any) -> Any:
    """A key whose arrays are in memory."""
    kind = type(key)
    if kind is tuple:
        return tuple([item if type(item) in (int, slice) else computed(item) for item in key])
    return key if kind is int or kind is slice else computed(key)


def _is_dense_mask(key: Any) -> bool:
    return (type(key) is np.ndarray and key.dtype == bool and key.ndim > 0
            and np.count_nonzero(key) * _DENSE > key.size)


def _as_coordinates(given: Any, schema: Schema, axis: int) -> Cells:
    values = np.atleast_1d(given)
    if values.dtype.kind in "iuf":
        return np.ascontiguousarray(values, np.float64)
    from .xarray_write import encode_dates
    return encode_dates(values, schema.axes[axis])


class Attributes(MutableMapping[str, Any]):
    """Each is text, a number or a row of numbers."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def _all(self) -> dict[str, Any]:
        attributes = self._array._schema().attributes
        attributes.pop(NOTES, None)
        return attributes

    def _set(self, name: str, value: Any) -> None:
        array = self._array
        array.database.query(f"alter array {quote(array.name)} set {quote(name)} = $1", value)

    def __getitem__(self, name: str) -> Any:
        return self._all()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._set(name, as_attribute(name, value))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._set(name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(self._all())
