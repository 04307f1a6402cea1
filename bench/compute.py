"""How the peers compute: Numba on all cores over slabs of whole chunks, as they are read."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numexpr
import numpy as np

from measure import CORES, Array

THREADS = ThreadPoolExecutor(CORES)
SLAB_BYTES = 4 << 20
jit = numba.njit(nogil=True, fastmath=True, error_model="numpy")


def over_slabs(kernel: Callable[..., Any], arrays: list[Any], like: Array,
               chunks: tuple[int, ...], shares: bool) -> list[tuple[slice, Any]]:
    """The kernel's result for each slab, with the slab's place on the second axis from the end.

    `shares` says that threads may read the arrays at once. If not, one thread reads and the store
    itself uses all cores.
    """
    height = chunks[-2]
    depth = chunks[0] if like.ndim == 3 else 1
    height *= max(1, SLAB_BYTES // (depth * height * like.shape[-1] * like.itemsize))
    rows = [slice(y, min(y + height, like.shape[-2])) for y in range(0, like.shape[-2], height)]
    keys: list[tuple[slice, ...]] = [(part, slice(None)) for part in rows]
    if like.ndim == 3:
        days = [slice(t, min(t + depth, len(like))) for t in range(0, len(like), depth)]
        keys = [(part, *key) for part in days for key in keys]

    def read(key: tuple[slice, ...]) -> list[Array]:
        return [array[key] for array in arrays]

    if shares:
        results = list(THREADS.map(lambda key: kernel(*read(key)), keys))
    else:
        results = [task.result() for task in [THREADS.submit(kernel, *read(key)) for key in keys]]
    return [(key[-2], result) for key, result in zip(keys, results)]


@jit
def total(cells: Array) -> float:
    result = 0.0
    for t in range(cells.shape[0]):
        for y in range(cells.shape[1]):
            row = cells[t, y]
            for x in range(len(row)):
                result += row[x]
    return result


@jit
def total_along_time(cells: Array) -> Array:
    result = np.zeros(cells.shape[1:])
    for y in range(cells.shape[1]):
        sums = result[y]
        for t in range(cells.shape[0]):
            row = cells[t, y]
            for x in range(len(row)):
                sums[x] += row[x]
    return result


@jit
def count_green(red: Array, nir: Array) -> int:
    """Without the division, which is quicker, and exact where the index is just 0.2."""
    count = 0
    for y in range(red.shape[0]):
        reds, nirs = red[y], nir[y]
        in_row = np.int32(0)
        for x in range(len(reds)):
            in_row += np.int32(2 * np.int32(nirs[x]) > 3 * np.int32(reds[x]))
        count += int(in_row)
    return count


def count_green_numexpr(red: Array, nir: Array) -> int:
    return int(np.count_nonzero(numexpr.evaluate("(nir - red) / (nir + red) > 0.2")))
