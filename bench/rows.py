"""The timed rows. A new one is a function that yields results, and a line in run.py."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import blosc2
import numpy as np

import compute
from context import Context
from library import GROUP_COMMIT, SUMMARIES, Key, StoredArray
from measure import Array, Result, best_time, sync
from stores import Blosc2, Store

GROUP_COMMIT_MILLISECONDS = 100


def require(holds: Any) -> None:
    if not holds:
        raise AssertionError("a wrong answer")


def whole(cells: Array) -> Key:
    return (slice(None),) * cells.ndim


def from_python(result: Result, time: float) -> Result:
    return Result("the same, from Python", result.target, ours=time, peers=result.peers,
                  enough=result.enough)


# ---- Writing ----

def check_ours(context: Context, cells: Array, path: Path) -> None:
    with context.open(path) as database:
        require(np.array_equal(StoredArray(database, "a", cells)[whole(cells)], cells))


def check_peer(store: Store, cells: Array, path: Path) -> None:
    with store.open(path) as array:
        require(np.array_equal(array[whole(cells)], cells))


def write_plainly(pieces: Any, path: Path) -> None:
    """The disk's floor: each piece is written and synced."""
    with open(path, "wb", buffering=0) as file:
        for piece in pieces:
            file.write(piece)
            os.fdatasync(file.fileno())


def store_cube(context: Context) -> Iterator[Result]:
    cube = context.cube
    result = Result("store the cube durably", 2)

    def ours(path: Path) -> Path:
        with context.open(path) as database:
            database.store("a", cube)
        return path

    def package(path: Path) -> Path:
        with context.connect(path) as database:
            database["a"] = cube
        return path

    def peer(store: Store, path: Path) -> Path:
        store.write(path, cube, context.layout(store, "cube"))
        sync(path)
        return path

    if context.library:
        result.ours = best_time(context.scratch, ours, partial(check_ours, context, cube))
        ours_in_memory = (context.folder / "scratch").read_bytes()
        floor = best_time(context.scratch, partial(write_plainly, [ours_in_memory]), bool)
        result.add("writing and syncing our bytes", floor, is_bar=False)
        result.enough = 1.25 * floor
    for store in context.stores:
        time = best_time(context.scratch, partial(peer, store), partial(check_peer, store, cube))
        result.add(store.name, time, store.compresses)
    yield result
    if context.library:
        yield from_python(
            result, best_time(context.scratch, package, partial(check_ours, context, cube)))


def append_frames(context: Context) -> Iterator[Result]:
    """The frames are a view that pans over the band."""
    red = context.data("red")
    frames = np.stack([red[8 * step:8 * step + 512, 8 * step:8 * step + 1024]
                       for step in range(16 if context.small else 64)])

    def ours(group_commit: int, path: Path) -> Path:
        with context.open(path) as database:
            database.set_option(GROUP_COMMIT, group_commit).append("a", frames)
        return path

    def package(group_commit: int, path: Path) -> Path:
        with context.connect(path, group_commit=group_commit / 1000) as database:
            array = database.create("a", (0, *frames.shape[1:]), frames.dtype)
            for frame in frames:
                array.append(frame)
        return path

    def peer(store: Store, path: Path) -> Path:
        store.append(path, frames)
        return path

    def per_frame(work: Callable[[Path], Any], check: Callable[[Path], Any]) -> float:
        return best_time(context.scratch, work, check) / len(frames)

    durable = Result("append a 1 MB frame a commit", 1)
    for store in context.stores:
        time = per_frame(partial(peer, store), partial(check_peer, store, frames))
        durable.add(store.name, time, store.compresses)
    durable.add("writing and syncing each frame", per_frame(partial(write_plainly, frames), bool),
                is_bar=False)
    grouped = Result("the same, arraydb with group commit", 2, peers=durable.peers)
    for result, milliseconds in (durable, 0), (grouped, GROUP_COMMIT_MILLISECONDS):
        check = partial(check_ours, context, frames)
        if context.library:
            result.ours = per_frame(partial(ours, milliseconds), check)
        yield result
        if context.library:
            yield from_python(result, per_frame(partial(package, milliseconds), check))


# ---- Reading ----

def reads(context: Context, result: Result, name: str, keys: list[Key]) -> Iterator[Result]:
    """The time for one of `keys`. Each answer is dropped for the next, as a caller's loop would."""
    cells = context.data(name)

    def work(array: Any) -> Array:
        for key in keys:
            answer = array[key]
        return answer

    def check(answer: Array) -> None:
        require(np.array_equal(answer, cells[keys[-1]]))

    def time(prepare: Callable[[], Any]) -> float:
        with prepare() as array:
            require(all(np.array_equal(array[key], cells[key]) for key in keys[:-1]))
        return best_time(prepare, work, check) / len(keys)

    if context.library:
        result.ours = time(partial(context.array, name))
    for store in context.stores:
        result.add(store.name, time(partial(context.peer_array, store, name)), store.compresses)
    yield result
    if context.library:
        yield from_python(result, time(partial(context.package_array, name)))


def random_places(count: int, *limits: int) -> list[list[int]]:
    return np.random.default_rng(3).integers(0, limits, (count, len(limits))).tolist()


def read_band(context: Context) -> Iterator[Result]:
    return reads(context, Result("read the whole band", 2), "red", [whole(context.data("red"))])


