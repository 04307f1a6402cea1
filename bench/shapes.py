"""Analyses of whole record tables in SQL, beside NumPy, SciPy and GEOS on data in memory.

Each of our runs opens the file afresh. A peer that takes seconds runs once.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import shapely
from scipy.spatial import ConvexHull, Delaunay, cKDTree
from scipy.spatial.distance import pdist

from context import Context
from measure import Array, Result, best_time
from points import store_points, store_shapes, stored_path
from record_sql import OURS, connect
from rows import require

PARCELS = 100_000
SITES = 100_000
SAMPLE = 1000  # one point in so many gives a peer its first bound
QUICK = 0.4  # seconds

Peers = dict[str, Callable[[], Any]]


def compare(context: Context, result: Result, path: Callable[[], Path], query: str, peers: Peers,
            digest: Callable[[Any], Any], read: Callable[[list[Any]], Any],
            beside: Peers | None = None) -> Result:
    """`read` turns our rows into a peer's kind of answer, and `digest` that into numbers."""
    answers = []

    def ours(sql: sqlite3.Connection) -> list[Any]:
        return sql.execute(query).fetchall()

    if context.library:
        result.ours = best_time(partial(connect, context, OURS, path()), ours,
                                lambda rows: answers.append(digest(read(rows))))
    for name, peer in (peers | (beside or {})).items() if context.stores else ():
        start = perf_counter()
        answer = peer()
        seconds = perf_counter() - start
        answers.append(digest(answer))
        again = best_time(nullcontext, lambda _: peer(), id) if seconds < QUICK else np.inf
        result.add(name, min(1000 * seconds, again), is_bar=name in peers)
    require(all(np.allclose(answer, answers[0], rtol=1e-9, atol=0) for answer in answers))
    return result


# ---- The peers, with the pruning that a careful user would add ----

def corners(pairs: Array) -> Array:
    return pairs[ConvexHull(pairs).vertices]


def pruned_corners(x: Array, y: Array) -> Array:
    """Qhull gets only what lies outside a box that a sample shows to be inside the hull."""
    sx, sy = x[::SAMPLE], y[::SAMPLE]
    ne, nw, sw, se = (np.argmax(v) for v in (sx + sy, sy - sx, -sx - sy, sx - sy))
    outside = ((x <= max(sx[nw], sx[sw])) | (x >= min(sx[ne], sx[se]))
               | (y <= max(sy[sw], sy[se])) | (y >= min(sy[nw], sy[ne])))
    return corners(np.column_stack([x[outside], y[outside]]))


def sorted_skyline(x: Array, y: Array) -> Array:
    """For points that differ in x."""
    order = np.argsort(x)[::-1]
    heights = y[order]
    return order[heights == np.maximum.accumulate(heights)]


def pruned_skyline(x: Array, y: Array) -> Array:
    strong = SAMPLE * np.argmax(x[::SAMPLE] + y[::SAMPLE])
    left = np.flatnonzero((x >= x[strong]) | (y >= y[strong]))
    return left[sorted_skyline(x[left], y[left])]


def swept_closest(x: Array, y: Array) -> float:
    order = np.argsort(x)
    x, y = x[order], y[order]
    least = np.sqrt((np.diff(x) ** 2 + np.diff(y) ** 2).min())
    step = 2
    near = np.flatnonzero(x[step:] - x[:-step] < least)
    while len(near):
        least = min(least, np.hypot(x[near + step] - x[near], y[near + step] - y[near]).min())
        step += 1
        near = near[near + step < len(x)]
        near = near[x[near + step] - x[near] < least]
    return float(least)


def tree_closest(pairs: Array) -> float:
    tree = cKDTree(pairs, balanced_tree=False, compact_nodes=False)
    bound = tree.query(pairs[::SAMPLE], 2)[0][:, 1].min()
    near = tree.query_pairs(bound * 1.001, output_type="ndarray")
    return float(np.hypot(*(pairs[near[:, 0]] - pairs[near[:, 1]]).T).min())


# ---- Rows ----

def first(rows: list[Any]) -> Any:
    return rows[0][0]


def geometries(rows: list[Any]) -> Array:
    return shapely.from_wkb([row[-1] for row in rows])


