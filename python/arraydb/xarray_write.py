"""Stores xarray's variables as arrays. Each carries the coordinates of its own axes."""

import contextlib
import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray

from .array import Array
from .cells import Cells
from .errors import QueryError
from .schema import NOTES, Axis
from .xarray_notes import LETTER, SINGLE, Notes, simplify, split_attributes, write_notes

if TYPE_CHECKING:
    from .database import Database

_EXACT = 2 ** 53  # coordinates are doubles
_SLAB_BYTES = 256 << 20
_ROLE_SIGNS = ("standard_name", "axis")  # which the library looks for as AXIS:name


class _Encoded(NamedTuple):
    variable: xarray.Variable
    notes: Notes


def encode_dates(dates: Cells, axis: Axis) -> Cells:
    if not axis.units or " since " not in axis.units:
        raise QueryError(f"the axis {axis.name} has no units of time, so it takes numbers")
    if dates.dtype.kind in "US" or not hasattr(dates[0], "calendar"):
        dates = dates.astype("datetime64[ns]")
    variable = xarray.Variable("time", dates, encoding={
        "units": axis.units, "calendar": axis.calendar or "standard", "dtype": np.dtype("f8")})
    return np.array(xarray.conventions.encode_cf_variable(variable).values, np.float64)


def _encode(name: Any, given: xarray.Variable) -> _Encoded:
    """Times become numbers as in CF, and texts bytes. Other values stay as they are, and lazy."""
    variable, notes = simplify(name, given)
    if variable.dtype.kind in "US":
        is_bytes = variable.dtype.kind == "S"
        notes["text"] = "bytes" if is_bytes else "utf-8"
        texts = variable.values if is_bytes else np.char.encode(variable.values, "utf-8")
        letters = np.frombuffer(texts.tobytes(), np.uint8).reshape(*texts.shape, texts.itemsize)
        variable = xarray.Variable((*variable.dims, f"{name}{LETTER}"), letters, variable.attrs)
    elif variable.dtype.kind in "MmO":
        encoding = {key: given.encoding[key] for key in ("units", "calendar")
                    if key in given.encoding}
        plain = xarray.Variable(variable.dims, variable.values, variable.attrs, encoding)
        variable = xarray.conventions.encode_cf_variable(plain, name=name)
        variable.attrs.pop("_FillValue", None)
    return _Encoded(variable, notes)


def _fits_axis(variable: xarray.Variable) -> bool:
    if variable.ndim != 1 or variable.dtype.kind not in "iuf" or not variable.size:
        return False
    limit = np.inf if variable.dtype.kind == "f" else _EXACT
    return bool(-limit < variable.values.min() and variable.values.max() < limit)


def _packing(variable: xarray.Variable) -> tuple[float, float]:
    """What a file had packed as integers takes no more room here."""
    if variable.dtype.kind != "f":
        return 0, 0
    encoding = variable.encoding
    return float(encoding.get("scale_factor", 0)), float(encoding.get("add_offset", 0))


def _write(array: Array, variable: xarray.Variable) -> None:
    """A slab at a time, since the variable may be lazy and larger than memory."""
    depths = list(variable.shape)
    for axis in range(variable.ndim):
        while depths[axis] > 1 and math.prod(depths) * variable.dtype.itemsize > _SLAB_BYTES:
            depths[axis] = 1 << (depths[axis] - 1).bit_length() - 1
    # If it reads this database, dask's threads would wait for our transaction for ever.
    scheduler = {"scheduler": "synchronous"} if len(array._link.arrays) > 1 else {}
    starts = (range(0, length, max(depth, 1)) for length, depth in zip(variable.shape, depths))
    for corner in itertools.product(*starts):
        key = tuple(slice(start, start + depth) for start, depth in zip(corner, depths))
        array[key] = variable[key].compute(**scheduler).values


def _find_crs(dataset: xarray.Dataset, name: Any) -> str | None:
    """The WKT of a variable's grid mapping, as CF or rioxarray gives it."""
    own = dataset.variables[name]
    mapping = own.attrs.get("grid_mapping") or own.encoding.get("grid_mapping") or "spatial_ref"
    if own.ndim < 2 or not isinstance(mapping, str) or mapping not in dataset.variables:
        return None
    attrs = dataset.variables[mapping].attrs
    if "crs_wkt" in attrs or "spatial_ref" in attrs:
        return attrs.get("crs_wkt") or attrs["spatial_ref"]
    with contextlib.suppress(ImportError, KeyError, RuntimeError):
        import pyproj
        return pyproj.CRS.from_cf(attrs).to_wkt()
    return None


def _as_text(attributes: dict[str, Any]) -> str:
    return write_notes({key: np.asarray(value).tolist() for key, value in attributes.items()})


