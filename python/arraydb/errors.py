"""The library's result codes as exceptions, and its notices as warnings."""

import warnings


class Error(Exception):
    """The base of all that the library raises."""

    code = 0  # as in arraydb.h
    offset: int | None = None  # of the fault in the query, in bytes

    def __str__(self) -> str:
        return Exception.__str__(self)  # a KeyError would put quotes around it


class QueryError(Error, ValueError):
    """A wrong query, value or input file. Nothing has changed."""


class NotFoundError(Error, KeyError):
    """Nothing in the file has that name."""


class BusyError(Error):
    """Another writer has kept the file for longer than the timeout."""


class FileError(Error, OSError):
    """A file is missing, forbidden or read-only, or the disk is full or has failed."""


class CorruptError(Error):
    """The file is damaged, or is no arraydb file."""


class MisuseError(Error):
    """The database is closed, or cannot take the call now."""


class Notice(UserWarning):
    """A choice that the library has made for the user."""


_OUT_OF_MEMORY = 7
_MISUSES = (4, 6, 9, 21)
_CLASSES: dict[int, type[Error]] = {
    5: BusyError, 8: FileError, 10: FileError, 11: CorruptError, 12: NotFoundError, 13: FileError,
    14: FileError, 26: CorruptError, **dict.fromkeys(_MISUSES, MisuseError),
}


def raise_error(code: int, message: str, offset: int) -> None:
    if code == _OUT_OF_MEMORY:
        raise MemoryError(message)
    error = _CLASSES.get(code, QueryError)(message.rstrip())
    error.code = code
    error.offset = offset if offset >= 0 else None
    raise error


def give_notices(lines: str) -> None:
    for line in lines.splitlines():
        warnings.warn(line, Notice, stacklevel=3)
