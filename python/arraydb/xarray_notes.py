"""What xarray has and an array has not. It is kept as JSON in one attribute, which exports omit.

    attrs, dataset    the attributes that are no text or row of numbers, and the data set's
    axes              for each axis: its `attrs`, the `stored` type, and the `dim` if that repeats
    coordinates       the array that holds each further coordinate, whose `coordinate` is its name
    levels            of each MultiIndex
    added             the attributes that the variable did not have
    text              the encoding, if the last axis spells texts

The rest undo simplify().
"""

import datetime
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas
import xarray

from .errors import QueryError
from .schema import NOTES

Notes = dict[str, Any]

SINGLE = "_single"  # the one axis of a variable that has none
LETTER = "_letter"  # ends the name of the axis that spells texts
_NUMPY = "__numpy__"
_BYTES = "__bytes__"
_KEPT_ENCODING = ("bounds", "grid_mapping")


# ---- As JSON ----

def _to_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return {_BYTES: value.hex()}
    if isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None:
        value = np.datetime64(value)
    if not isinstance(value, (np.ndarray, np.generic)):
        raise QueryError(f"an attribute cannot hold {value!r}")
    plain = value.astype(np.int64) if value.dtype.kind in "Mm" else value
    return {_NUMPY: [value.dtype.str, plain.tolist()]}


def _from_json(members: dict[str, Any]) -> Any:
    if _BYTES in members:
        return bytes.fromhex(members[_BYTES])
    if _NUMPY in members:
        dtype, values = members[_NUMPY]
        return np.array(values, dtype)[()]
    return members


def write_notes(notes: Notes) -> str:
    filled = {key: notes[key] for key in sorted(notes) if not _is_empty(notes[key])}
    return json.dumps(filled, default=_to_json)


def _is_empty(value: Any) -> bool:
    return isinstance(value, dict) and not value


def read_notes(text: Any) -> Notes:
    try:
        notes = json.loads(text or "{}", object_hook=_from_json)
    except (TypeError, ValueError):
        notes = None
    if not isinstance(notes, dict):
        raise QueryError(f"the attribute {NOTES} is not as this package writes it")
    return notes


def _is_plain(value: Any) -> bool:
    """Whether an array's attribute gives it back as it is."""
    if isinstance(value, (list, tuple)) and not all(map(np.isscalar, value)):
        return False
    numbers = np.asarray(value)
    return isinstance(value, str) or (
        numbers.dtype.kind in "biuf" and (numbers.ndim == 0 or numbers.shape > (1,))
        and numbers.ndim < 2)


def split_attributes(attrs: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for the array, and those for its notes."""
    plain = {key: value for key, value in attrs.items()
             if isinstance(key, str) and key not in ("", NOTES) and _is_plain(value)}
    return plain, {str(key): value for key, value in attrs.items() if key not in plain}


# ---- The types of pandas ----

def _simplify_objects(name: Any, values: Any, notes: Notes) -> Any:
    is_missing = pandas.isna(values)
    known = values[~is_missing]
    if all(isinstance(value, str) for value in known):
        notes["missing"] = np.flatnonzero(is_missing).tolist()
        return np.where(is_missing, "", values).astype(str)
    if all(isinstance(value, pandas.Interval) for value in values.flat) and values.ndim == 1:
        intervals = pandas.IntervalIndex(values)
        notes["intervals"] = [intervals.left.to_numpy(), intervals.right.to_numpy(),
                              intervals.closed]
        return intervals.mid.to_numpy()
    if all(isinstance(value, datetime.datetime) for value in known) and values.ndim == 1:
        times = pandas.DatetimeIndex(values)
        if times.tz is not None:
            notes["zone"] = str(times.tz)
        return (times if times.tz is None else times.tz_convert(None)).to_numpy()
    if all(hasattr(value, "calendar") for value in known):
        return values
    numbers = np.array(np.where(is_missing, np.nan, values).tolist())
    if numbers.dtype.kind not in "biufc":
        raise QueryError(f"{name} must hold one of numbers, times, intervals or texts")
    return numbers


def simplify(name: Any, variable: xarray.Variable) -> tuple[xarray.Variable, Notes]:
    """In a type of NumPy's, or as cftime's dates."""
    notes: Notes = {"encoding": {key: variable.encoding[key] for key in _KEPT_ENCODING
                                 if key in variable.encoding}}
    dtype = variable.dtype
    if isinstance(dtype, np.dtype) and dtype.kind not in "OT":
        return variable.to_base_variable(), notes
    if isinstance(dtype, pandas.CategoricalDtype) and dtype.categories.inferred_type != "interval":
        notes["categories"] = [dtype.categories.to_numpy(), bool(dtype.ordered)]
    values = _simplify_objects(name, np.asarray(variable.data, object), notes)
    return xarray.Variable(variable.dims, values, variable.attrs), notes


def _restored_values(variable: xarray.Variable, notes: Notes) -> Any:
    """None where nothing changes. A query may have cut the variable since the notes were made."""
    values: Any = None
    if "missing" in notes and variable.dtype.kind == "U":
        values = variable.values.astype(object)
        places = [place for place in notes["missing"]
                  if place < values.size and not values.flat[place]]
        values.flat[places] = np.nan
    if variable.ndim != 1:
        return values
    if "categories" in notes:
        return pandas.Categorical(variable.values if values is None else values,
                                  *notes["categories"])
    if "intervals" in notes:
        intervals = pandas.IntervalIndex.from_arrays(*notes["intervals"])
        found = intervals.mid.get_indexer_for(variable.values)
        fits = len(found) == variable.size and (found >= 0).all()
        return intervals[found] if fits else None
    if "zone" in notes and variable.dtype.kind == "M":
        return pandas.DatetimeIndex(variable.values, tz="UTC").tz_convert(notes["zone"])
    return values


def restore(variable: xarray.Variable, notes: Notes) -> xarray.Variable:
    values = _restored_values(variable, notes)
    if values is not None:
        variable = xarray.Variable(variable.dims, values, variable.attrs, variable.encoding)
    variable.encoding.update(notes.get("encoding", {}))
    return variable
