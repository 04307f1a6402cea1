"""Size on disk: whole files on both sides, against Blosc2 with zstd level 1 and shuffle."""

import os
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path

import blosc2
import rasterio
import xarray

from context import Context
from measure import Array, Result
from rows import require
from stores import Blosc2, Layout

PEER = "Blosc2 zstd"
FERRET = Path("/usr/share/ferret-vis/data")


def peer_bytes(context: Context, cells: Array) -> int:
    """With Blosc2's own layout or with square blocks, whichever is smaller."""
    square = (*[1] * (cells.ndim - 2), *(min(size, 128) for size in cells.shape[-2:]))
    chunks = (*square[:-1], cells.shape[-1])
    sizes = []
    for layout in None, Layout(chunks, square):
        with context.scratch() as path:
            Blosc2(blosc2.Codec.ZSTD).write(path, cells, layout)
            sizes.append(path.stat().st_size)
    return min(sizes)


def real_files() -> list[Path]:
    folders = [FERRET]
    if "ARRAYDB_TEST_DATA" in os.environ:
        folders.append(Path(os.environ["ARRAYDB_TEST_DATA"], "array"))
    return [path for folder in folders for path in sorted(folder.glob("*"))
            if path.suffix in (".cdf", ".nc", ".tif")]


def grids(path: Path) -> list[Array]:
    """A file's cells as it stores them, so packed integers stay integers. No coordinates."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix == ".tif":
            with rasterio.open(path) as raster:
                return [raster.read()]
        with xarray.open_dataset(
                path, mask_and_scale=False, decode_times=False, decode_coords="all") as file:
            return [variable.values for variable in file.data_vars.values() if variable.ndim > 0]


def real_file(context: Context, source: Path) -> Result:
    result = Result("size of " + source.name, None, unit="kB")
    arrays = grids(source)
    if context.library:
        with context.scratch() as path, context.open(path) as database:
            database.import_file(source, "a")
            bands = len(arrays[0]) if source.suffix == ".tif" else 1  # they make one cell
            require(database.count_cells() * bands == sum(cells.size for cells in arrays))
        result.ours = path.stat().st_size / 1000
    if context.stores:
        result.add(PEER, sum(peer_bytes(context, cells) for cells in arrays) / 1000)
    return result


def sizes(context: Context) -> Iterator[Result]:
    for name, title in ("cube", "size of the cube"), ("red", "size of the band"):
        cells = context.data(name)
        result = Result(title, 1, unit="kB", beside={"raw": cells.nbytes / 1000})
        if context.library:
            with context.database(name):
                result.ours = (context.folder / f"{name}.adb").stat().st_size / 1000
        if context.stores:
            result.add(PEER, peer_bytes(context, cells) / 1000)
        yield result
    results = [real_file(context, path) for path in real_files()]
    yield from results
    if results:
        mean = Result(f"geometric mean of those {len(results)} files", 1, unit="kB")
        if context.library:
            mean.ours = statistics.geometric_mean(result.ours or 0 for result in results)
        if context.stores:
            mean.add(PEER, statistics.geometric_mean(result.peers[PEER] for result in results))
        yield mean
