"""Cell types as NumPy's types, and nulls as masks."""

import functools
from typing import Any

import numpy as np
import numpy.typing as npt

from .errors import QueryError

Cells = npt.NDArray[Any]
Shape = tuple[int, ...]
Fields = tuple[tuple[str | None, int], ...]

# In the order of arraydb_type.
TYPES = dict(enumerate(map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split()), start=1))
CODES = {dtype: code for code, dtype in TYPES.items()}
TEXT = 12
BLOB = 13
TIME = 16
GEOMETRY = 17


def code_of(dtype: np.dtype[Any]) -> int:
    code = CODES.get(np.dtype("f4") if dtype == np.float16 else dtype.newbyteorder("="))
    if code is None:
        raise QueryError(f"a cell is a number, a bool or a flat struct of them, not {dtype}")
    return code


def fields_of(dtype: np.dtype[Any]) -> Fields:
    if dtype.kind == "c":
        part = code_of(np.empty(0, dtype).real.dtype)
        return (("re", part), ("im", part))
    if dtype.names is None:
        return ((None, code_of(dtype)),)
    return tuple((name, code_of(dtype[name])) for name in dtype.names)


@functools.lru_cache(maxsize=256)
def dtype_of(fields: Fields) -> np.dtype[Any]:
    if fields[0][0] is None:
        return TYPES[fields[0][1]]
    for dtype in map(np.dtype, ["c8", "c16"]):
        if fields == fields_of(dtype):
            return dtype
    return np.dtype([(name, TYPES[code]) for name, code in fields])


# ---- From the library ----

def empty_nulls(shape: Shape, dtype: np.dtype[Any]) -> Cells | None:
    """Room for the library's nulls, which floats do without."""
    return None if dtype.kind in "fc" else np.empty(shape, np.ma.make_mask_descr(dtype))


def masked(cells: Cells, nulls: Cells | None, is_full: bool = False) -> Cells:
    """The cells, as a masked array if any is null. `is_full` says that none is."""
    if is_full:
        return cells
    if cells.dtype.kind in "fc" and cells.size:
        least = cells.min()  # a NaN if any is
        nulls = np.isnan(cells) if least != least else None
    if nulls is None or not nulls.reshape(-1).view(bool).any():
        return cells
    return np.ma.MaskedArray(cells, nulls)


# ---- To the library ----

def as_cells(value: Any, dtype: np.dtype[Any]) -> Cells:
    """An array of any type, unless only `dtype` can make sense of the value."""
    if value is None or value is np.ma.masked:
        return np.ma.masked_all((), dtype)
    is_tuples = dtype.names is not None and not isinstance(value, np.ndarray)
    return np.asanyarray(value, dtype if is_tuples else None)


def _convert(values: Cells, nulls: Cells | None, dtype: np.dtype[Any]) -> tuple[Cells, Any]:
    """NumPy would wrap a number that does not fit, and make one up for a NaN."""
    if values.dtype.kind not in "biuf" + ("c" if dtype.kind == "c" else ""):
        raise QueryError(f"cells of {dtype} cannot hold values of {values.dtype}")
    if values.dtype.kind == "f" and dtype.kind in "biu":
        nulls = np.isnan(values) if nulls is None else nulls | np.isnan(values)
    if dtype.kind in "iu" and not np.can_cast(values.dtype, dtype):
        values = values if nulls is None else np.where(nulls, values.dtype.type(0), values)
        limits = np.iinfo(dtype)
        for extreme in (values.min().item(), values.max().item()) if values.size else ():
            if not limits.min - 1 < extreme < limits.max + 1:
                raise QueryError(f"{extreme} does not fit in {dtype}")
    return np.asarray(values, dtype, order="C"), nulls


def for_library(value: Cells, dtype: np.dtype[Any]) -> tuple[Cells, Cells | None]:
    """The cells and nulls in the library's layout, with no copy if they have it already."""
    data = np.ma.getdata(value, subok=False)
    mask = np.ma.getmaskarray(value) if isinstance(value, np.ma.MaskedArray) else None
    if dtype.names is None:
        cells, nulls = _convert(data, mask, dtype)
        if nulls is not None and dtype.kind == "c":
            nulls = np.stack([nulls, nulls], axis=-1)
        return cells, None if nulls is None else np.asarray(nulls, order="C")
    if data.dtype == dtype and mask is None:
        return np.asarray(data, order="C"), None
    given = data.dtype.names
    if given is not None and sorted(given) != sorted(dtype.names):
        raise QueryError(f"the fields are {', '.join(dtype.names)}, not {', '.join(given)}")
    cells = np.empty(data.shape, dtype)
    nulls = np.zeros(data.shape, np.ma.make_mask_descr(dtype))
    for name in dtype.names:
        part = name if given else ...
        absent = None if mask is None else mask[part]
        cells[name], absent = _convert(data[part], absent, dtype[name])
        nulls[name] = False if absent is None else absent
    return cells, nulls