class _Writer:
    def __init__(self, database: "Database", dataset: xarray.Dataset, group: str | None) -> None:
        self.database = database
        self.prefix = f"{group}_" if group else ""
        self.levels = {dim: list(index.names) for dim, index in dataset.indexes.items()
                       if dim in dataset.dims and index.nlevels > 1}
        self.dataset = dataset.reset_index(list(self.levels)) if self.levels else dataset
        self.encoded = {name: _encode(name, variable)
                        for name, variable in self.dataset.variables.items()}
        used = {dim for name, (variable, _) in self.encoded.items() if name not in dataset.dims
                for dim in variable.dims}
        self.indexes = {name: each for name, each in self.encoded.items() if name in used
                        and each.variable.dims == (name,) and _fits_axis(each.variable)}
        # The names of the arrays.
        self.data = {name: f"{self.prefix}{name}" for name in self.dataset.data_vars}
        self.coordinates: dict[Any, str] = {}

    def _axis(self, dim: Any, name: str) -> tuple[Axis, Notes]:
        notes: Notes = {} if name == str(dim) else {"dim": str(dim)}
        if dim not in self.indexes:
            return Axis(name), notes
        index, own = self.indexes[dim]
        attrs = dict(index.attrs)
        texts = {key: attrs.pop(key) for key in ("units", "calendar")
                 if isinstance(attrs.get(key), str) and attrs[key]}
        return Axis(name, **texts), {**own, **notes, "attrs": attrs, "stored": index.dtype.name}

    def _describe(self, name: Any) -> tuple[list[Axis], dict[str, Any], Notes]:
        variable, own = self.encoded[name]
        attrs, others = split_attributes(variable.attrs)
        notes: Notes = {**own, "attrs": others, "axes": {}, "dataset": self.dataset.attrs,
                        "levels": self.levels}
        axes: list[Axis] = []
        for number, dim in enumerate(variable.dims or [SINGLE]):
            repeats = variable.dims[:number].count(dim)
            axis, about = self._axis(dim, f"{dim}_{repeats + 1}" if repeats else str(dim))
            axes.append(axis)
            notes["axes"][axis.name] = about
        if name in self.dataset.coords:
            notes["coordinate"] = str(name)
        notes["coordinates"] = {
            str(other): stored for other, stored in self.coordinates.items()
            if set(self.dataset.variables[other].dims) <= set(variable.dims)
            and (name not in self.dataset.coords or other in variable.dims)}
        if "crs" not in variable.attrs and (crs := _find_crs(self.dataset, name)):
            attrs["crs"], notes["added"] = crs, ["crs"]
        return axes, {**attrs, NOTES: write_notes(notes)}, notes

    def _store(self, name: Any, stored: str) -> None:
        axes, attrs, notes = self._describe(name)
        variable = self.encoded[name].variable
        coordinates = {number: np.array(self.indexes[dim].variable.values, np.float64)
                       for number, dim in enumerate(variable.dims) if dim in self.indexes}
        signs = {f"{axis}:{key}": text for axis, about in notes["axes"].items()
                 for key, text in about.get("attrs", {}).items()
                 if key in _ROLE_SIGNS and isinstance(text, str) and f"{axis}:{key}" not in attrs}
        packing = _packing(variable)
        if not variable.ndim:
            variable = variable.set_dims([SINGLE])
        elif len(set(variable.dims)) < variable.ndim:
            variable = xarray.Variable([axis.name for axis in axes], variable.data)
        array = self.database._create(stored, variable.shape, variable.dtype, axes, coordinates,
                                      {**attrs, **signs}, packing)
        for sign in signs:
            del array.attrs[sign]
        _write(array, variable)

    def _holds(self, stored: str, name: Any) -> bool:
        array = self.database[stored]
        variable = self.encoded[name].variable
        if not isinstance(array, Array) or array.shape != (variable.shape or (1,)):
            return False
        values = np.atleast_1d(variable.compute(scheduler="synchronous").values)
        axes, attrs, _ = self._describe(name)
        schema = array._schema()
        return (_as_text(attrs) == _as_text(schema.attributes)
                and all(a.units == b.units for a, b in zip(axes, schema.axes))
                and np.array_equal(np.ma.getdata(array[...]), values, equal_nan=True)
                and all(np.array_equal(array.coordinates(number), self.indexes[dim].variable.values)
                        for number, dim in enumerate(variable.dims) if dim in self.indexes))

    def _store_coordinate(self, name: Any) -> None:
        """Arrays that are stored one by one share a coordinate, such as a height, if it agrees."""
        stored = wanted = f"{self.prefix}{name}"
        for number in itertools.count(2):
            if stored in self.database:
                if self._holds(stored, name):
                    break
            elif stored not in self.data.values():
                self._store(name, stored)
                break
            stored = f"{wanted}_{number}"
        self.coordinates[name] = stored

    def store(self) -> None:
        with self.database.transaction():
            # The labels of an axis go first, since other coordinates along it refer to them.
            for name in sorted(self.dataset.coords, key=lambda name: name not in self.dataset.dims):
                if name not in self.indexes:
                    self._store_coordinate(name)
            for name, stored in self.data.items():
                self._store(name, stored)


def store_dataset(database: "Database", dataset: xarray.Dataset, group: str | None) -> None:
    if not dataset.variables:
        raise QueryError("a data set with no variables has nothing to keep its attributes")
    _Writer(database, dataset, group).store()
