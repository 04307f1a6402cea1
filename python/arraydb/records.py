"""A table of spatial records, to and from GeoPandas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import display
from .cells import BLOB, GEOMETRY, TEXT, TIME, TYPES, Cells, code_of, for_library
from .errors import QueryError
from .rows import quote_sql, with_index

if TYPE_CHECKING:
    import geopandas

    from .database import Database

# In the order of arraydb_shape.
_SHAPES = ["Geometry", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString",
           "MultiPolygon", "GeometryCollection"]
_TYPE_NAMES = {TEXT: "text", BLOB: "blob", TIME: "time", GEOMETRY: "geometry"}
_TIME_TYPE = "datetime64[us]"
_DISTANCE = "_distance"


class Records:
    def __init__(self, database: "Database", name: str) -> None:
        self.database = database
        self.name = name
        self._link = database._link

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.database, self.name)

    def _describe(self) -> tuple[list[tuple[str, int]], int, Any]:
        """The columns, the shape and the system."""
        with self._link.turn() as handle:
            columns, shape, srid, wkt = handle.describe_records(self.name)
        return columns, shape, wkt or (f"EPSG:{srid}" if srid else None)

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._describe()[0]]

    @property
    def crs(self) -> str | None:
        return self._describe()[2]

    def __len__(self) -> int:
        return self.database.sql(f"SELECT count(*) FROM {quote_sql(self.name)}")[0][0]

    def to_geopandas(self, *, window: Sequence[float] | None = None, where: str | None = None,
                     columns: Sequence[str] | None = None) -> "geopandas.GeoDataFrame":
        """The rows in a window (west, south, east, north) that meet a condition, by rowid."""
        box = None if window is None else np.array(window, np.float64).reshape(4)
        return self._search(columns, where, box, None, None, 0).sort_index()

    def nearest(self, x: float, y: float, count: int = 1, *, radius: float | None = None,
                where: str | None = None,
                columns: Sequence[str] | None = None) -> "geopandas.GeoDataFrame":
        """Nearest first, with `_distance`, which is in metres for longitude and latitude."""
        if count < 1:
            raise QueryError("the count must be at least 1")
        reach = None if radius is None else np.array([radius], np.float64)
        return self._search(columns, where, None, np.array([x, y], np.float64), reach, count)

    def _search(self, wanted: Sequence[str] | None, where: str | None, window: Cells | None,
                around: Cells | None, radius: Cells | None, limit: int) -> Any:
        import geopandas
        import pandas
        wanted = [wanted] if isinstance(wanted, str) else wanted
        with self._link.transaction(writes=False) as handle:
            columns, _, crs = self._describe()
            geometry = next(name for name, code in columns if code == GEOMETRY)
            names = [name for name, _ in columns] if wanted is None else [*wanted, geometry]
            batches = handle.search_records(self.name, tuple(names), where, window, around, radius,
                                            limit)
        chosen = {name.lower() for name in names}
        data = {name: _join_column([batch[2][place] for batch in batches], code)
                for place, (name, code) in enumerate(columns) if name.lower() in chosen}
        if around is not None:
            data[_DISTANCE] = _join([batch[1] for batch in batches], np.float64)
        index = pandas.Index(_join([batch[0] for batch in batches], np.int64), name="rowid")
        return geopandas.GeoDataFrame(pandas.DataFrame(data, index), geometry=geometry, crs=crs)

    def append(self, frame: "geopandas.GeoDataFrame") -> None:
        """Adds rows by the names of their columns. Those that they lack are null."""
        frame = with_index(frame)
        with self._link.transaction(writes=True) as handle:
            columns, _, crs = self._describe()
            if crs and frame.crs and not frame.crs.equals(crs, ignore_axis_order=True):
                raise QueryError(f"the rows are in {frame.crs.to_string()}, and {self.name} is in "
                                 f"{crs}: use to_crs()")
            given = {str(name).lower(): frame[name] for name in frame
                     if name not in (frame.geometry.name, _DISTANCE)}
            values = [_geometry_values(frame.geometry) if code == GEOMETRY
                      else _values(given.pop(name.lower(), None), code, len(frame))
                      for name, code in columns]
            if given:
                raise QueryError(f"{self.name} has no column {', '.join(given)}")
            handle.append_records(self.name, len(frame), values)

    def _summary(self) -> str:
        _, shape, crs = self._describe()
        return f"{len(self):,} rows of {_SHAPES[shape]}" + (f" in {crs[:40]}" if crs else "")

    def __repr__(self) -> str:
        return display.line("Records", self.name, self._summary)

    def _repr_html_(self) -> str:
        return display.table(repr(self), lambda: (
            (name, _TYPE_NAMES.get(code) or TYPES[code]) for name, code in self._describe()[0]))


# ---- From the library. A part of a column is its values, nulls, x, y and z. ----

def _join(parts: list[bytes], dtype: Any) -> Cells:
    return np.frombuffer(bytearray().join(parts), dtype)


def _geometries(part: Any) -> Any:
    import geopandas
    values, nulls, *coordinates = part
    if coordinates[0] is None:
        return geopandas.array.from_wkb(np.array(values or [None] * len(nulls), object))
    x, y, z = (axis and np.frombuffer(axis) for axis in coordinates)
    points = geopandas.points_from_xy(x, y)
    if z is not None and (high := ~np.isnan(z)).any():
        points[high] = geopandas.points_from_xy(x[high], y[high], z[high])
    if np.isnan(x).any():
        points[np.isnan(x)] = geopandas.array.from_wkt(["POINT EMPTY"])[0]
    if nulls:
        points[np.frombuffer(nulls, np.uint8) != 0] = None
    return points


def _join_column(parts: list[Any], code: int) -> Any:
    import geopandas
    import pandas
    if code == GEOMETRY:
        pieces = [_geometries(part) for part in parts] or [geopandas.array.from_wkb([])]
        return pieces[0]._concat_same_type(pieces)
    if code in (TEXT, BLOB):
        return np.array([value for part in parts for value in part[0]], object)
    dtype = np.dtype(_TIME_TYPE) if code == TIME else TYPES[code]
    values = _join([part[0] for part in parts], dtype)
    nulls = _join([part[1] or bytes(len(part[0]) // dtype.itemsize) for part in parts], np.uint8)
    if code == TIME:
        values[nulls != 0] = np.datetime64("NaT", "us")
        return pandas.DatetimeIndex(values).tz_localize("UTC").array
    if dtype.kind == "f":
        values[nulls != 0] = np.nan
    elif nulls.any():
        kind = pandas.arrays.BooleanArray if dtype.kind == "b" else pandas.arrays.IntegerArray
        return kind(values, nulls != 0)
    return values


# ---- To the library, as values, nulls, offsets, x and y ----

def _bytes_values(items: Sequence[bytes], nulls: Cells) -> tuple[Any, ...]:
    offsets = np.cumsum([0, *map(len, items)], dtype=np.uint64)
    return b"".join(items), nulls, offsets, None, None


def _geometry_values(series: Any) -> tuple[Any, ...]:
    nulls = np.ascontiguousarray(series.isna())
    if (series.geom_type == "Point").all() and not (series.has_z | series.is_empty).any():
        return None, nulls, None, np.ascontiguousarray(series.x), np.ascontiguousarray(series.y)
    return _bytes_values([b"" if null else wkb for wkb, null in zip(series.to_wkb(), nulls)], nulls)


def _values(series: Any, code: int, count: int) -> tuple[Any, ...]:
    import pandas
    series = pandas.Series([None] * count, dtype=object) if series is None else series
    nulls = np.ascontiguousarray(series.isna())
    if code in (TEXT, BLOB):
        items = [b"" if null else item if isinstance(item, bytes) else str(item).encode()
                 for item, null in zip(series.tolist(), nulls.tolist())]
        return _bytes_values(items, nulls)
    if code == TIME:
        times = pandas.DatetimeIndex(pandas.to_datetime(series, utc=True, cache=False))
        times = times.tz_localize(None)
        return times.to_numpy(_TIME_TYPE).view(np.int64).copy(), nulls, None, None, None
    known = series[~nulls] if nulls.any() else series
    if known.dtype.kind not in "biuf":
        known = np.array(known.tolist())
    values = np.zeros(count, TYPES[code])
    values[~nulls] = for_library(np.asarray(known, getattr(known.dtype, "numpy_dtype", None)),
                                 TYPES[code])[0]
    return values, nulls, None, None, None


def _column_type(series: Any) -> int:
    import pandas
    if series.dtype.kind in "biuf":
        return code_of(getattr(series.dtype, "numpy_dtype", series.dtype))
    if series.dtype.kind == "M":
        return TIME
    if series.dtype.name == "geometry":
        raise QueryError(f"a record table has one geometry: store {series.name} as .to_wkb()")
    kind = pandas.api.types.infer_dtype(series.astype(object).dropna())
    numbers = {"boolean": "?", "integer": "i8", "floating": "f8", "mixed-integer-float": "f8"}
    if kind in numbers:
        return code_of(np.dtype(numbers[kind]))
    if kind in ("datetime", "date"):
        return TIME
    if kind not in ("string", "empty", "bytes"):
        raise QueryError(f"the column {series.name} must hold one of numbers, times, text or bytes")
    return BLOB if kind == "bytes" else TEXT


def store_records(database: "Database", name: str, frame: "geopandas.GeoDataFrame") -> None:
    frame = with_index(frame)
    columns = tuple(("geom", GEOMETRY) if column == frame.geometry.name
                    else (str(column), _column_type(frame[column]))
                    for column in frame if column != _DISTANCE)
    # Lines and polygons in later rows may be of several parts, so only points are declared.
    shapes = frame.geometry.geom_type.dropna().unique().tolist()
    shape = _SHAPES.index("Point") if shapes == ["Point"] else 0
    srid = frame.crs and (4326 if frame.crs.equals("OGC:CRS84") else frame.crs.to_epsg()) or 0
    wkt = frame.crs.to_wkt() if frame.crs and not srid else None
    with database._link.transaction(writes=True) as handle:
        handle.create_records(name, (columns, shape, srid, wkt))
        Records(database, name).append(frame)
