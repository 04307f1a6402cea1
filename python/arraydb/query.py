"""The parameters and results of the array language."""

import datetime
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .cells import TYPES, Cells, code_of, dtype_of, empty_nulls, fields_of, for_library, masked
from .errors import QueryError
from .link import Link
from .schema import Schema

_STATEMENT = re.compile(
    r"(\s|--[^\n]*+|//[^\n]*+|/\*.*?\*/)*+(select|create|drop|alter|update|insert|delete|explain|"
    r"show|begin|commit|rollback|savepoint|release)\b", re.IGNORECASE | re.DOTALL)
_SELECT = "select "

Finisher = Callable[[Schema, Cells, list[Cells | None]], Any]


def as_npy(value: Cells) -> bytes:
    if np.ma.is_masked(value):
        if value.dtype.kind not in "fc":
            raise QueryError(f"a parameter of {value.dtype} cannot have nulls here")
        value = np.ma.filled(value, np.nan)
    out = io.BytesIO()
    np.save(out, np.asarray(value, dtype_of(fields_of(value.dtype))), allow_pickle=False)
    return out.getvalue()


def _parameter(value: Any) -> Any:
    if value is np.ma.masked:
        return None
    if value is None or type(value) in (int, float, str, bytes):
        return value
    if isinstance(value, (datetime.date, np.datetime64)):
        return str(value)
    if isinstance(value, str) or hasattr(value, "wkb"):
        return getattr(value, "wkb", None) or str(value)
    cells = np.asanyarray(value)
    if len(fields_of(cells.dtype)) > 1 or cells.dtype.names:
        return as_npy(cells)
    code = code_of(cells.dtype)
    return (code, (0,) * cells.ndim, cells.shape, *for_library(cells, TYPES[code]))


def run(link: Link, text: str, parameters: tuple[Any, ...],
        finish: Finisher | None = None) -> list[Any]:
    """The rows of the last statement. `finish` takes each array with its coordinates."""
    def allocate(described: Any) -> tuple[Any, ...]:
        schema = Schema(described)
        coordinates = [np.empty(length) if finish and axis.coordinates else None
                       for axis, length in zip(schema.axes, schema.shape)]
        return (np.empty(schema.shape, schema.dtype), empty_nulls(schema.shape, schema.dtype),
                coordinates, schema)

    def result(value: Any) -> Any:
        if not isinstance(value, tuple):
            return value
        cells, nulls, coordinates, schema = value
        if finish:
            return finish(schema, masked(cells, nulls), coordinates)
        return masked(cells, nulls) if schema.shape else masked(cells, nulls)[()]

    start = "" if _STATEMENT.match(text) else _SELECT
    bound = tuple(map(_parameter, parameters))
    try:
        with link.turn() as handle:
            rows = handle.query(start + text, bound, allocate)
    except QueryError as error:
        if error.offset is not None:
            error.offset = max(0, error.offset - len(start))
            error.add_note(_point_at(text, error.offset))
        raise
    return [result(row[0]) if len(row) == 1 else tuple(map(result, row)) for row in rows]


def _point_at(text: str, offset: int) -> str:
    before = text.encode()[:offset].decode(errors="ignore")
    start = before.rpartition("\n")[2][-60:]
    rest = text[len(before):].partition("\n")[0][:60]
    return f"  {start}{rest}\n  {' ' * len(start)}^"
