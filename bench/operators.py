"""Every operator of the array language beside NumPy or SciPy, on small and on large inputs.

arraydb parses the text and starts from its compressed file; the peer has the cells in memory and
makes one plain call. Both deliver a NumPy array. The rows have no target: they are there to show
cliffs.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from context import Context
from measure import Array, Result, best_time
from rows import require

SIDES = {"small": 100, "large": 3001}
PATIENCE = 0.03
DEPTH = 12
BOX = np.ones((3, 3), np.float32)


class Inputs:
    """`f` and `g` are float32, `m` is `f` with a third missing, `u` and `v` are uint16, `c` is a
    float32 cube, `k` holds ten classes as uint8, and `t` is a table to look them up in."""

    def __init__(self, context: Context, side: int) -> None:
        self.u, self.v = (band[:side, :side].copy() for band in context.bands)
        self.n = len(self.u)
        self.f = self.u * np.float32(0.001) + np.float32(0.5)
        self.g = self.v * np.float32(0.001) + np.float32(0.5)
        self.m = np.where(self.u < np.quantile(self.u, 1 / 3), np.float32(np.nan), self.f)
        third = self.n // 3
        self.c = np.stack([self.f[step:step + third, :third] for step in range(DEPTH)])
        self.k = (self.u % 10).astype(np.uint8)
        self.t = np.linspace(0, 1, 10, dtype=np.float32)


def every_other(cells: Array) -> Array:
    index = np.arange(len(cells) // 2) * len(cells) // (len(cells) // 2)
    return cells[np.ix_(index, index)]


def halved(cells: Array) -> Array:
    half = len(cells) // 2
    return cells[:2 * half, :2 * half].reshape(half, 2, half, 2).mean((1, 3))


def class_means(x: Inputs) -> Array:
    return np.bincount(x.k.ravel(), x.f.ravel()) / np.bincount(x.k.ravel())


def rolling_mean(cells: Array) -> Array:
    sums = np.cumsum(cells, 0, np.float64)
    sums[5:] -= sums[:-5].copy()
    return sums[4:] / 5


def triangle(x: Inputs) -> Array:
    return np.where(np.tri(x.n, dtype=bool), x.f, np.float32(np.nan))


# In a query, N is the last index, H that of half the side, and E the last of an even side.
OPERATORS: dict[str, Callable[[Inputs], Any]] = {
    "f + g": lambda x: x.f + x.g,
    "u + v": lambda x: np.add(x.u, x.v, dtype=np.uint32),
    "(int32) u * 3 - v": lambda x: x.u * np.int32(3) - x.v,
    "f / g": lambda x: x.f / x.g,
    "div(u, 7)": lambda x: x.u // np.int32(7),
    "mod(u, 7)": lambda x: x.u % np.int32(7),
    "pow(f, g)": lambda x: x.f ** x.g,
    "sqrt(f)": lambda x: np.sqrt(x.f),
    "ln(f)": lambda x: np.log(x.f),
    "tanh(f)": lambda x: np.tanh(x.f),
    "atan2(f, g)": lambda x: np.arctan2(x.f, x.g),
    "floor(f)": lambda x: np.floor(x.f),
    "f max g": lambda x: np.maximum(x.f, x.g),
    "(char) f": lambda x: x.f.astype(np.uint8),
    "f > 9 and u < 12000": lambda x: (x.f > 9) & (x.u < 12000),
    "bit(u, 3)": lambda x: x.u & 8 != 0,
    "case when f > g then f else -g end": lambda x: np.where(x.f > x.g, x.f, -x.g),
    "coalesce(m, g)": lambda x: np.where(np.isnan(x.m), x.g, x.m),
    "f overlay (g * (u > 9000))": lambda x: np.where(x.u > 9000, x.g, x.f),
    "(complex(f, g) * complex(g, f)).im": lambda x: (
        (x.f + np.complex128(1j) * x.g) * (x.g + np.complex128(1j) * x.f)).imag,
    "f - f[0, *:*]": lambda x: x.f - x.f[0],
    "c - avg_cells(c along 0)": lambda x: x.c - x.c.mean(0, np.float64),
    "add_cells(u * 1.0)": lambda x: x.u.sum(dtype=np.float64),
    "avg_cells(m along 0)": lambda x: np.nanmean(x.m, 0, np.float64),
    "avg_cells(f along 1)": lambda x: x.f.mean(1, np.float64),
    "max_cells(c along 0)": lambda x: x.c.max(0),
    "stddev_pop(c along 0)": lambda x: x.c.std(0, np.float64),
    "avg_cells(f weighted by g)": lambda x: np.average(x.f, weights=x.g),
    "avg_cells(f along 0, 1 by k)": class_means,
    "avg_cells(c along 0 by 3)": lambda x: x.c.reshape(-1, 3, *x.c.shape[1:]).mean(1, np.float64),
    "argmax(c along 0)": lambda x: x.c.argmax(0),
    "median_cells(f)": lambda x: np.median(x.f),
    "median_cells(c along 0)": lambda x: np.median(x.c, 0),
    "histogram(f, 50, 0, 25)": lambda x: np.histogram(x.f, 50, (0, 25))[0],
    "running_sum(f along 0)": lambda x: np.cumsum(x.f, 0, np.float64),
    "running_sum(f along 1)": lambda x: np.cumsum(x.f, 1, np.float64),
    "rolling_mean(f, 5 along 0)[4:*, *:*]": lambda x: rolling_mean(x.f),
    "convolve(f, marray p in [0:2, 0:2] values 1f)": lambda x: ndimage.convolve(x.f, BOX),
    "transpose(f)": lambda x: x.f.T.copy(),
    "flip f along 1": lambda x: x.f[:, ::-1].copy(),
    "shift(f, [3, 5])": lambda x: x.f.copy(),
    "extend(f, [-9:N, -9:N])": lambda x: np.pad(x.f, (9, 0), constant_values=np.nan),
    "concat f with g along 1": lambda x: np.concatenate([x.f, x.g], 1),
    "scale(f, [0:H, 0:H])": lambda x: every_other(x.f),
    "scale(f[0:E, 0:E], 0.5, 'mean')": lambda x: halved(x.f),
    "scale(f, 2, 'bilinear')": lambda x: ndimage.zoom(
        x.f, 2, order=1, mode="nearest", grid_mode=True),
    "sort f along 0 as r by f[r, 0]": lambda x: x.f[np.argsort(x.f[:, 0], kind="stable")],
    "clip(f, polygon((0 0, N 0, N N)))": triangle,
    "marray p in sdom(f) values p[0] * p[1]": lambda x: np.multiply.outer(
        np.arange(x.n), np.arange(x.n)),
    "marray p in sdom(k) values t[k[p]]": lambda x: x.t[x.k],
    "marray i in [0:N] values f[i, i]": lambda x: x.f.diagonal().copy(),
    "marray y in [1:N-1], x in [1:N-1] values condense + over q in [-1:1, -1:1] using "
    "u[y + q[0], x + q[1]]": lambda x: ndimage.convolve(x.u, BOX, np.int64)[1:-1, 1:-1],
}


def check(expected: Array, answer: Any) -> None:
    require(np.shape(answer) == expected.shape)
    require(np.allclose(answer, expected, rtol=1e-4, atol=1e-5, equal_nan=True))


def operators(context: Context) -> Iterator[Result]:
    for size, side in SIDES.items():
        inputs = Inputs(context, side)
        path = context.folder / f"operators-{size}.adb"
        with context.open(path) as database:
            for name in "fgmuvckt":
                database.store(name, getattr(inputs, name))
            for text, peer in OPERATORS.items():
                expected = np.asarray(peer(inputs))
                half = inputs.n // 2
                query = text.replace("N", str(inputs.n - 1)).replace("H", str(half - 1))
                query = query.replace("E", str(2 * half - 1))
                result = Result(f"{size}: {text}"[:44], None)
                result.ours = best_time(
                    partial(nullcontext, database), lambda own: own.select(query, expected.dtype),
                    partial(check, expected), PATIENCE)
                result.add("NumPy or SciPy, in memory",
                           best_time(partial(nullcontext, inputs), peer, np.shape, PATIENCE))
                yield result
