"""Pictures and tile pyramids, each from the contender's own stored file to PNG files."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter

import dask.dataframe
import datashader
import numpy as np
import pandas
import rasterio
from PIL import Image

import points
from context import Context
from library import Database
from measure import CORES, Array, Result, best_time, remove, sync
from rows import require

WIDTH, HEIGHT = 2048, 1024
TILE = 256


def plot(database: Database, path: Path, text: str) -> None:
    database.check(database.c.arraydb_plot(database.handle, bytes(path), text.encode()))


def read(path: Path) -> Array:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA"))


def heat_map(context: Context) -> Iterator[Result]:
    """Counts on a logarithmic scale of greys, with no axes, since datashader draws none."""
    result = Result("PNG of the points, from a stored file", 2)
    x, y = context.points
    counts = np.histogram2d(-y, x, (HEIGHT, WIDTH), ((-90, 90), (-180, 180)))[0]
    path = context.folder / "points.png"
    parquet = context.folder / "points.parquet"

    def check(_: object) -> None:
        pixels = read(path)
        require(np.array_equal(pixels[..., 3] > 0, counts > 0))
        levels = pixels[..., 0][counts > 0]
        require(np.corrcoef(levels, np.log1p(counts[counts > 0]))[0, 1] > 0.99)

    def ours(database: Database) -> None:
        plot(database, path,
             f"--bare --size {WIDTH}x{HEIGHT} --extent -180:180,-90:90 --colours greys points")

    def shade(load: Callable[[Path], object], _: object) -> None:
        canvas = datashader.Canvas(WIDTH, HEIGHT, (-180, 180), (-90, 90))
        found = canvas.points(load(parquet), "x", "y")
        image = datashader.transfer_functions.shade(found, cmap=["black", "white"], how="log")
        image.to_pil().save(path, compress_level=1)

    if context.library:
        stored = points.stored_path(context)
        result.ours = best_time(lambda: context.open(stored), ours, check)
    if context.stores:
        frame = pandas.DataFrame({"x": x, "y": y})
        frame.to_parquet(parquet, compression=None, use_dictionary=False)
        sync(parquet)
        in_parts = partial(dask.dataframe.read_parquet, split_row_groups=True)
        for name, load in ("pandas", pandas.read_parquet), ("Dask", in_parts):
            time = best_time(context.scratch, partial(shade, load), check, patience=2.5)
            result.add(f"datashader, Parquet by {name}", time)
    yield result


def check_tiles(band: Array, low: int, high: int, tiles: list[Path], corner: Path,
                top: Path) -> None:
    """All are there, and the first of the last level and the one of level 0 show the band."""
    side = len(band) // TILE
    require(len(tiles) == (4 * side * side - 1) // 3)
    means = band.reshape(TILE, side, TILE, side).mean((1, 3))
    for path, cells in (corner, band[:TILE, :TILE].astype(float)), (top, means):
        expected = np.clip((cells - low) / (high - low), 0, 1) * 255
        require(np.abs(read(path)[..., 0] - expected).mean() < 2)


def pyramid(context: Context) -> Iterator[Result]:
    """GDAL takes only bytes. It is given them ready and uncompressed, and writes no viewer, while
    arraydb decodes the band and is told its range. No contender syncs its tiles."""
    result = Result("tile pyramid of the band", 5)
    band = context.data("red")
    low, high = int(band.min()), int(band.max())
    depth = (len(band) // TILE).bit_length() - 1
    folder = context.folder / "scratch"

    @contextmanager
    def prepare() -> Iterator[Database]:
        with context.scratch() as path, context.database("red") as database:
            path.mkdir()
            yield database

    def ours(database: Database) -> None:
        plot(database, folder / "map.html", f"--colours greys --range {low}:{high} red")

    def check_ours(_: object) -> None:
        tiles = folder / "map_tiles" / "v1"
        check_tiles(band, low, high, list(tiles.glob("*.png")), tiles / f"0-0-{depth}-0-0.png",
                    tiles / "0-0-0-0-0.png")

    def time_peer(command: list[str]) -> float:
        remove(folder)
        start = perf_counter()
        subprocess.run([*command, source, folder], check=True, capture_output=True)
        seconds = perf_counter() - start
        check_tiles(band, low, high, list(folder.rglob("*.png")), folder / f"{depth}/0/0.png",
                    folder / "0/0/0.png")
        return 1000 * seconds

    if context.library:
        result.ours = best_time(prepare, ours, check_ours)
    if context.stores:
        source = context.folder / "bytes.tif"
        levels = np.rint((band - np.float32(low)) * (255 / (high - low))).astype(np.uint8)
        with rasterio.open(source, "w", "GTiff", *band.shape, count=1, dtype="uint8", tiled=True,
                           transform=rasterio.Affine(1, 0, 0, 0, -1, len(band))) as file:
            file.write(levels, 1)
        sync(source)
        result.add("gdal2tiles", time_peer(
            [shutil.which("gdal2tiles.py") or "gdal2tiles", "--profile=raster", "--xyz",
             "--webviewer=none", "--resampling=average", f"--processes={CORES}"]))
        successor = Path(sys.executable).with_name("gdal")
        result.add("gdal raster tile, zlib level 1", time_peer(
            [str(successor), "raster", "tile", "--tiling-scheme=raster", "--webviewer=none",
             "--resampling=average", "--min-zoom=0", "--no-alpha", "--co=ZLEVEL=1",
             f"--num-threads={CORES}"]), is_bar=False)
    yield result
