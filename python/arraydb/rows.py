"""The parameters and results of SQL, and data frames as ordinary tables."""

import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from . import display
from .link import Link
from .query import as_npy

if TYPE_CHECKING:
    import geopandas
    import pandas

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
    raise TypeError(f"SQL takes no parameter of the type {type(value).__name__}")


class Rows(list[tuple[Any, ...]]):
    """A list of tuples that knows its columns."""

    def __init__(self, columns: list[tuple[str, str | None]], rows: list[tuple[Any, ...]]) -> None:
        super().__init__(rows)
        self.columns = [name for name, _ in columns]
        self._types = [(declared or "").upper().split()[:1] for _, declared in columns]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas
        frame = pandas.DataFrame(list(self), columns=range(len(self.columns)))
        for place, declared in enumerate(self._types):
            if declared == [_TIME_TYPE]:
                frame[place] = [pandas.Timestamp(time) for time in frame[place]]
        return frame.set_axis(self.columns, axis=1)

    def to_geopandas(self, geometry: str = "geom") -> "geopandas.GeoDataFrame":
        import geopandas
        frame = self.to_pandas()
        values = [row[self.columns.index(geometry)] for row in self]
        first = next(filter(None, values), bytes(9))
        has_srid = first[4] & 0x20  # the library writes little-endian EWKB
        crs = int.from_bytes(first[5:9], "little") if has_srid else None
        frame[geometry] = geopandas.GeoSeries.from_wkb(values)
        return geopandas.GeoDataFrame(frame, geometry=geometry, crs=crs)

    def _repr_html_(self) -> str:
        return display.table(f"{len(self):,} rows", lambda: self, self.columns)


def quote_sql(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_index(frame: "pandas.DataFrame") -> "pandas.DataFrame":
    """An index that has a name, or is not of integers, is data."""
    is_data = frame.index.dtype.kind not in "iu" or frame.index.name not in (None, "rowid")
    return frame.reset_index() if is_data and len(frame) else frame


def store_table(link: Link, name: str, frame: "pandas.DataFrame") -> None:
    frame = with_index(frame)
    columns = (f"{quote_sql(str(column))} {_SQL_TYPES.get(dtype.kind, '')}"
               for column, dtype in frame.dtypes.items())
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    with link.transaction(writes=True) as handle:
        handle.sql(f"CREATE TABLE {quote_sql(name)}({', '.join(columns)})", [()], adapt)
        handle.sql(f"INSERT INTO {quote_sql(name)} VALUES ({', '.join('?' * frame.shape[1])})",
                   values, adapt)