def extremes(context: Context) -> Iterator[Result]:
    x, y = context.points
    pairs = np.ascontiguousarray(context.points.T)
    path = partial(stored_path, context)
    yield compare(context, Result("convex hull", 20), path,
                  "SELECT geom FROM convex_hull('points')",
                  {"Qhull": partial(corners, pairs),
                   "NumPy pruning, Qhull": partial(pruned_corners, x, y)},
                  partial(np.sort, axis=0),
                  lambda rows: shapely.get_coordinates(geometries(rows))[1:])
    yield compare(context, Result("skyline", 20), path, "SELECT id - 1 FROM skyline('points')",
                  {"NumPy, pruned": partial(pruned_skyline, x, y),
                   "NumPy, sorted": partial(sorted_skyline, x, y)}, np.sort, np.ravel)
    yield compare(context, Result("farthest pair", 20), path,
                  "SELECT distance FROM farthest_pair('points')",
                  {"NumPy pruning, Qhull": lambda: pdist(pruned_corners(x, y)).max()}, float, first)


def closest(context: Context) -> Iterator[Result]:
    pairs = np.ascontiguousarray(context.points.T)
    yield compare(context, Result("closest pair", 20), partial(stored_path, context),
                  "SELECT distance FROM closest_pair('points')",
                  {"NumPy sweep": partial(swept_closest, *context.points),
                   "cKDTree": partial(tree_closest, pairs)}, float, first)


def stored(context: Context, name: str, store: Callable[..., None], data: Any) -> Path:
    path = context.folder / f"{name}.adb"
    with context.open(path) as database:
        store(database, name, data)
    return path


def parcels(count: int) -> Array:
    """Uneven four-sided lots in no order, in blocks of 4 by 10 between streets."""
    random = np.random.default_rng(5)
    side = int(np.sqrt(count * 5 / 4 * 11 / 10)) + 2
    grid = 20 * (np.moveaxis(np.mgrid[:side + 1, :side + 1], 0, -1)
                 + random.uniform(-0.3, 0.3, (side + 1, side + 1, 2)))
    rings = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2)
    rows, columns = np.mgrid[:side, :side]
    lots = rings[(rows % 5 != 4) & (columns % 11 != 10)][:count]
    return shapely.polygons(random.permutation(lots))


def union(context: Context) -> Iterator[Result]:
    def digest(shape: shapely.Geometry) -> list[float]:
        return [shape.area, shape.length, shapely.get_num_geometries(shape)]

    def row(title: str, target: float | None, name: str, shapes: Array, beside: Peers) -> Result:
        path = partial(stored, context, name, store_shapes, shapely.to_wkb(shapes).tolist())
        return compare(context, Result(title, target), path,
                       f"SELECT geom FROM polygon_union('{name}')",
                       {"GEOS unary_union": partial(shapely.union_all, shapes)}, digest,
                       lambda rows: geometries(rows)[0], beside)

    lots = parcels(PARCELS // (10 if context.small else 1))
    yield row("union of parcels", 2, "parcels", lots,
              {"GEOS coverage union, unchecked": partial(shapely.coverage_union_all, lots)})
    widened = shapely.buffer(parcels(len(lots) // 10), 1, join_style="mitre")
    yield row("union of a tenth, widened to overlap", None, "widened", widened, {})


def meshes(context: Context) -> Iterator[Result]:
    sites = context.points[:, :SITES // (10 if context.small else 1)]
    path = stored(context, "sites", store_points, sites) if context.library else Path()
    together = shapely.multipoints(sites.T)
    extent = shapely.box(-180, -90, 180, 90)

    def digest(shapes: Any) -> list[float]:
        parts = shapely.clip_by_rect(shapely.get_parts(shapes), *extent.bounds)
        return [len(parts), shapely.area(parts).sum(), shapely.length(parts).sum()]

    yield compare(context, Result("Delaunay triangles", 1), lambda: path,
                  "SELECT id1, id2, id3, geom FROM delaunay('sites')",
                  {"GEOS": partial(shapely.delaunay_triangles, together)}, digest, geometries,
                  beside={"Qhull": lambda: shapely.polygons(sites.T[Delaunay(sites.T).simplices])})
    yield compare(context, Result("the same as one value, as GEOS gives them", 1), lambda: path,
                  "SELECT ST_Collect(geom) FROM delaunay('sites')",
                  {"GEOS": partial(shapely.delaunay_triangles, together)}, digest, geometries)
    yield compare(context, Result("Voronoi cells", 1), lambda: path,
                  "SELECT id, geom FROM voronoi('sites', ST_MakeEnvelope(-180, -90, 180, 90))",
                  {"GEOS": partial(shapely.voronoi_polygons, together, extend_to=extent)}, digest,
                  geometries)
