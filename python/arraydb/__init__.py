"""Arrays, spatial records and SQL tables in one crash-safe file."""

from . import _core, conda
from .array import Array
from .database import Database, connect
from .errors import (BusyError, CorruptError, Error, FileError, MisuseError, NotFoundError, Notice,
                     QueryError)
from .records import Records
from .rows import Rows, Table

conda.find_projections()

__version__: str = _core.version

__all__ = ["Array", "BusyError", "CorruptError", "Database", "Error", "FileError", "MisuseError",
           "NotFoundError", "Notice", "QueryError", "Records", "Rows", "Table", "connect"]
