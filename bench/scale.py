"""The rows for scale: the band, shrunk by each method."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.ndimage
import xarray

import compute
from context import Context
from measure import Array, Result, best_time
from rows import require

BILINEAR_FACTOR = 3 / 8  # so that slabs of whole chunks need no halo


def nearest(cells: Array) -> Array:
    return np.ascontiguousarray(cells[::2, ::2])


def mean(cells: Array) -> Array:
    """Sums of strided rows, which are quicker than a reshape and a mean."""
    rows = cells[0::4].astype(np.float32)
    for offset in 1, 2, 3:
        rows += cells[offset::4]
    return (rows[:, 0::4] + rows[:, 1::4] + rows[:, 2::4] + rows[:, 3::4]) / np.float32(16)


def bilinear(cells: Array) -> Array:
    for axis in 0, 1:
        count = round(cells.shape[axis] * BILINEAR_FACTOR)
        places = (np.arange(count) + 0.5) / BILINEAR_FACTOR - 0.5
        below = places.astype(int)
        share = np.expand_dims((places - below).astype(np.float32), 1 - axis)
        cells = cells.take(below, axis) * (1 - share) + cells.take(below + 1, axis) * share
    return cells


def mean_with_xarray(cells: Array) -> Array:
    windows: Any = xarray.DataArray(cells).coarsen(dim_0=4, dim_1=4)
    return windows.mean().values


def bilinear_with_scipy(cells: Array) -> Array:
    return scipy.ndimage.zoom(
        cells, BILINEAR_FACTOR, np.float32, order=1, mode="nearest", grid_mode=True)


@dataclass
class Method:
    title: str
    query: str
    with_numpy: Callable[[Array], Array]
    others: dict[str, Callable[[Array], Array]]


METHODS = [
    Method("scale by 1/2, nearest", "scale(red, 0.5)", nearest, {}),
    Method("scale by 1/4, mean", "scale(red, 0.25, 'mean')", mean, {"xarray": mean_with_xarray}),
    Method("scale by 3/8, bilinear", f"scale(red, {BILINEAR_FACTOR}, 'bilinear')", bilinear,
           {"SciPy": bilinear_with_scipy}),
]


def time_peers(context: Context, method: Method, result: Result,
               check: Callable[[Array], None]) -> None:
    """Blosc2's own strided read is left out: it was behind the best peer, and can stall."""
    cells = context.data("red")
    for store in context.stores:
        prepare = partial(context.peer_array, store, "red")
        chunks = context.layout(store, "red").chunks
        time = best_time(
            prepare,
            lambda a: compute.over_slabs(method.with_numpy, [a], cells, chunks, store.shares),
            lambda slabs: check(np.concatenate([part for _, part in slabs])))
        result.add(store.name + ", NumPy", time, store.compresses)
    for name, work in {"NumPy": method.with_numpy, **method.others}.items():
        time = best_time(partial(nullcontext, cells), work, check)
        result.add(name + " in memory", time, is_bar=False)


def results(context: Context) -> Iterator[Result]:
    for method in METHODS:
        expected = method.with_numpy(context.data("red"))

        def check(answer: Array) -> None:
            require(answer.shape == expected.shape)
            require(np.allclose(answer, expected, rtol=1e-6, atol=0))

        result = Result(method.title, 3)
        if context.stores:
            time_peers(context, method, result, check)
        if context.library:
            result.ours = best_time(
                lambda: context.database("red"),
                lambda database: database.select(method.query, expected.dtype), check)
        yield result
