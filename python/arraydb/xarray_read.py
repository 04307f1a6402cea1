"""Arrays as xarray's variables, lazily: xarray.open_dataset("lab.adb")."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from .array import Array
from .cells import Cells
from .database import Database, connect
from .errors import QueryError
from .schema import Schema, quote
from .xarray_names import DTYPE, SINGLE, TEXT_MARK, split

_MAGIC = b"arraydb\0"


def _with_nans(cells: Cells, dtype: np.dtype[Any]) -> Cells:
    if not np.ma.is_masked(cells):
        return np.asarray(cells, dtype)
    if dtype.kind not in "fc":
        raise QueryError("the array has got nulls since it was opened: open it again")
    return np.ma.filled(cells.astype(dtype), np.nan)


def _nullable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """xarray has no nulls but NaN."""
    return np.promote_types(dtype, np.float32)


class _Lazy(BackendArray):
    def __init__(self, array: Array, field: str | None, schema: Schema) -> None:
        self.array = array
        self.field = field
        self.shape = schema.shape
        self.dtype = schema.dtype[field] if field else schema.dtype
        cells = quote(array.name) + (f".{quote(field)}" if field else "")
        if self.dtype.kind not in "fc" and array.size:
            if array.database.query(f"count_cells({cells} is not null)") != array.size:
                self.dtype = _nullable(self.dtype)

    def __getitem__(self, key: Any) -> Cells:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> Cells:
        # An int beside a list would move the list's axis to the front.
        is_int = [isinstance(item, (int, np.integer)) for item in key]
        kept = tuple(slice(item, item + 1 or None) if drop else item
                     for item, drop in zip(key, is_int))
        cells = self.array[(*kept, ...)]
        part = _with_nans(cells[self.field] if self.field else cells, self.dtype)
        return part.squeeze(tuple(np.flatnonzero(is_int).tolist()))


def _spell(letters: Cells, encoding: str) -> Cells:
    texts = np.ascontiguousarray(letters, np.uint8).view(f"S{letters.shape[-1]}")[..., 0]
    return texts if encoding == "bytes" else np.char.decode(texts, encoding)


class _Builder:
    """Collects variables, as a netCDF file would hold them, for xarray to decode."""

    def __init__(self) -> None:
        self.variables: dict[str, xarray.Variable] = {}
        self.attrs: dict[str, Any] = {}
        self._dims: dict[str, tuple[int, xarray.Variable | None]] = {}

    def _add_dim(self, wanted: str, length: int, index: xarray.Variable | None) -> str:
        """Axes of one name that differ become NAME_2 and so on."""
        name = wanted
        for number in range(2, len(self._dims) + 3):
            known_length, known = self._dims.setdefault(name, (length, index))
            are_same = known is index or (
                known is not None and index is not None and known.equals(index)
                and known.attrs.get("units") == index.attrs.get("units")
                and known.attrs.get("calendar") == index.attrs.get("calendar"))
            if known_length == length and are_same:
                break
            name = f"{wanted}_{number}"
        if index is not None:
            self.variables.setdefault(name, xarray.Variable(name, index.values, index.attrs))
        return name

    def add(self, name: str, schema: Schema, read_coordinates: Callable[[int], Any],
            read_field: Callable[[str | None], Any]) -> None:
        names = [axis.name or f"dim_{number}" for number, axis in enumerate(schema.axes)]
        owned = split(schema.attributes, names)
        self.attrs.update(owned[""])
        dims = []
        for number, (axis, length) in enumerate(zip(schema.axes, schema.shape)):
            index = None
            if axis.coordinates:
                attrs = owned[names[number]]
                texts = {"units": axis.units, "calendar": axis.calendar}
                attrs.update({key: text for key, text in texts.items() if text})
                values = read_coordinates(number)
                own = values.astype(attrs.pop(DTYPE, "f8") if np.isfinite(values).all() else "f8")
                index = xarray.Variable("index", own if (own == values).all() else values, attrs)
            dims.append(self._add_dim(names[number], length, index))
        attrs = owned[None]
        if TEXT_MARK in attrs and schema.dtype == np.uint8 and dims:
            letters = xarray.Variable(dims, read_field(None)).values
            self.variables[name] = xarray.Variable(
                dims[:-1], _spell(letters, attrs.pop(TEXT_MARK)), attrs)
            return
        for field in schema.dtype.names or [None]:
            full = "_".join(filter(None, [name, field]))
            variable = xarray.Variable(dims, read_field(field), attrs)
            self.variables[full] = variable[0] if dims == [SINGLE] else variable

    def add_stored(self, name: str, array: Array) -> None:
        schema = array._schema()
        self.add(name, schema, array.coordinates,
                 lambda field: indexing.LazilyIndexedArray(_Lazy(array, field, schema)))

    def decode(self, **options: Any) -> xarray.Dataset:
        # Cells are stored unpacked, with true nulls.
        options = {"mask_and_scale": False, "concat_characters": False, **options}
        variables, attrs, coordinates = xarray.conventions.decode_cf_variables(
            self.variables, self.attrs, **options)
        dataset = xarray.Dataset(variables, attrs=attrs)
        return dataset.set_coords(coordinates.intersection(variables))


def open_array(array: Array) -> Any:
    builder = _Builder()
    database = array.database
    with database.snapshot():
        builder.add_stored(array.name, array)
        for name in str(array.attrs.get("coordinates", "")).split():
            if name in database:
                builder.add_stored(name, database[name])
    dataset = builder.decode()
    return dataset[array.name] if array.name in dataset.variables else dataset


def of_result(schema: Schema, cells: Cells, coordinates: list[Cells | None]) -> Any:
    def read_field(field: str | None) -> Cells:
        part = cells[field] if field else cells
        return _with_nans(part, _nullable(part.dtype) if np.ma.is_masked(part) else part.dtype)

    builder = _Builder()
    builder.add("", schema, coordinates.__getitem__, read_field)
    dataset = builder.decode()
    return dataset if schema.dtype.names else dataset[""].rename(None)


def open_database(database: Database, group: str | None = None,
                  **options: Any) -> xarray.Dataset:
    builder = _Builder()
    prefix = f"{group}_" if group else ""
    with database.snapshot():
        names = [name for name in database._names(False) if name.startswith(prefix)]
        for name in names:
            builder.add_stored(name.removeprefix(prefix), Array(database, name))
    if group and not names:
        raise QueryError(f"no array's name starts with {prefix}")
    return builder.decode(**options)


class Backend(BackendEntrypoint):
    description = "The arrays of an arraydb file"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "group", "mask_and_scale",
                               "decode_times", "decode_coords", "decode_timedelta", "use_cftime")

    def open_dataset(self, filename_or_obj: Any, drop_variables: Any = None,
                     **options: Any) -> xarray.Dataset:
        """With `group`, it opens the arrays GROUP_name as the variables `name`."""
        database = connect(filename_or_obj, "r")
        try:
            dataset = open_database(database, drop_variables=drop_variables, **options)
        except BaseException:
            database.close()
            raise
        dataset.set_close(database.close)
        return dataset

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if not isinstance(filename_or_obj, (str, os.PathLike)):
            return False
        try:
            with open(filename_or_obj, "rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
        except OSError:
            return False
