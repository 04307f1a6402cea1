"""The parameters and results of SQL, and data frames as ordinary tables."""

import datetime
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from . import display
from .errors import QueryError
from .link import Link
from .query import as_npy

if TYPE_CHECKING:
    import geopandas
    import pandas

    from .database import Database

_TIME_TYPE = "TIME"
_SQL_TYPES = {"b": "INTEGER", "i": "INTEGER", "u": "INTEGER", "f": "REAL", "M": _TIME_TYPE}


def adapt(value: Any) -> Any:
    """A parameter that is none of SQLite's own types."""
    if isinstance(value, (datetime.date, np.datetime64)):
        return str(value).replace(" ", "T") if value == value else None
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return None if value is np.ma.masked else as_npy(value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    if hasattr(value, "wkb"):
        return value.wkb
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    raise TypeError(f"SQL takes no parameter of the type {type(value).__name__}")


class Rows(list[tuple[Any, ...]]):
    """A list of tuples that knows its columns."""

    def __init__(self, columns: list[tuple[str, str | None]], rows: list[tuple[Any, ...]]) -> None:
        super().__init__(rows)
        self.columns = [name for name, _ in columns]
        self._types = [(declared or "").upper().split()[:1] for _, declared in columns]

    def _column(self, place: int) -> list[Any]:
        return [row[place] for row in self]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas
        columns = {place: _series(self._column(place), declared == [_TIME_TYPE])
                   for place, declared in enumerate(self._types)}
        return pandas.DataFrame(columns).set_axis(self.columns, axis=1)

    def to_geopandas(self, geometry: str | None = None,
                     crs: Any = None) -> "geopandas.GeoDataFrame":
        """The geometry is `geom`, or else the first column of blobs. Its EPSG code is the crs."""
        import geopandas
        frame = self.to_pandas()
        blobs = (name for place, name in enumerate(self.columns)
                 if any(isinstance(row[place], bytes) for row in self))
        if geometry is None:
            geometry = "geom" if "geom" in self.columns else next(blobs, "geom")
        if self.columns.count(geometry) != 1:
            raise QueryError(f"just one of the columns {self.columns} must be named {geometry}")
        values = self._column(self.columns.index(geometry))
        first = next(filter(None, values), bytes(9))
        if crs is None and first[4] & 0x20:  # the library writes little-endian EWKB
            crs = int.from_bytes(first[5:9], "little")
        frame[geometry] = geopandas.array.from_wkb(np.array(values, object))
        return geopandas.GeoDataFrame(frame, geometry=geometry, crs=crs)

    def _repr_html_(self) -> str:
        return display.table(f"{len(self):,} rows", lambda: self, self.columns)


def _times(texts: list[Any]) -> Any:
    """What pandas has no time for, such as the 30th of February, stays text."""
    import pandas
    known = [text for text in texts if text is not None]
    if not all(isinstance(text, str) and text[4:5] == "-" for text in known):
        return texts
    has_zones = any(text.endswith("Z") or len(text) > 16 and text[-6] in "+-" for text in known)
    options = {} if pandas.__version__.startswith("1.") else {"format": "ISO8601"}
    try:
        return pandas.to_datetime(texts, utc=has_zones, **options)
    except ValueError:
        return texts


def _series(values: list[Any], is_time: bool) -> "pandas.Series":
    import pandas
    if is_time:
        return pandas.Series(_times(values))
    are_integers = set(map(type, values)) == {int, type(None)}  # which floats would round
    return pandas.Series(values, dtype="Int64" if are_integers else None if values else object)


class Table:
    """An ordinary table, or a view."""

    def __init__(self, database: "Database", name: str) -> None:
        self.database = database
        self.name = name

    def _select(self, what: str, rest: str = "") -> Rows:
        return self.database.sql(f"SELECT {what} FROM {quote_sql(self.name)} {rest}")

    @property
    def columns(self) -> list[str]:
        return self._select("*", "LIMIT 0").columns

    def __len__(self) -> int:
        return self._select("count(*)")[0][0]

    def to_pandas(self) -> "pandas.DataFrame":
        return self._select("*").to_pandas()

    def _summary(self) -> str:
        return ", ".join(self.columns)

    def __repr__(self) -> str:
        return display.line("Table", self.name, self._summary)

    def _repr_html_(self) -> str:
        limit = f"LIMIT {display.MOST_ROWS + 1}"
        return display.table(repr(self), lambda: self._select("*", limit))


def quote_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_index(frame: "pandas.DataFrame") -> "pandas.DataFrame":
    """An index that has a name, or is not of integers, is data."""
    is_data = frame.index.dtype.kind not in "iu" or frame.index.name not in (None, "rowid")
    return frame.reset_index() if is_data and len(frame) else frame


def _plain_values(series: "pandas.Series") -> list[Any]:
    if series.dtype.kind == "m":
        raise QueryError(f"SQL has no durations: store {series.name} as .dt.total_seconds()")
    if series.dtype.kind == "M":
        zone: Any = "naive" if series.dt.tz is None else "UTC"
        times = series.to_numpy(f"datetime64[{getattr(series.dt, 'unit', 'ns')}]")
        are_whole = (times == times.astype("datetime64[s]")) | np.isnat(times)
        values = np.datetime_as_string(times, "s" if are_whole.all() else None, zone).astype(object)
    else:
        values = series.to_numpy(object, copy=True)
    values[series.isna().to_numpy()] = None
    return values.tolist()


def store_table(link: Link, name: str, frame: "pandas.DataFrame") -> None:
    frame = with_index(frame)
    columns = (f"{quote_sql(str(column))} {_SQL_TYPES.get(dtype.kind, '')}"
               for column, dtype in frame.dtypes.items())
    values = zip(*(_plain_values(frame.iloc[:, place]) for place in range(frame.shape[1])))
    with link.transaction(writes=True) as handle:
        handle.sql(f"CREATE TABLE {quote_sql(name)}({', '.join(columns)})", [()], adapt)
        handle.sql(f"INSERT INTO {quote_sql(name)} VALUES ({', '.join('?' * frame.shape[1])})",
                   values, adapt)