def read_window(context: Context) -> Iterator[Result]:
    limit = len(context.data("red")) - 255
    keys: list[Key] = [(slice(y, y + 256), slice(x, x + 256))
                       for y, x in random_places(200, limit, limit)]
    return reads(context, Result("random 256 x 256 window", 3), "red", keys)


def read_series(context: Context) -> Iterator[Result]:
    keys: list[Key] = [(slice(None), y, x) for y, x in random_places(40, *context.cube.shape[1:])]
    return reads(context, Result("one cell's time series", 2), "cube", keys)


def read_map(context: Context) -> Iterator[Result]:
    days = np.linspace(3, len(context.cube) - 3, 16).astype(int).tolist()
    keys: list[Key] = [(day, slice(None), slice(None)) for day in days]
    return reads(context, Result("one day's map", 5), "cube", keys)


# ---- Computing ----

class Scan:
    """One computation over stored data sets, as each contender does it best."""

    title: str
    target: float
    names: list[str]
    query: str
    kernel: Callable[..., Any]
    tolerance = 0.0  # for peers that sum in float32; arraydb must agree to 1e-12

    def __init__(self, context: Context) -> None:
        self.context = context
        self.cells = [context.data(name) for name in self.names]

    def with_numpy(self, *arrays: Array) -> Any:
        """The reference answer."""
        raise NotImplementedError

    def with_blosc2(self, *arrays: Any) -> Any:
        raise NotImplementedError

    def combine(self, slabs: list[tuple[slice, Any]]) -> Any:
        """The answer from what the kernel gave for each slab."""
        raise NotImplementedError

    def in_memory(self) -> dict[str, Callable[..., Any]]:
        return {"NumPy": self.with_numpy}

    def results(self) -> Iterator[Result]:
        expected = self.with_numpy(*self.cells)

        def check(tolerance: float, answer: Any) -> None:
            require(np.shape(answer) == np.shape(expected))
            require(np.allclose(answer, expected, rtol=tolerance, atol=0))

        off = Result(self.title + ", summaries off", self.target)
        self._time_peers(off, partial(check, self.tolerance))
        on = Result("the same, summaries on", None, peers=off.peers)
        for result, summaries in (off, 0), (on, 1):
            if self.context.library:
                result.ours = best_time(
                    lambda: self.context.database(*self.names).set_option(SUMMARIES, summaries),
                    lambda database: database.select(self.query), partial(check, 1e-12))
            yield result

    def _time_peers(self, result: Result, check: Callable[[Any], None]) -> None:
        for store in self.context.stores:
            prepare = partial(self._open, store)
            time = best_time(prepare, partial(self._with_numba, store), check)
            result.add(store.name + ", Numba", time, store.compresses)
            if isinstance(store, Blosc2):
                result.add(store.name, best_time(prepare, lambda a: self.with_blosc2(*a), check))
        for name, work in self.in_memory().items() if self.context.stores else ():
            time = best_time(partial(nullcontext, self.cells), lambda a: work(*a), check)
            result.add(name + " in memory", time, is_bar=False)

    @contextmanager
    def _open(self, store: Store) -> Iterator[list[Any]]:
        with ExitStack() as stack:
            yield [stack.enter_context(self.context.peer_array(store, name)) for name in self.names]

    def _with_numba(self, store: Store, arrays: list[Any]) -> Any:
        chunks = self.context.layout(store, self.names[0]).chunks
        return self.combine(
            compute.over_slabs(type(self).kernel, arrays, self.cells[0], chunks, store.shares))


class Mean(Scan):
    title = "mean of the cube"
    target = 4
    names = ["cube"]
    query = "avg_cells(cube)"
    kernel = compute.total
    tolerance = 1e-4

    def with_numpy(self, *arrays: Array) -> Any:
        return arrays[0].mean(dtype=np.float64)

    def with_blosc2(self, *arrays: Any) -> Any:
        return arrays[0].mean()

    def combine(self, slabs: list[tuple[slice, Any]]) -> Any:
        return sum(part for _, part in slabs) / self.cells[0].size


class MeanAlongTime(Mean):
    title = "mean along time"
    target = 5
    query = "avg_cells(cube along 0)"
    kernel = compute.total_along_time

    def with_numpy(self, *arrays: Array) -> Any:
        return arrays[0].mean(axis=0, dtype=np.float64)

    def with_blosc2(self, *arrays: Any) -> Any:
        return arrays[0].mean(axis=0)

    def combine(self, slabs: list[tuple[slice, Any]]) -> Any:
        sums = np.zeros(self.cells[0].shape[1:])
        for rows, part in slabs:
            sums[rows] += part
        return sums / len(self.cells[0])


class Ndvi(Scan):
    title = "count of NDVI > 0.2"
    target = 4
    names = ["red", "nir"]
    query = "count_cells((nir - red) / (nir + red) > 0.2)"
    kernel = compute.count_green

    def with_numpy(self, *arrays: Array) -> Any:
        red, nir = (band.astype(np.float32) for band in arrays)
        return np.count_nonzero((nir - red) / (nir + red) > np.float32(0.2))

    def with_blosc2(self, *arrays: Any) -> Any:
        operands = dict(zip(self.names, arrays))
        return blosc2.lazyexpr("nir * 2.0 > red * 3.0", operands).sum()

    def combine(self, slabs: list[tuple[slice, Any]]) -> Any:
        return sum(part for _, part in slabs)

    def in_memory(self) -> dict[str, Callable[..., Any]]:
        return {**super().in_memory(), "numexpr": compute.count_green_numexpr}
