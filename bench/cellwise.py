"""The rows that compute a whole array or a histogram: convolution, `case`, `sin` and `exp`.

arraydb starts from its compressed file. Each row has two lines: one against peers that start from
theirs, and one against peers that have the cells in memory already. All deliver a NumPy array.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import blosc2
import numexpr
import numpy as np
from scipy import ndimage

from compute import THREADS, over_slabs
from context import Context
from measure import Array, Result, best_time
from rows import require, whole
from stores import Blosc2, Store

TARGET = 3
SLAB_CELLS = 1 << 19
Work = Callable[[Any], Any]


def slabs(cells: Array) -> list[slice]:
    height = max(1, SLAB_CELLS // cells[0].size)
    return [slice(start, start + height) for start in range(0, len(cells), height)]


class Row:
    title: str
    name: str
    query: str
    dtype: Any = np.float32
    tolerance = 0.0
    formula = ""  # in `a`, for numexpr and Blosc2, if each cell needs no other
    suits_numexpr = True
    library = "NumPy"

    def fill(self, cells: Array, rows: slice, out: Array) -> None:
        raise NotImplementedError

    def with_library(self, cells: Array) -> Any:
        """On all cores, a cache-sized slab at a time, which is quicker than a single call."""
        out = np.empty(cells.shape, self.dtype)
        list(THREADS.map(lambda rows: self.fill(cells, rows, out), slabs(cells)))
        return out

    def in_one_call(self, cells: Array) -> Any:
        out = np.empty(cells.shape, self.dtype)
        self.fill(cells, slice(0, len(cells)), out)
        return out

    def constants(self) -> dict[str, Any]:
        return {}

    def with_numexpr(self, cells: Array) -> Any:
        return numexpr.evaluate(self.formula, {"a": cells, **self.constants()})

    def with_blosc2(self, array: Any) -> Any:
        return blosc2.lazyexpr(self.formula, {"a": array, **self.constants()})[:]

    def results(self, context: Context) -> Iterator[Result]:
        cells = context.data(self.name)
        expected = self.with_library(cells)

        def check(answer: Array) -> None:
            require(answer.shape == expected.shape and answer.itemsize == expected.itemsize)
            require(all(THREADS.map(
                lambda rows: np.max(np.abs(answer[rows] - expected[rows])) <= self.tolerance,
                slabs(expected))))

        stored = Result(self.title, TARGET)
        if context.library:
            stored.ours = best_time(partial(context.database, self.name),
                                    lambda database: database.select(self.query, self.dtype), check)
        loaded = Result("the same, peers' cells in memory", TARGET, stored.ours)
        if context.stores:
            self._time_peers(context, stored, loaded, check)
        yield from (stored, loaded)

    def _time_peers(self, context: Context, stored: Result, loaded: Result,
                    check: Callable[[Array], None]) -> None:
        cells = context.data(self.name)
        in_memory = partial(nullcontext, cells)
        works: dict[str, Work] = {self.library + " in threads": self.with_library,
                                  self.library: self.in_one_call}
        if self.suits_numexpr:
            works["numexpr"] = self.with_numexpr
        for name, work in works.items():
            loaded.add(name, best_time(in_memory, work, check))
        quickest = min(loaded.peers, key=lambda name: loaded.peers[name])
        store = next(store for store in context.stores if isinstance(store, Blosc2))
        in_file = partial(context.peer_array, store, self.name)
        stored.add(f"Blosc2, {quickest}",
                   best_time(in_file, lambda array: works[quickest](array[whole(cells)]), check))
        if not self.formula:
            return
        stored.add("Blosc2", best_time(in_file, self.with_blosc2, check))
        for other in context.stores:
            time = best_time(partial(context.peer_array, other, self.name),
                             partial(self._as_read, context, other), check)
            stored.add(f"{other.name}, NumPy", time, other.compresses)

    def _as_read(self, context: Context, store: Store, array: Any) -> Array:
        """Computes each slab as it is read, so that the cells are never all in memory."""
        cells = context.data(self.name)
        out = np.empty(cells.shape, self.dtype)
        over_slabs(lambda slab, key: self.fill(slab, slice(None), out[key]), [array, np.s_], cells,
                   context.layout(store, self.name).chunks, store.shares)
        return out


class Sin(Row):
    title = "sin of the cube"
    name = "cube"
    query = "sin(cube)"
    formula = "sin(a)"
    tolerance = 2e-7

    def fill(self, cells: Array, rows: slice, out: Array) -> None:
        np.sin(cells[rows], out=out[rows])


class Exp(Row):
    title = "exp of the cube"
    name = "cube"
    query = "exp(cube * -0.01f)"
    formula = "exp(a * rate)"
    tolerance = 5e-8

    def constants(self) -> dict[str, Any]:
        return {"rate": np.float32(-0.01)}

    def fill(self, cells: Array, rows: slice, out: Array) -> None:
        np.exp(np.multiply(cells[rows], -0.01, out=out[rows]), out=out[rows])


class Case(Row):
    title = "case over the cube"
    name = "cube"
    query = "case when cube > 280f then cube - 280f else cube / 2f end"
    formula = "where(a > 280, a - 280, a / 2)"

    def fill(self, cells: Array, rows: slice, out: Array) -> None:
        a = cells[rows]
        np.divide(a, 2, out=out[rows])
        np.subtract(a, 280, out=out[rows], where=a > 280)


class Convolution(Row):
    title = "3 x 3 convolution of the band"
    name = "red"
    query = "convolve(red, <[0:2, 0:2] 1, 2, 3; 4, -9, 5; 6, 7, 8>)"
    library = "SciPy"
    weights = np.array([[1, 2, 3], [4, -9, 5], [6, 7, 8]], np.float32)

    def fill(self, cells: Array, rows: slice, out: Array) -> None:
        first = max(rows.start - 1, 0)
        sums = ndimage.convolve(cells[first:rows.stop + 1], self.weights, np.float32)
        out[rows] = sums[rows.start - first:rows.stop - first]

    def in_one_call(self, cells: Array) -> Any:
        return ndimage.convolve(cells, self.weights, np.float32)

    def constants(self) -> dict[str, Any]:
        return {f"w{i}": weight for i, weight in enumerate(self.weights[::-1, ::-1].flat)}

    def with_numexpr(self, cells: Array) -> Any:
        padded = np.pad(cells, 1, "symmetric")
        height, width = cells.shape
        views = {f"a{3 * y + x}": padded[y:y + height, x:x + width]
                 for y in range(3) for x in range(3)}
        return numexpr.evaluate(" + ".join(f"w{i} * a{i}" for i in range(9)),
                                {**views, **self.constants()})


class Histogram(Row):
    title = "histogram of the cube, 100 bins"
    name = "cube"
    query = "histogram(cube, 100, 200, 320)"
    dtype = np.int64
    suits_numexpr = False

    def in_one_call(self, cells: Array) -> Any:
        return np.histogram(cells, 100, (200, 320))[0]

    def with_library(self, cells: Array) -> Any:
        return sum(THREADS.map(lambda rows: self.in_one_call(cells[rows]), slabs(cells)))


class ValueCounts(Histogram):
    title = "count of each value in the band"
    name = "red"
    query = "histogram(red)"

    def in_one_call(self, cells: Array) -> Any:
        return np.bincount(cells.ravel(), minlength=1 << 16)
