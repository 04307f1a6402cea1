"""Windows and nearest searches through the C cursor, and joins through SQL."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from ctypes import byref, c_char_p, c_uint64, c_void_p
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import shapely
from scipy.spatial import cKDTree

from context import Context
from library import ROW, Database
from measure import CORES, Array, Result, best_time
from points import DONE, Rows, store_points, store_shapes, stored_path
from record_sql import OURS, connect
from rows import require

READ = 0  # from arraydb.h
EARTH_RADIUS = 6371008.8
DAY = 86_400_000_000


class Search(ctypes.Structure):
    _fields_ = [*((name, c_void_p) for name in
                  ("window", "times", "id", "where", "around", "radius")),
                ("limit", c_uint64), ("columns", c_void_p)]


NO_COLUMNS = (c_char_p * 1)()


def find_ids(database: Database, name: bytes, searches: list[Search]) -> list[bytes]:
    """The rowids that each search finds."""
    c, handle = database.c, database.handle
    start, step, close = c.arraydb_records_search, c.arraydb_cursor_next, c.arraydb_cursor_close
    cursor, rows = c_void_p(), Rows()
    to_cursor, to_rows = byref(cursor), byref(rows)
    answers = []
    for search in searches:
        ids = b""
        status = start(handle, name, byref(search), to_cursor)
        if status == 0:
            while (status := step(cursor, to_rows)) == ROW:
                ids += ctypes.string_at(rows.ids, 8 * rows.count)
        if status != DONE:
            database.check(status)
        close(cursor)
        answers.append(ids)
    return answers


@contextmanager
def reading(context: Context, path: Path) -> Iterator[Database]:
    with context.open(path) as database:
        database.check(database.c.arraydb_begin(database.handle, READ))
        yield database


def time_query(context: Context, path: Path, query: str, expected: Any) -> float:
    """With no answer to expect, as when no peer runs, it only has to find something."""
    def check(answer: Any) -> None:
        require(np.allclose(answer, expected, rtol=1e-10, atol=0) if expected else answer[0] > 0)

    return best_time(partial(connect, context, OURS, path),
                     lambda connection: connection.execute(query).fetchone(), check)


def time_once(work: Callable[[], Any]) -> tuple[float, Any]:
    """For a peer that takes seconds."""
    start = perf_counter()
    answer = work()
    return 1000 * (perf_counter() - start), answer


@cache
def point_tree(context: Context) -> shapely.STRtree:
    return shapely.STRtree(shapely.points(*context.points))


# ---- Windows ----

def window(context: Context) -> Iterator[Result]:
    """Each window is the square around a random point that holds its 350 nearest."""
    points = context.points
    count = points.shape[1] // 500
    tree = cKDTree(points.T, balanced_tree=False, compact_nodes=False)
    centres = np.ascontiguousarray(points.T[:count])
    reach = tree.query(centres, [350], p=np.inf, workers=CORES)[0] * (1 + 1e-9)
    boxes = np.hstack([centres - reach, centres + reach])
    expected = [np.array(rows) for rows in tree.query_ball_point(
        centres, reach[:, 0], p=np.inf, workers=CORES, return_sorted=True)]

    def check(answers: list[Array]) -> None:
        require(all(np.array_equal(np.sort(a), e) for a, e in zip(answers, expected, strict=True)))

    result = Result("window of 350 points, C API", 1, unit="us")
    if context.library:
        searches = [Search(window=box.ctypes.data, columns=ctypes.addressof(NO_COLUMNS))
                    for box in boxes]
        result.ours = 1000 / count * best_time(
            partial(reading, context, stored_path(context)),
            lambda database: find_ids(database, b"points", searches),
            lambda answers: check([np.frombuffer(ids, np.int64) - 1 for ids in answers]))
    if context.stores:
        index = point_tree(context)
        shapes = shapely.box(*boxes.T)
        result.add("GEOS STRtree in memory", 1000 / count * best_time(
            nullcontext, lambda _: [index.query(shape) for shape in shapes], check))
    yield result


def day_and_city(context: Context) -> Iterator[Result]:
    """Ten years of the points, and half a degree around one of them on its day."""
    x, y = context.points
    random = np.random.default_rng(5)
    times = random.integers(0, 3652 * DAY, len(x)) + 14610 * DAY
    count = 200
    boxes = np.column_stack([x[:count], y[:count]] * 2) + np.array([-0.25, -0.25, 0.25, 0.25])
    days = times[:count, None] // DAY * DAY + np.array([0, DAY - 1])

    def scan(query: int) -> Array:
        (west, south, east, north), (first, last) = boxes[query], days[query]
        rows = np.flatnonzero((times >= first) & (times <= last))
        return rows[(x[rows] >= west) & (x[rows] <= east) & (y[rows] >= south) & (y[rows] <= north)]

    def check(answers: list[bytes]) -> None:
        require(all(np.array_equal(np.sort(np.frombuffer(ids, np.int64)) - 1, rows)
                    for ids, rows in zip(answers, expected)))

    expected = [scan(query) for query in range(20)]
    result = Result("one day and one city in ten years, C API", 100, unit="us")
    if context.library:
        path = context.folder / "times.adb"
        with context.open(path) as database:
            store_points(database, "points", context.points, 4326, time=times.view("M8[us]"))
        searches = [Search(window=box.ctypes.data, times=day.ctypes.data)
                    for box, day in zip(boxes, days)]
        result.ours = 1000 / count * best_time(
            partial(reading, context, path),
            lambda database: find_ids(database, b"points", searches), check)
    if context.stores:
        result.add("a scan by NumPy in memory", 1000 * best_time(lambda: nullcontext(0), scan, len))
    yield result


# ---- Joins ----

PAIRS = "SELECT count(*), sum(left_id * right_id % 1000) FROM spatial_join('{}', '{}', '{}')"


def digest(left: Array, right: Array) -> tuple[int, int]:
    """What PAIRS gives for these positions."""
    return len(left), int(((left + 1) * (right + 1) % 1000).sum())


def store_beside(context: Context, path: Path, **tables: Array) -> None:
    with context.open(path) as database:
        for name, shapes in tables.items():
            store_shapes(database, name, list(shapely.to_wkb(shapes)))


def make_countries() -> Array:
    """241 polygons with 100,000 vertices on winding borders, which cover a third of the world."""
    random = np.random.default_rng(4)
    world = shapely.box(-175, -85, 175, 85)
    sites = shapely.multipoints(random.uniform((-175, -85), (175, 85), (720, 2)))
    cells = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(sites)), world)

    def wind(xy: Array) -> Array:
        for length in (4, 1.5, 0.5, 0.2):
            xy[:, 0] += 0.45 * length * np.sin(xy[:, 1] / length)
            xy[:, 1] += 0.45 * length * np.sin(xy[:, 0] / length)
        return xy

    chosen = shapely.segmentize(random.choice(cells, 241, replace=False), 0.09)
    return np.asarray(shapely.buffer(shapely.transform(chosen, wind), 0))


def read_polygons(path: Path) -> Array:
    """From a Shapefile in which each hole follows its shell."""
    data = path.read_bytes()
    shapes = []
    at = 100
    while at < len(data):
        parts, points = map(int, np.frombuffer(data, "<i4", 2, at + 44))
        starts = np.frombuffer(data, "<i4", parts, at + 52)
        xy = np.frombuffer(data, "<f8", 2 * points, at + 52 + 4 * parts).reshape(-1, 2)
        rings = [shapely.LinearRing(ring) for ring in np.split(xy, starts[1:])]
        owners = np.cumsum(~shapely.is_ccw(rings)) - 1
        shapes.append(shapely.multipolygons(shapely.polygons(rings, indices=owners)))
        at += 8 + 2 * int.from_bytes(data[at + 4:at + 8], "big")
    return np.array(shapes)


@cache
def best_countries() -> tuple[str, Array]:
    """Natural Earth's if the test data has them, and what to call them."""
    folder = os.environ.get("ARRAYDB_TEST_DATA")
    if folder and (path := Path(folder, "vector", "ne_50m_admin_0_countries.shp")).exists():
        return "countries", read_polygons(path)
    return "made-up countries", make_countries()


