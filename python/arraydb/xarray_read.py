"""Arrays as xarray's variables, lazily: xarray.open_dataset("lab.adb")."""

import functools
import os
from collections import Counter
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
from .schema import NOTES, Axis, Schema, quote
from .xarray_notes import LETTER, SINGLE, Notes, read_notes, restore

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

    def __init__(self, names: dict[str, str] | None = None) -> None:
        self._names = names or {}  # of the variables, by those of their arrays
        self.variables: dict[str, xarray.Variable] = {}
        self.attrs: dict[str, Any] = {}
        self._dims: dict[str, tuple[int, xarray.Variable | None]] = {}
        self._notes: dict[str, Notes] = {}  # of each variable
        self._levels: dict[str, list[str]] = {}  # of each MultiIndex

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

    def _add_axis(self, axis: Axis, name: str, length: int, values: Cells | None,
                  notes: Notes) -> str:
        index = None
        if values is not None:
            texts = {"units": axis.units, "calendar": axis.calendar}
            attrs = {**notes.get("attrs", {}), **{key: text for key, text in texts.items() if text}}
            # xarray would round such times, if they were floats.
            is_fine = (axis.units or "").startswith(("millisec", "microsec", "nanosec"))
            stored = notes.get("stored", "i8" if is_fine else "f8")
            own = values.astype(stored if np.isfinite(values).all() else "f8")
            index = xarray.Variable("index", own if (own == values).all() else values, attrs)
        dim = self._add_dim(name, length, index)
        if index is not None:
            self._notes.setdefault(dim, notes)
        return dim

    def _renamed(self, name: str, notes: Notes) -> dict[str, str]:
        """The variables that hold an array's coordinates, by the names that those once had."""
        renamed = {own: self._names[stored] for own, stored in notes.get("coordinates", {}).items()
                   if stored in self._names}
        return {**renamed, notes["coordinate"]: name} if "coordinate" in notes else renamed

    def add(self, name: str, schema: Schema, read_coordinates: Callable[[int], Any],
            read_field: Callable[[str | None], Any]) -> None:
        attrs = schema.attributes
        notes = read_notes(attrs.pop(NOTES, None))
        self.attrs.update(notes.get("dataset", {}))
        self._levels.update(notes.get("levels", {}))
        for added in notes.get("added", []):
            attrs.pop(added, None)
        attrs = {**notes.get("attrs", {}), **attrs}
        renamed = self._renamed(name, notes)
        for place in attrs, notes.get("encoding", {}):
            if isinstance(mapping := place.get("grid_mapping"), str):
                place["grid_mapping"] = renamed.get(mapping, mapping)
        dims = []
        for number, (axis, length) in enumerate(zip(schema.axes, schema.shape)):
            own = axis.name or f"dim_{number}"
            about = notes.get("axes", {}).get(own, {})
            dim = about.get("dim", own)
            values = read_coordinates(number) if axis.coordinates else None
            dims.append(self._add_axis(axis, renamed.get(dim, dim), length, values, about))
        self._notes[name] = notes
        if "text" in notes and schema.dtype == np.uint8 and dims and dims[-1].count(LETTER):
            letters = xarray.Variable(dims, read_field(None)).values
            self.variables[name] = xarray.Variable(dims[:-1], _spell(letters, notes["text"]), attrs)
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
        decoded, attrs, coordinates = xarray.conventions.decode_cf_variables(
            self.variables, self.attrs, **options)
        variables = dict(decoded)
        uses = Counter(notes.get("coordinate") for notes in self._notes.values())
        for name, notes in self._notes.items():
            if name in variables:
                variables[name] = restore(variables[name], notes)
            # xarray would give each of two rivals to the other's arrays too.
            if "coordinate" in notes and uses[notes["coordinate"]] == 1:
                coordinates.update([name] if options.get("decode_coords", True) else [])
        dataset = xarray.Dataset(variables, attrs=attrs)
        dataset = dataset.set_coords(coordinates.intersection(variables))
        levels = {dim: names for dim, names in self._levels.items()
                  if all(name in dataset.coords and dataset[name].dims == (dim,) for name in names)}
        return dataset.set_index(levels) if levels else dataset


def open_array(array: Array) -> Any:
    builder = _Builder()
    database = array.database
    with database.snapshot():
        builder.add_stored(array.name, array)
        notes = read_notes(array._schema().attributes.get(NOTES))
        listed = {name: name for name in str(array.attrs.get("coordinates", "")).split()}
        for name, stored in {**listed, **notes.get("coordinates", {})}.items():
            if name != array.name and stored in database and isinstance(database[stored], Array):
                builder.add_stored(name, database[stored])
    dataset = builder.decode()
    return dataset[array.name] if array.name in dataset.variables else dataset


def of_result(schema: Schema, cells: Cells, coordinates: list[Cells | None]) -> Any:
    def read_field(field: str | None) -> Cells:
        part = cells[field] if field else cells
        return _with_nans(part, _nullable(part.dtype) if np.ma.is_masked(part) else part.dtype)

    builder = _Builder()
    builder.add("", schema, coordinates.__getitem__, read_field)
    dataset = builder.decode(decode_coords=False)
    return dataset if schema.dtype.names else dataset[""].rename(None)


def open_database(database: Database, group: str | None = None,
                  **options: Any) -> xarray.Dataset:
    prefix = f"{group}_" if group else ""
    with database.snapshot():
        names = {stored: stored.removeprefix(prefix) for stored in database._names(False)
                 if stored.startswith(prefix)}
        builder = _Builder(names)
        for stored, name in names.items():
            builder.add_stored(name, Array(database, stored))
    if group and not names:
        raise QueryError(f"no array's name starts with {prefix}")
    return builder.decode(**options)


def _rest(database: Database) -> None:
    database._link.close(until_needed=True)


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
        # As with netCDF, a variable that is read after close() opens the file again.
        dataset.set_close(functools.partial(_rest, database))
        return dataset

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if not isinstance(filename_or_obj, (str, os.PathLike)):
            return False
        try:
            with open(filename_or_obj, "rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
        except OSError:
            return False
