"""The way to a file: one handle, which threads take in turns and a forked child opens anew."""

import os
import threading
import weakref
from typing import Any

from . import _core

MEMORY = ":memory:"
_READ_ONLY = 1
_FLAGS = {"r": _READ_ONLY, "r+": 2, "a": 4}

_links: "weakref.WeakSet[Link]" = weakref.WeakSet()


class Link:
    """`with link.turn() as handle:` waits for this thread's turn."""

    def __init__(self, path: str, mode: str | None, options: dict[int, int]) -> None:
        self.path = path if path == MEMORY else os.path.abspath(path)
        is_protected = not os.access(self.path, os.W_OK) and os.path.exists(self.path)
        self.mode = mode or ("r" if is_protected else "a")
        if self.mode not in _FLAGS:
            raise ValueError(f"the mode is one of {', '.join(_FLAGS)}, not {mode!r}")
        self.options = options
        self.is_closed = False
        self._lock = threading.RLock()
        self._handle = self._open()
        self._must_reopen = False
        self.arrays: "weakref.WeakSet[Any]" = weakref.WeakSet()  # that anyone still holds
        _links.add(self)

    def _open(self) -> _core.Handle:
        handle = _core.Handle(os.fsencode(self.path), _FLAGS[self.mode])
        for option, value in self.options.items():
            handle.option(option, value)
        if self.mode == "a":
            self.mode = "r+"  # a copy in another process must not make a lost file anew
        return handle

    def _current(self) -> _core.Handle:
        if self._must_reopen:
            with self._lock:
                if self._must_reopen:
                    self._handle = self._open()
                    self._must_reopen = False
        return self._handle

    def turn(self) -> _core.Turn:
        handle = self._current()
        return _core.Turn(self._lock, handle, None, handle)

    def transaction(self, writes: bool, value: Any = None, runs_sql: bool = True) -> _core.Turn:
        """A turn inside a transaction, which gives `value` or else the handle.

        SQLite is opened on first need, and cannot join a transaction that began without it.
        """
        handle = self._current()
        return _core.Turn(self._lock, handle, writes, handle if value is None else value, runs_sql)

    def close(self, until_needed: bool = False) -> None:
        with self._lock:
            if self._must_reopen:
                self._handle = _core.Handle.__new__(_core.Handle)  # a closed one
            self._handle.close()
            self.is_closed = self.is_closed or not until_needed
            self._must_reopen = not self.is_closed

    def leave_to_parent(self) -> None:
        # The thread that holds the lock may not have come along.
        if not self._lock.acquire(blocking=False):
            self._lock = threading.RLock()
        else:
            self._lock.release()
        self._must_reopen = self.path != MEMORY and not self.is_closed


def _after_fork() -> None:
    _core.set_main_thread(threading.get_ident())
    for link in list(_links):
        link.leave_to_parent()


_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_after_fork)
