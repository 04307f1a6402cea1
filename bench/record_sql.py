"""Record tables in SQL, beside SQLite's R*Tree and SpatiaLite, all through Python's sqlite3.

The peers take minutes to load, so each does that once, and its file then serves the windows.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.spatial import cKDTree

from context import Context
from measure import Array, Result, best_time, remove, sync
from rows import require
from sql import store_table

WINDOWS = 2000
WINDOW_ROWS = 350


@dataclass(frozen=True)
class Contender:
    name: str
    load: str  # from source.plain(x, y)
    window: str  # the count of rows and the sum of their ids, for west, south, east and north
    is_exact: bool = True  # an R*Tree rounds its boxes outward, to float32


RECORDS = "CREATE VIRTUAL TABLE points USING arraydb_records(geom POINT, srid=4326)"
OURS = Contender(
    "arraydb", f"{RECORDS}; INSERT INTO points SELECT ST_Point(x, y) FROM source.plain",
    "SELECT count(*), sum(rowid) FROM points"
    " WHERE ST_Intersects(geom, ST_MakeEnvelope(?1, ?2, ?3, ?4))")
RTREE = Contender(
    "SQLite R*Tree", "CREATE VIRTUAL TABLE points USING rtree(id, xmin, xmax, ymin, ymax);"
    "INSERT INTO points SELECT rowid, x, x, y, y FROM source.plain",
    "SELECT count(*), sum(id) FROM points"
    " WHERE xmax >= ?1 AND ymax >= ?2 AND xmin <= ?3 AND ymin <= ?4", is_exact=False)
SPATIALITE = Contender(
    "SpatiaLite", "SELECT InitSpatialMetadata(0, 'WGS84_ONLY');"
    "CREATE TABLE points(id INTEGER PRIMARY KEY);"
    "SELECT AddGeometryColumn('points', 'geom', 4326, 'POINT', 'XY');"
    "INSERT INTO points SELECT rowid, MakePoint(x, y, 4326) FROM source.plain;"
    "SELECT CreateSpatialIndex('points', 'geom')",
    "SELECT count(*), sum(id) FROM points WHERE id IN (SELECT pkid FROM idx_points_geom"
    " WHERE xmax >= ?1 AND ymax >= ?2 AND xmin <= ?3 AND ymin <= ?4)"
    " AND MbrIntersects(geom, BuildMbr(?1, ?2, ?3, ?4))")


@contextmanager
def connect(context: Context, contender: Contender, path: Path) -> Iterator[sqlite3.Connection]:
    """A peer gets a cache that holds its whole file."""
    extension = str(context.build / "arraydb")
    if contender is OURS:
        with closing(sqlite3.connect(":memory:")) as first:
            first.enable_load_extension(True)
            first.load_extension(extension)
    uri = path.resolve().as_uri() + ("?vfs=arraydb" if contender is OURS else "")
    with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as sql:
        sql.enable_load_extension(True)
        if contender is OURS:
            sql.load_extension(extension)
        else:
            sql.executescript("PRAGMA cache_size = -2000000; PRAGMA mmap_size = 2000000000")
        if contender is SPATIALITE:
            sql.load_extension("mod_spatialite")
        yield sql


def source_uri(context: Context) -> str:
    path = context.folder / "plain-points.db"
    if not path.exists():
        store_table(path, "x REAL, y REAL", zip(*map(memoryview, context.points)))
        sync(path)
    return path.resolve().as_uri() + "?vfs=unix"


def loaded(context: Context, contender: Contender) -> tuple[Path, float]:
    """The contender's file, and the milliseconds that it took to load and commit."""
    path = context.folder / f"sql-{contender.name.replace('*', '')}"
    note = path.with_suffix(".ms")
    if not note.exists():
        remove(path)
        with connect(context, contender, path) as sql:
            sql.execute("ATTACH ? AS source", [source_uri(context)])
            start = perf_counter()
            sql.executescript(f"BEGIN; {contender.load}; COMMIT")
            elapsed = 1000 * (perf_counter() - start)
            count = context.points.shape[1]
            everything = sql.execute(contender.window, (-180, -90, 180, 90)).fetchone()
            require(everything == (count, count * (count + 1) // 2))
        note.write_text(str(elapsed))
    return path, float(note.read_text())


def measured(result: Result, figures: dict[Contender, float]) -> Result:
    for contender, figure in figures.items():
        if contender is OURS:
            result.ours = figure
        else:
            result.add(contender.name, figure)
    return result


def contenders(context: Context) -> list[Contender]:
    return [OURS] * bool(context.library) + [RTREE, SPATIALITE] * bool(context.stores)


def insert_singly(context: Context) -> Result:
    rows = context.points[:, ::10].T.tolist()
    statements = {
        OURS: (RECORDS, "INSERT INTO points VALUES (ST_Point(?, ?))"),
        RTREE: (RTREE.load.split(";")[0], "INSERT INTO points VALUES (NULL, ?1, ?1, ?2, ?2)")}
    figures = {}
    for contender in statements.keys() & contenders(context):
        create, insert = statements[contender]
        with context.scratch() as path, connect(context, contender, path) as sql:
            start = perf_counter()
            sql.executescript(f"BEGIN; {create}")
            sql.executemany(insert, rows)
            sql.execute("COMMIT")
            figures[contender] = 1000 * (perf_counter() - start)
            require(sql.execute("SELECT count(*) FROM points").fetchone() == (len(rows),))
    return measured(Result(f"{len(rows):,} INSERTs in one transaction", None), figures)


def load(context: Context) -> Iterator[Result]:
    figures = {contender: loaded(context, contender)[1] for contender in contenders(context)}
    yield measured(Result("load and index points by INSERT ... SELECT", 10), figures)
    yield insert_singly(context)


def windows_of(points: Array) -> tuple[Array, Array]:
    """Squares around random points, and the count and the sum of ids that cKDTree finds in each."""
    tree = cKDTree(points.T, balanced_tree=False, compact_nodes=False)
    centres = points.T[np.random.default_rng(5).integers(0, points.shape[1], WINDOWS)]
    reach, found = tree.query(centres, WINDOW_ROWS + 1, p=np.inf)
    half = reach[:, -2:].mean(axis=1, keepdims=True)
    answers = np.stack([np.full(WINDOWS, WINDOW_ROWS), (found[:, :-1] + 1).sum(axis=1)], axis=1)
    return np.hstack([centres - half, centres + half]).clip([-180, -90] * 2, [180, 90] * 2), answers


def window(context: Context) -> Iterator[Result]:
    boxes, expected = windows_of(context.points)
    parameters = boxes.tolist()

    def time(contender: Contender) -> float:
        def work(sql: sqlite3.Connection) -> list[tuple[int, int]]:
            return [sql.execute(contender.window, box).fetchone() for box in parameters]

        def check(answers: list[tuple[int, int]]) -> None:
            extra = np.array(answers) - expected
            require(not extra.any() if contender.is_exact else extra.min() >= 0)

        # One connection serves all runs, since a peer is several times as quick once it is warm.
        with connect(context, contender, loaded(context, contender)[0]) as sql:
            return best_time(partial(nullcontext, sql), work, check) / WINDOWS

    figures = {contender: time(contender) for contender in contenders(context)}
    yield measured(Result(f"window of {WINDOW_ROWS} rows, SQL", 2), figures)
