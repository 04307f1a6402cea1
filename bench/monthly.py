"""The row of monthly means: the cube's frames are the days of one year."""

from collections.abc import Iterator
from contextlib import nullcontext
from ctypes import c_int64, c_void_p
from functools import partial
from typing import Any

import numpy as np
import xarray

from compute import THREADS
from context import Context
from library import Database
from measure import Array, Result, best_time
from rows import require

QUERY = "avg_cells(cube along time by month)"


def store(database: Database, cube: Array, days: Array) -> None:
    steps, rows, columns = cube.shape
    database.execute(f"create array cube (time(0:{steps - 1}) coordinates time, "
                     f"y(0:{rows - 1}), x(0:{columns - 1})) of float32")
    seconds = days.astype("datetime64[s]").astype(np.float64)
    database.check(database.c.arraydb_write(
        database.handle, b"cube", None, cube.ctypes.data, cube.nbytes, None))
    database.check(database.c.arraydb_write_coordinates(
        database.handle, b"cube", 0, c_int64(0), c_int64(steps - 1), c_void_p(seconds.ctypes.data)))


def monthly_means(context: Context) -> Iterator[Result]:
    cube = context.cube
    days = np.datetime64("2021-01-01") + np.arange(len(cube))
    starts = np.unique(days.astype("datetime64[M]"), return_index=True)[1].tolist()
    months = [slice(start, end) for start, end in zip(starts, [*starts[1:], len(cube)])]
    expected = np.stack([cube[month].mean(axis=0, dtype=np.float64) for month in months])

    def check(tolerance: float, answer: Array) -> None:
        require(answer.shape == expected.shape)
        require(np.allclose(answer, expected, rtol=tolerance, atol=0))

    def with_slices(array: Any) -> Array:
        return np.stack(list(THREADS.map(lambda month: array[month, :, :].mean(axis=0), months)))

    def with_one_reader(array: Any) -> Array:
        tasks = [THREADS.submit(array[month, :, :].mean, axis=0) for month in months]
        return np.stack([task.result() for task in tasks])

    def with_xarray(array: Any) -> Any:
        return array.resample(time="MS").mean(skipna=False).values

    result = Result("monthly means of the cube", 3)
    loaded = Result("the same, peers' cells in memory", 3)
    loosely = partial(check, 1e-4)
    for peer in context.stores:
        work = with_slices if peer.shares else with_one_reader
        time = best_time(partial(context.peer_array, peer, "cube"), work, loosely)
        result.add(peer.name + ", NumPy", time, peer.compresses)
    if context.stores:
        labelled = xarray.DataArray(cube, {"time": days}, ("time", "y", "x"))
        loaded.add("NumPy in threads", best_time(partial(nullcontext, cube), with_slices, loosely))
        loaded.add("xarray", best_time(partial(nullcontext, labelled), with_xarray, loosely))
    if context.library:
        path = context.folder / "dated.adb"
        with context.open(path) as database:
            store(database, cube, days)
        result.ours = best_time(partial(context.open, path), lambda own: own.select(QUERY),
                                partial(check, 1e-12))
        path.unlink()
    loaded.ours = result.ours
    yield from (result, loaded)
