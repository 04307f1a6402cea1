"""NumPy's index rules, turned into the library's selections."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .cells import Cells, Shape

_ALL = slice(None)
_BACKWARDS = slice(None, None, -1)
_SLAB_BYTES = 64 << 20


def _refuse_bounds(index: Any, axis: int, length: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")


def _understand(item: Any) -> Any:
    """An int or an array of ints or bools, for what is no slice, None or Ellipsis."""
    indexes = np.asarray(item)
    if indexes.dtype == object and indexes.ndim == 0 and hasattr(item, "__index__"):
        return operator.index(item)
    if indexes.size == 0 and not isinstance(item, np.ndarray):
        indexes = indexes.astype(np.int64)
    if indexes.dtype.kind not in "biu" or (indexes.dtype.kind == "b" and indexes.ndim == 0):
        raise IndexError("an index is an integer, a slice, an ellipsis, None, or an array of "
                         f"integers or bools, not {item!r}")
    return operator.index(indexes) if indexes.ndim == 0 else indexes


class Selection:
    """The library gives the listed points first, then the sliced axes, all forwards."""

    __slots__ = ("picks", "shape", "is_scalar", "_flips", "_points", "_place", "_lengths")

    def __init__(self, key: Any, origin: Shape, lengths: Shape) -> None:
        self.picks: list[Any] = []
        self.shape: list[int] = []  # in the library's order
        self._flips: list[int] = []
        self._points: Shape | None = None
        self._place = 0  # where NumPy has the axes of the points
        self._lengths = lengths
        items = key if isinstance(key, tuple) else (key,)
        self.is_scalar = len(items) == len(lengths)
        for item in items:
            if type(item) is not slice and type(item) is not int:
                self._add_any(items, origin)
                return
        if len(items) > len(lengths):
            raise self._refuse_count(len(items))
        for item, first, length in zip(items + (_ALL,) * len(lengths), origin, lengths):
            self._add_plain(item, first, length)

    def _refuse_count(self, count: int) -> IndexError:
        return IndexError(f"{count} indexes are too many for {len(self._lengths)} axes")

    def _add_plain(self, item: slice | int, first: int, length: int) -> None:
        if isinstance(item, int):
            if not -length <= item < length:
                raise _refuse_bounds(item, len(self.picks), length)
            self.picks.append((first + item % length, 1, 1))
            return
        start, stop, step = item.indices(length)
        count = len(range(start, stop, step))
        if step < 0:
            self._flips.append(len(self.shape))
            start += step * (count - 1)
        self.picks.append((first + start, abs(step), count) if count > 1
                          else (first + max(start, 0) * count, 1, count))
        self.shape.append(count)
        self.is_scalar = False

    def _add_list(self, indexes: Cells, origin: Shape) -> None:
        axis = len(self.picks)
        if indexes.dtype.kind == "b":
            if indexes.shape != self._lengths[axis:axis + indexes.ndim]:
                raise IndexError(f"a mask of shape {indexes.shape} does not fit {self._lengths}")
            self.picks += [hits + first for hits, first in zip(indexes.nonzero(), origin[axis:])]
            return
        length = self._lengths[axis]
        for extreme in (int(indexes.min()), int(indexes.max())) if indexes.size else ():
            if not -length <= extreme < length:
                raise _refuse_bounds(extreme, axis, length)
        indexes = indexes.astype(np.int64)
        self.picks.append(np.where(indexes < 0, indexes + length, indexes) + origin[axis])

    def _add_any(self, given: tuple[Any, ...], origin: Shape) -> None:
        items = [item if item is None or item is ... or isinstance(item, slice)
                 else _understand(item) for item in given]
        used = sum(item.ndim if isinstance(item, np.ndarray) and item.dtype.kind == "b" else 1
                   for item in items if item is not None and item is not ...)
        ellipses = sum(item is ... for item in items)
        if ellipses > 1:
            raise IndexError("an index can have only one ellipsis")
        if used > len(origin):
            raise self._refuse_count(used)
        self.is_scalar = len(items) == len(origin) and all(type(item) is int for item in items)
        advanced = []  # each one's place in the key, and in the result
        for place, item in enumerate(items if ellipses else items + [...]):
            if isinstance(item, (int, np.ndarray)):
                advanced.append((place, len(self.shape)))
            if item is None:
                self.shape.append(1)
            elif isinstance(item, np.ndarray):
                self._add_list(item, origin)
            else:
                for each in [_ALL] * (len(origin) - used) if item is ... else [item]:
                    self._add_plain(each, origin[len(self.picks)], self._lengths[len(self.picks)])
        self._join_lists(advanced)

    def _join_lists(self, advanced: list[tuple[int, int]]) -> None:
        listed = [axis for axis, pick in enumerate(self.picks) if not isinstance(pick, tuple)]
        if not listed:
            return
        try:
            lists = np.broadcast_arrays(*(self.picks[axis] for axis in listed))
        except ValueError as error:
            raise IndexError(f"the arrays of indexes do not broadcast: {error}") from None
        for axis, indexes in zip(listed, lists):
            self.picks[axis] = np.array(indexes, np.int64, order="C").reshape(-1)
        self._points = points = lists[0].shape
        self._flips = [axis + len(points) for axis in self._flips]
        self.shape[:0] = points
        are_adjacent = advanced[-1][0] - advanced[0][0] == len(advanced) - 1
        self._place = advanced[0][1] if are_adjacent else 0

    def _flip(self, cells: Cells) -> Cells:
        return cells[tuple(_BACKWARDS if axis in self._flips else _ALL
                           for axis in range(len(self.shape)))]

    def _point_axes(self, start: int) -> list[int]:
        return list(range(start, start + len(self._points or ())))

    def arrange(self, cells: Cells) -> Any:
        """From the library's order to NumPy's."""
        if self._flips:
            cells = self._flip(cells)
        if self._place:
            cells = np.moveaxis(cells, self._point_axes(0), self._point_axes(self._place))
        return cells[()] if self.is_scalar else cells

    def _spread(self, value: Cells) -> Cells:
        """A value that is assigned, broadcast and in the library's order, as a view."""
        shape = np.shape(self.arrange(np.broadcast_to(False, self.shape)))
        while value.ndim > len(shape) and value.shape[0] == 1:
            value = value.reshape(value.shape[1:])
        value = np.broadcast_to(value, shape)
        if self._place:
            value = np.moveaxis(value, self._point_axes(self._place), self._point_axes(0))
        return self._flip(value) if self._flips else value

    def slabs(self, value: Cells, dtype: np.dtype[Any]) -> Iterator[tuple[list[Any], Cells]]:
        """The picks and the values to assign, in parts that are small if they must be copied."""
        spread = self._spread(np.ma.getdata(value, subok=False))
        is_ready = spread.dtype == dtype and spread.flags.c_contiguous
        if isinstance(value, np.ma.MaskedArray):
            spread = np.ma.MaskedArray(spread, self._spread(np.ma.getmaskarray(value)))
        size = math.prod(self.shape) * dtype.itemsize
        if is_ready or size <= _SLAB_BYTES or self._points is not None:
            yield self.picks, spread
            return
        spread = spread.reshape([count for _, _, count in self.picks])
        axis = next(axis for axis, count in enumerate(spread.shape) if count > 1)
        first, step, count = self.picks[axis]
        depth = 1 << int(math.log2(max(1, count * _SLAB_BYTES // size)))  # so that tiles are whole
        for start in range(0, count, depth):
            pick = (first + start * step, step, min(depth, count - start))
            yield ([*self.picks[:axis], pick, *self.picks[axis + 1:]],
                   spread[(_ALL,) * axis + (slice(start, start + depth),)])