def points_in_countries(context: Context) -> Iterator[Result]:
    title, countries = best_countries()
    result = Result(f"points in {title}, SQL", 20)
    expected = None
    if context.stores:
        index = point_tree(context)
        time, (zones, points) = time_once(partial(index.query, countries, "contains"))
        result.add("prepared GEOS with an STRtree", time)
        expected = digest(points, zones)
    if context.library:
        path = stored_path(context)
        store_beside(context, path, joined_countries=countries)
        query = PAIRS.format("points", "joined_countries", "within")
        result.ours = time_query(context, path, query, expected)
    yield result


def random_shapes(context: Context, seed: int, is_line: bool) -> Array:
    """Walks, or star-shaped polygons, of 20 vertices each, at the places of some of the points."""
    random = np.random.default_rng(seed)
    count = context.points.shape[1] // 100
    centres = context.points.T[seed * count:(seed + 1) * count, None]
    sizes = random.lognormal(-3.5, 0.7, (count, 1, 1))
    if is_line:
        steps = random.normal(random.normal(0, 1, (count, 1, 2)), 1, (count, 20, 2))
        return shapely.linestrings(centres + sizes / 8 * steps.cumsum(axis=1))
    turns = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return shapely.polygons(centres + sizes * random.uniform(0.5, 1, (count, 20, 1)) * circle)


