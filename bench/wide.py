"""Inputs that nothing was tuned to, through the Python package. Every store chooses its layout."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import blosc2
import h5py
import numpy as np

from context import Context
from library import SUMMARIES
from measure import Array, Result, best_time, files_under, sync
from rows import require
from stores import Blosc2, Hdf5

PATIENCE = 0.03
BOXES = 20
MANY_ARRAYS = 10_000


def inputs(context: Context) -> Iterator[tuple[str, Array]]:
    """About 8 million cells each, cut from the cube and the band."""
    count = 1 << (19 if context.small else 23)
    field = context.cube.reshape(-1)[:count]
    band = context.data("red").reshape(-1)[:count]

    def shaped(cells: Array, *rest: int) -> Array:
        frame = int(np.prod(rest))
        return cells[:len(cells) // frame * frame].reshape(-1, *rest)

    yield "uint8 (n, 1021, 3)", shaped((band >> 5).astype("u1"), 1021, 3)
    yield "int64 (n)", np.cumsum(band, dtype="i8")
    yield "float64 (n, 7)", shaped(field.astype("f8") / 3, 7)
    yield "float32 (n, 5, 17, 31, 9)", shaped(field, 5, 17, 31, 9)
    yield "int32 (3, n)", shaped(band.astype("i4"), count // 3)
    yield "bool (n, 2999)", shaped(band > np.median(band), 2999)
    yield "float32, a third NaN", shaped(np.where(field % 6 < 2, np.nan, field), 361, 720)
    yield "uint16, 1% not 0", shaped(np.where(band % 100 == 0, band, 0).astype("u2"), 101, 103)
    yield "float32 noise (n, 1000)", shaped(np.random.default_rng(5).random(count, "f4"), 1000)


class Ours:
    name = "arraydb"

    def __init__(self, context: Context) -> None:
        self.context = context

    def write(self, path: Path, cells: Array) -> None:
        with self.context.connect(path) as database:
            database["a"] = cells

    @contextmanager
    def open(self, path: Path) -> Iterator[Any]:
        with self.context.connect(path) as database:
            with database._link.turn() as handle:
                handle.option(SUMMARIES, 0)
            yield database["a"]

    open_to_write = open

    def mean(self, array: Any, axis: int | None) -> Any:
        along = "" if axis is None else f" along {axis}"
        return array.database.query(f"avg_cells(a{along})")


class Peer:
    def __init__(self, store: Any) -> None:
        self.store = store
        self.name = store.name
        self.open = store.open

    def write(self, path: Path, cells: Array) -> None:
        if isinstance(self.store, Blosc2):
            self.store.write(path, cells, None)
        else:
            with h5py.File(path, "w", libver="latest") as file:
                file.create_dataset("a", data=cells, chunks=True, **self.store.filters)
        sync(path)

    @contextmanager
    def open_to_write(self, path: Path) -> Iterator[Any]:
        if isinstance(self.store, Blosc2):
            yield blosc2.open(str(path), mode="a")
        else:
            with h5py.File(path, "r+") as file:
                yield file["a"]

    def mean(self, array: Any, axis: int | None) -> Any:
        if array.dtype.kind == "f" and np.isnan(array[(0,) * (len(array.shape) - 2)]).any():
            return np.nanmean(array[...], axis, np.float64)
        whole = array if isinstance(self.store, Blosc2) else array[...]
        return whole.mean(axis=axis, dtype=np.float64)


def same(expected: Any, answer: Any) -> None:
    require(np.allclose(np.ma.filled(answer, np.nan), expected, rtol=1e-6, atol=0, equal_nan=True))


def random_boxes(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """Each has about a thousandth of the cells."""
    random = np.random.default_rng(7)
    sides = [max(1, round(length / 1000 ** (1 / len(shape)))) for length in shape]
    starts = random.integers(0, np.subtract(shape, sides) + 1, (BOXES, len(shape))).tolist()
    return [tuple(slice(at, at + side) for at, side in zip(start, sides)) for start in starts]


def works(cells: Array) -> Iterator[tuple[str, Callable[[Any, Any], Any], Any]]:
    """A title, what a contender does with its array, and the answer."""
    boxes = random_boxes(cells.shape)
    yield "read", lambda _, array: array[...], cells
    yield "boxes", lambda _, array: [array[box] for box in boxes][-1], cells[boxes[-1]]
    for axis in (None, 0, cells.ndim - 1)[:1 if cells.ndim == 1 else 3]:
        def mean(contender: Any, array: Any, axis: int | None = axis) -> Any:
            return contender.mean(array, axis)
        title = "mean" if axis is None else f"mean along {axis}"
        yield title, mean, np.nanmean(cells, axis, np.float64)


def contenders(context: Context) -> list[Any]:
    peers = [Peer(Blosc2()), Peer(Hdf5())] if context.stores else []
    return [Ours(context), *peers] if context.library else peers


def record(result: Result, contender: Any, time: float) -> None:
    if isinstance(contender, Ours):
        result.ours = time
    else:
        result.add(contender.name, time)


def untuned(context: Context) -> Iterator[Result]:
    for title, cells in inputs(context):
        results: dict[str, Result] = {}

        def row(work: str) -> Result:
            return results.setdefault(work, Result(f"{title}: {work}", 2))

        expected = list(works(cells))
        for contender in contenders(context):
            path = context.folder / "scratch"
            write = partial(contender.write, cells=cells)
            record(row("store"), contender, best_time(context.scratch, write, bool, PATIENCE))
            for name, work, answer in expected:
                record(row(name), contender, best_time(
                    partial(contender.open, path), partial(work, contender), partial(same, answer),
                    PATIENCE))
        yield from results.values()


def forget(path: Path) -> None:
    """Drops a file from the page cache."""
    for file in files_under(path):
        descriptor = os.open(file, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def cold(context: Context) -> Iterator[Result]:
    cube = context.cube
    keys: dict[str, Any] = {"the cube": ..., "a map": 33, "a series": (slice(None), 45, 99)}
    results = {name: Result(f"cold cache: read {name}", 2) for name in keys}
    for contender in contenders(context):
        with context.scratch() as path:
            contender.write(path, cube)

        def prepare() -> Any:
            forget(path)
            return contender.open(path)

        for name, key in keys.items():
            record(results[name], contender, best_time(
                prepare, lambda array: array[key], partial(same, cube[key]), PATIENCE))
    yield from results.values()


def strided(context: Context) -> Iterator[Result]:
    """Each run overwrites the same cells of one file, durably."""
    cells = context.data("red")[:4096, :2048].copy()
    key = np.s_[::2, 1::3]
    values = cells[key][::-1].copy()
    expected = cells.copy()
    expected[key] = values
    result = Result("write every second row and third column", 2)

    def assign(contender: Any, path: Path) -> Path:
        with contender.open_to_write(path) as array:
            array[key] = values
        sync(path)
        return path

    def check(contender: Any, path: Path) -> None:
        with contender.open(path) as array:
            same(expected, array[...])

    for contender in contenders(context):
        with context.scratch() as path:
            contender.write(path, cells)
        record(result, contender, best_time(
            partial(nullcontext, path), partial(assign, contender), partial(check, contender),
            PATIENCE))
    yield result


def many_arrays(context: Context) -> Iterator[Result]:
    count = MANY_ARRAYS // (10 if context.small else 1)
    cells = context.data("red")[:32, :32].copy()
    stored = Result(f"store {count:,} arrays of 32 x 32", 2)
    found = Result("open that file and read one", 2)

    def write_ours(path: Path) -> None:
        with context.connect(path) as database, database.transaction():
            for number in range(count):
                database[f"a{number}"] = cells

    def write_peer(path: Path) -> None:
        with h5py.File(path, "w", libver="latest") as file:
            for number in range(count):
                file.create_dataset(f"a{number}", data=cells, chunks=cells.shape, **Hdf5.filters)
        sync(path)

    def read(connect: Any, path: Path) -> Array:
        with connect(path) as file:
            return file["a777"][...]

    for contender in contenders(context):
        is_ours = isinstance(contender, Ours)
        if not is_ours and isinstance(contender.store, Blosc2):
            continue
        record(stored, contender,
               best_time(context.scratch, write_ours if is_ours else write_peer, bool, PATIENCE))
        record(found, contender, best_time(
            partial(nullcontext, context.folder / "scratch"),
            partial(read, context.connect if is_ours else h5py.File), partial(same, cells)))
    yield from (stored, found)


def growth(context: Context) -> Iterator[Result]:
    """The shell on the cube, and on ten times as much. Its peak memory is that of all its runs."""
    if not context.library:
        return
    cube = context.cube
    for times in 1, 10:
        with context.scratch() as path, context.connect(path) as database:
            array = database.create("a", (0, *cube.shape[1:]), cube.dtype)
            for _ in range(times):
                array.append(cube)
        peaks = []

        def shell(query: str) -> float:
            """A child of Python's would count its parent's memory."""
            command: list[Any] = ["time", "-f", "%M", context.build / "arraydb", path, query]
            done = subprocess.run(command, capture_output=True, check=True)
            peaks.append(int(done.stderr) / 1024)
            return float(done.stdout)

        answers = {"a[5, 6, 7]": cube[5, 6, 7],
                   "max_cells(avg_cells(a along 0))": cube.mean(0, np.float64).max()}
        for query, answer in answers.items():
            time = best_time(partial(nullcontext, "select " + query), shell,
                             partial(same, answer), PATIENCE)
            yield Result(f"shell, {times} cubes: {query}", None, time)
        yield Result("its peak memory", None, max(peaks), unit="MB")
