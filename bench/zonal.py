"""Records joined with arrays: the density of the points, and the band's mean in each country."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from ctypes import byref, c_double, c_int64, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from rasterio import features, transform

from compute import THREADS
from context import Context
from library import ROW, SUMMARIES
from measure import CORES, Array, Result, best_time
from points import store_shapes, stored_path
from record_sql import OURS, connect
from rows import require
from spatial import make_countries

WIDTH, HEIGHT = 2048, 1024
READ_WRITE = 2  # from sqlite3.h


def density(context: Context) -> Iterator[Result]:
    x, y = context.points
    columns = np.minimum(((x + 180) * (WIDTH / 360)).astype(np.int64), WIDTH - 1)
    rows = np.minimum(((y + 90) * (HEIGHT / 180)).astype(np.int64), HEIGHT - 1)
    expected = np.bincount(rows * WIDTH + columns, minlength=WIDTH * HEIGHT).reshape(HEIGHT, WIDTH)

    def check(answer: Array) -> None:
        """A point within rounding of an edge may fall on either side."""
        require(answer.sum() == len(x) and np.abs(answer.astype(np.int64) - expected).sum() <= 4)

    result = Result(f"density of the points, {WIDTH} x {HEIGHT}", 1.5)
    if context.stores:
        import datashader  # takes seconds
        import pandas

        canvas = datashader.Canvas(WIDTH, HEIGHT, (-180, 180), (-90, 90))

        def shade(frames: list[Any]) -> Any:
            grids = list(THREADS.map(lambda frame: canvas.points(frame, "x", "y").values, frames))
            for grid in grids[1:]:
                grids[0] += grid
            return grids[0]

        for name, parts in (("datashader, in memory", 1), ("datashader in threads", CORES)):
            frames = [pandas.DataFrame({"x": part[0], "y": part[1]})
                      for part in np.array_split(context.points, parts, axis=1)]
            shade(frames)  # compiles
            result.add(name, best_time(partial(nullcontext, frames), shade, check))
    if context.library:
        query = f"density(points, [1:{HEIGHT}, 1:{WIDTH}], x(-180:180), y(-90:90))"
        result.ours = best_time(partial(context.open, stored_path(context)),
                                lambda database: database.select(query, np.uint64),
                                lambda answer: check(answer[::-1]))
    yield result


def burn(countries: Array, band: Array, rows: slice) -> Array:
    """The number of the country at each centre in some rows, or 0."""
    height, width = band.shape
    north = 90 - 180 * rows.start / height
    place = transform.from_origin(-180, north, 360 / width, 180 / height)
    shapes = [(shape, number) for number, shape in enumerate(countries, 1)]
    labels: Array = features.rasterize(shapes, band[rows].shape, transform=place, dtype="uint8")
    return labels


def centre_means(countries: Array, band: Array, row_weights: Array | None = None) -> Array:
    """Each core takes a part of the rows. Cells count wholly or not at all."""
    def part(rows: slice) -> Array:
        labels = burn(countries, band, rows)
        inside = labels > 0
        found, cells = labels[inside], band[rows][inside]
        count = partial(np.bincount, found, minlength=len(countries) + 1)
        if row_weights is None:
            return np.stack([count(weights=cells), count()])
        weights = np.repeat(row_weights[rows], inside.sum(axis=1))
        return np.stack([count(weights=cells * weights), count(weights=weights)])

    cuts = np.linspace(0, len(band), CORES + 1).astype(int)
    sums, counts = np.sum(list(THREADS.map(part, map(slice, cuts, cuts[1:]))), axis=0)[:, 1:]
    means: Array = sums / np.where(counts > 0, counts, np.nan)
    return means


def store(context: Context, countries: Array, srid: int) -> Path:
    band = context.data("red")
    path = context.folder / f"zonal-{srid}.adb"
    with context.open(path) as database:
        database.store("band", band)
        for axis, (role, edge) in enumerate((("latitude", 90), ("longitude", -180))):
            step = -2 * edge / band.shape[axis]
            database.execute(f"alter array band axis {axis} set origin = {edge + step / 2},"
                             f" step = {step}, role = '{role if srid else 'none'}'")
        store_shapes(database, "countries", list(shapely.to_wkb(countries)), srid)
    return path


@contextmanager
def querying(context: Context, path: Path, summaries: bool) -> Iterator[Callable[[str], Any]]:
    """A connection through ctypes, since only the C API can switch summaries off."""
    with connect(context, OURS, path):  # which registers the VFS
        extension = context.build / "arraydb.so"
    ours, sql = ctypes.CDLL(str(extension)), ctypes.CDLL("libsqlite3.so.0")
    sql.sqlite3_column_double.restype = c_double
    connection, handle = c_void_p(), c_void_p()
    require(sql.sqlite3_open_v2(bytes(path), byref(connection), READ_WRITE, b"arraydb") == 0)
    sql.sqlite3_enable_load_extension(connection, 1)
    require(sql.sqlite3_load_extension(connection, bytes(extension), None, None) == 0)
    require(ours.arraydb_from_sqlite(connection, None, byref(handle)) == 0)
    require(ours.arraydb_set_option(handle, SUMMARIES, c_int64(summaries)) == 0)

    def first_column(query: str) -> list[float]:
        statement = c_void_p()
        require(sql.sqlite3_prepare_v2(connection, query.encode(), -1, byref(statement), None) == 0)
        values = []
        while sql.sqlite3_step(statement) == ROW:
            values.append(sql.sqlite3_column_double(statement, 0))
        require(sql.sqlite3_finalize(statement) == 0)
        return values

    yield first_column
    ours.arraydb_close(handle)
    sql.sqlite3_close(connection)


def choose_countries() -> tuple[str, Array]:
    """Natural Earth's if the test data has them, and else as many made-up ones."""
    path = Path(os.environ.get("ARRAYDB_TEST_DATA", ""), "vector/ne_50m_admin_0_countries.shp")
    if not path.exists():
        return "made-up zones", make_countries()
    return "countries", shapely.from_wkb(pyogrio.raw.read(path, columns=[])[2])


def zonal_means(context: Context) -> Iterator[Result]:
    """The peer does less: it takes cells by their centres, and gives them equal weights."""
    band = context.data("red")
    zones, countries = choose_countries()
    latitudes = np.radians(90 - (np.arange(len(band)) + 0.5) * 180 / len(band))
    expected = {0: centre_means(countries, band),
                4326: centre_means(countries, band, np.cos(latitudes))}

    # The two may disagree about the cells on a zone's border, and a small zone has no others.
    border = shapely.length(countries) * 360 / len(band) / shapely.area(countries)
    allowed = np.ptp(band) * border / 20

    def check(srid: int, answer: Any) -> None:
        errors = np.abs(np.ravel(answer) - expected[srid])
        require(np.all((errors <= allowed) | (border > 1)))

    peers: dict[str, float] = {}
    if context.stores:
        peers["GDAL rasterize, NumPy in threads"] = best_time(
            partial(nullcontext, band), partial(centre_means, countries), partial(check, 0))
    query = "SELECT mean FROM zonal_stats('band', 'countries') ORDER BY zone_id"
    for srid, place in ((4326, "sphere"), (0, "plane")):
        path = store(context, countries, srid) if context.library else None
        for summaries in (True, False):
            title = f"means of {zones}, {place}, summaries {'on' if summaries else 'off'}"
            result = Result(title, 10, peers=peers)
            if path:
                result.ours = best_time(partial(querying, context, path, summaries),
                                        lambda run: run(query), partial(check, srid))
            yield result