def shape_joins(context: Context) -> Iterator[Result]:
    """The peer indexes whichever side makes it quicker, and prepares the other."""
    title, countries = best_countries()
    tables = {"parcels": random_shapes(context, 1, False),
              "zones": random_shapes(context, 2, False),
              "lines": random_shapes(context, 3, True), "countries": countries}
    path = context.folder / "shapes.adb"
    if context.library:
        store_beside(context, path, **tables)
    for left in ("parcels", "lines"):
        for right, named in (("zones", "zones"), ("countries", title)):
            result = Result(f"{left} that intersect {named}, SQL", 2)
            expected = None
            if context.stores:
                a, b = tables[left], tables[right]
                time, (right_rows, left_rows) = time_once(
                    partial(shapely.STRtree(a).query, b, "intersects"))
                expected = digest(left_rows, right_rows)
                if len(a) == len(b):
                    swapped, _ = time_once(partial(shapely.STRtree(b).query, a, "intersects"))
                    time = min(time, swapped)
                result.add("prepared GEOS with an STRtree", time)
            if context.library:
                query = PAIRS.format(left, right, "intersects")
                result.ours = time_query(context, path, query, expected)
            yield result


def on_sphere(points: Array) -> Array:
    longitude, latitude = np.radians(points)
    return np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude),
                     np.sin(latitude)])


def nearest(context: Context) -> Iterator[Result]:
    """The places are one point in 50, moved a little. On the sphere the peer has 3-D points."""
    points = context.points
    places = points[:, :points.shape[1] // 50]
    places = 0.999 * places + np.random.default_rng(7).normal(0, 0.01, places.shape)
    for srid, where in ((0, "in a plane"), (4326, "on the sphere")):
        result = Result(f"10 nearest for each place {where}, SQL", 2)
        expected = None
        if context.stores:
            tree = cKDTree((on_sphere(points) if srid else points).T, balanced_tree=False)
            queries = np.ascontiguousarray((on_sphere(places) if srid else places).T)
            find = partial(tree.query, queries, 10, workers=CORES)
            result.add("cKDTree in memory", best_time(nullcontext, lambda _: find(), len))
            distances = find()[0]
            if srid:
                distances = 2 * EARTH_RADIUS * np.arcsin(distances / 2)
            expected = distances.size, distances.sum()
        if context.library:
            path = context.folder / f"nearest-{srid}.adb"
            with context.open(path) as database:
                store_points(database, "points", points, srid)
                store_points(database, "places", places, srid)
            query = "SELECT count(*), sum(distance) FROM nearest_join('places', 'points', 10)"
            result.ours = time_query(context, path, query, expected)
        yield result
