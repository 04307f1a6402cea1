"""An array's schema, in the tuples that the C module gives and takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .cells import TEXT, TYPES, Fields, Shape, code_of, dtype_of
from .errors import QueryError

OPEN_LO = 1
OPEN_HI = 2
REGULAR = 1
LISTED = 2
NOTES = "_xarray"  # the attribute of xarray_notes.py


class Outline(NamedTuple):
    origin: Shape
    shape: Shape
    fields: Fields


class Axis(NamedTuple):
    name: str | None = None
    open: int = 0
    coordinates: int = 0
    origin: float = 0
    step: float = 0
    units: str | None = None
    calendar: str | None = None


class Schema:
    def __init__(self, described: tuple[Any, Any, Any]) -> None:
        outline, axes, self._attributes = described
        self.outline = Outline(*outline)
        self.origin, self.shape, self.fields = self.outline
        self.dtype = dtype_of(self.fields)
        self.axes = [Axis(*axis) for axis in axes]

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: _read_attribute(code, value) for name, code, value in self._attributes}

    def axis_number(self, axis: int | str) -> int:
        names = [each.name for each in self.axes]
        if isinstance(axis, str) and axis in names:
            return names.index(axis)
        if isinstance(axis, str) or not -len(names) <= axis < len(names):
            raise QueryError(f"there is no axis {axis!r} among {names}")
        return axis % len(names)


def _read_attribute(code: int, value: bytes) -> Any:
    if code == TEXT:
        return value.decode(errors="surrogateescape")
    numbers = np.frombuffer(value, TYPES[code])
    return numbers[0] if len(numbers) == 1 else numbers.copy()


def as_attribute(name: str, value: Any) -> str | np.ndarray[Any, Any]:
    if isinstance(value, str):
        return value
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise QueryError(f"the attribute {name} must be text, a number or a row of numbers")
    return numbers.astype(TYPES[code_of(numbers.dtype)])


def pack_attributes(attributes: Mapping[str, Any]) -> tuple[tuple[str, int, bytes], ...]:
    values = ((name, as_attribute(name, value)) for name, value in attributes.items())
    return tuple((name, TEXT, value.encode(errors="surrogateescape")) if isinstance(value, str)
                 else (name, code_of(value.dtype), value.tobytes()) for name, value in values)


def quote(name: str) -> str:
    """A name for the array language."""
    return "`" + name.replace("\\", "\\\\").replace("`", "``") + "`"
