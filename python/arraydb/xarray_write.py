"""Stores xarray's variables as arrays. Each carries the coordinates of its own axes."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from .cells import Cells
from .errors import QueryError
from .schema import Axis
from .xarray_names import DTYPE, SINGLE, TEXT_MARK, flatten

if TYPE_CHECKING:
    from .database import Database

_EXACT = 2 ** 53  # coordinates are doubles
_SLAB_BYTES = 256 << 20
_KEPT_ENCODING = ("units", "calendar", "coordinates")


def encode_dates(dates: Cells, axis: Axis) -> Cells:
    if not axis.units or " since " not in axis.units:
        raise QueryError(f"the axis {axis.name} has no units of time, so it takes numbers")
    if dates.dtype.kind in "US" or not hasattr(dates[0], "calendar"):
        dates = dates.astype("datetime64[ns]")
    variable = xarray.Variable("time", dates, encoding={
        "units": axis.units, "calendar": axis.calendar or "standard", "dtype": np.dtype("f8")})
    return np.array(xarray.conventions.encode_cf_variable(variable).values, np.float64)


def _encode(name: Any, variable: xarray.Variable) -> xarray.Variable:
    """Times become numbers as in CF, and texts bytes. Other values stay as they are, and lazy."""
    if variable.dtype.kind in "biufcV":
        return variable
    values = np.asarray(variable.values)
    if values.dtype.kind in "US" or all(isinstance(value, str) for value in values.flat):
        is_bytes = values.dtype.kind == "S"
        texts = values if is_bytes else np.char.encode(values.astype(str), "utf-8")
        letters = np.frombuffer(texts.tobytes(), np.uint8).reshape(*values.shape, texts.itemsize)
        attrs = {**variable.attrs, TEXT_MARK: "bytes" if is_bytes else "utf-8"}
        return xarray.Variable((*variable.dims, f"{name}_letter"), letters, attrs)
    encoding = {key: value for key, value in variable.encoding.items() if key in _KEPT_ENCODING}
    plain = xarray.Variable(variable.dims, values, variable.attrs, encoding)
    encoded = xarray.conventions.encode_cf_variable(plain, name=name)
    encoded.attrs.pop("_FillValue", None)
    return encoded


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


def _write(array: Any, variable: xarray.Variable) -> None:
    """A slab at a time, since the variable may be lazy and larger than memory."""
    depths = list(variable.shape)
    for axis in range(variable.ndim):
        while depths[axis] > 1 and math.prod(depths) * variable.dtype.itemsize > _SLAB_BYTES:
            depths[axis] = 1 << (depths[axis] - 1).bit_length() - 1
    starts = (range(0, length, max(depth, 1)) for length, depth in zip(variable.shape, depths))
    for corner in itertools.product(*starts):
        key = tuple(slice(start, start + depth) for start, depth in zip(corner, depths))
        array[key] = variable[key].values


def _store(database: "Database", name: str, variable: xarray.Variable,
           indexes: dict[Any, xarray.Variable], shared: dict[str, Any]) -> None:
    attrs = {**flatten(variable.attrs), **shared}
    axes = []
    coordinates = {}
    for number, dim in enumerate(variable.dims):
        axis = Axis(str(dim))
        if dim in indexes:
            own = {**indexes[dim].attrs, DTYPE: indexes[dim].dtype.name}
            texts = {key: own.pop(key) for key in ("units", "calendar")
                     if own.get(key) and isinstance(own[key], str)}
            axis = axis._replace(**texts)
            attrs.update(flatten(own, str(dim)))
            coordinates[number] = np.array(indexes[dim].values, np.float64)
        axes.append(axis)
    array = database._create(name, variable.shape, variable.dtype, axes, coordinates, attrs,
                             _packing(variable))
    _write(array, variable)


def _is_stored(database: "Database", name: str, variable: xarray.Variable) -> bool:
    """Arrays that are stored one by one may share a coordinate, such as a height."""
    return (name in database and database[name].shape == variable.shape
            and np.array_equal(np.ma.getdata(database[name][...]), variable.values, equal_nan=True)
            and database[name].attrs.get("units") == variable.attrs.get("units"))


def store_dataset(database: "Database", dataset: xarray.Dataset, group: str | None) -> None:
    variables, attrs = xarray.conventions.encode_dataset_coordinates(dataset)
    encoded = {name: _encode(name, variable) for name, variable in variables.items()}
    used = {dim for name, variable in encoded.items() if name not in dataset.dims
            for dim in variable.dims}
    indexes = {name: variable for name, variable in encoded.items()
               if name in used and variable.dims == (name,) and _fits_axis(variable)}
    with database.transaction():
        for name, variable in encoded.items():
            variable = variable if variable.ndim else variable.set_dims([SINGLE])
            full = f"{group}_{name}" if group else str(name)
            if name in indexes or (name in dataset.coords and _is_stored(database, full, variable)):
                continue
            _store(database, full, variable, indexes, flatten(attrs, ""))
