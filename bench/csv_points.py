"""Imports of rows as whole processes: CSV beside ogr2ogr, and features beside GDAL's bare read."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from context import Context
from import_floors import DISK, GDAL, TARGET, run, time_disk, time_gdal
from measure import Array, Result, best_time, sync
from points import store_points, store_shapes
from rows import require

PEER_SHARE = 20  # ogr2ogr gets this part of the rows, and its time is multiplied
FORMATS = {"Shapefile": "shp", "GeoPackage": "gpkg", "FlatGeobuf": "fgb", "GeoJSON": "geojson"}
MORE_FIELDS = "".join(f", value * {i} AS real{i}, id % {7**i} AS whole{i}, "
                      f"'kind ' || (id % {5**i}) AS text{i}" for i in range(1, 7))


def write_csv(context: Context, name: str, points: Array) -> Path:
    """An id, a time, a value and coordinates with all their digits."""
    count = points.shape[1]
    path = context.folder / f"{name}.csv"
    ids = np.arange(count)
    with context.scratch() as scratch:
        with context.open(scratch) as database:
            store_points(database, "t", points, 4326, id=ids, value=ids % 9973 / 100,
                         time=(1_600_000_000 + 7 * ids).astype("M8[s]").astype("M8[us]"),
                         lon=np.ascontiguousarray(points[0]), lat=np.ascontiguousarray(points[1]))
        run(context.build / "arraydb", scratch,
            f".export {path} SELECT id, time, value, lon, lat FROM t")
    return path


def time_import(context: Context, path: Path, query: str, expected: str) -> float:
    def ours(database: Path) -> Path:
        run(context.build / "arraydb", database, f".import {path} t")
        return database

    def check(database: Path) -> None:
        require(run(context.build / "arraydb", database, query) == f"{expected}\n")

    return best_time(context.scratch, ours, check, 0)


def import_csv(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    points = context.points
    count = points.shape[1]
    result = Result(f"import {count:,} points from CSV", 5)
    path = write_csv(context, "points", points)
    result.ours = time_import(
        context, path,
        "SELECT count(*), sum(id), sum(ST_X(geom) = lon AND ST_Y(geom) = lat) FROM t",
        f"{count}|{count * (count - 1) // 2}|{count}")
    path.unlink()
    result.add(DISK, time_disk(context), is_bar=False)
    if context.stores:
        part = write_csv(context, "part", points[:, :count // PEER_SHARE])
        target = part.with_suffix(".gpkg")
        start = time.perf_counter()
        run("ogr2ogr", target, part, "-gt", "unlimited", "-a_srs", "EPSG:4326",
            "-oo", "AUTODETECT_TYPE=YES", "-oo", "X_POSSIBLE_NAMES=lon",
            "-oo", "Y_POSSIBLE_NAMES=lat")
        sync(target)
        seconds = time.perf_counter() - start
        result.add(f"ogr2ogr, {PEER_SHARE} x a {PEER_SHARE}th", 1000 * PEER_SHARE * seconds)
        require(f"Feature Count: {count // PEER_SHARE}\n" in run("ogrinfo", "-so", "-al", target))
    yield result


def store_layers(context: Context, path: Path) -> dict[str, int]:
    points = context.points[:, :context.points.shape[1] // 20]
    count = points.shape[1]
    centres = shapely.points(np.clip(points[:, :count // 10].T, (-179, -89), (179, 89)))
    discs = shapely.to_wkb(shapely.buffer(centres, 0.01)).tolist()
    ids = np.arange(count)
    with context.open(path) as database:
        store_points(database, "points", points, 4326, id=ids, value=ids % 9973 / 100)
        store_shapes(database, "polygons", discs, 4326, id=ids, value=ids % 9973 / 100)
    return {"points": count, "polygons": len(discs)}


def import_features(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    source = context.folder / "layers.adb"
    counts = store_layers(context, source)
    cases = [("points", "points", counts["points"], ""),
             ("polygons", "polygons", counts["polygons"], ""),
             ("wide points", "points", counts["points"] // 5, MORE_FIELDS)]
    for kind, table, stored, more in cases:
        for title, extension in FORMATS.items():
            count = stored // 10 if extension == "geojson" else stored
            path = context.folder / f"{kind.replace(' ', '_')}.{extension}"
            if not path.exists():
                run(context.build / "arraydb", source,
                    f".export {path} SELECT id, value, 'place ' || id AS name{more}, geom "
                    f"FROM {table} WHERE id < {count}")
            result = Result(f"import {count:,} {kind}, {title}", TARGET)
            result.ours = time_import(context, path, "SELECT count(geom), sum(id) FROM t",
                                      f"{count}|{count * (count - 1) // 2}")
            result.add(DISK, time_disk(context), is_bar=False)
            result.add(GDAL, time_gdal(context, path, count)[1])
            yield result
    source.unlink()
