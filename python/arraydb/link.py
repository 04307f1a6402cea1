"""The way to a file: one handle, which threads take in turns and a forked child opens anew."""

import os
import threading
import urllib.parse
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core
from .errors import MisuseError

MEMORY = ":memory:"
_READ_ONLY = 1
_FLAGS = {"r": _READ_ONLY, "r+": 2, "a": 4}

_links: "weakref.WeakSet[Link]" = weakref.WeakSet()


class Link:
    """`with link as handle:` waits for this thread's turn."""

    def __init__(self, path: str, mode: str | None, options: dict[int, int]) -> None:
        self.path = path if path == MEMORY else os.path.abspath(path)
        is_protected = os.path.exists(self.path) and not os.access(self.path, os.W_OK)
        self.mode = mode or ("r" if is_protected else "a")
        if self.mode not in _FLAGS:
            raise ValueError(f"the mode is one of {', '.join(_FLAGS)}, not {mode!r}")
        self.options = options
        self.is_closed = False
        self._lock = threading.RLock()
        self._handle = self._open()
        self._is_inherited = False
        _links.add(self)

    def _open(self) -> _core.Handle:
        path = os.fsencode(self.path)
        name = "memory?memory=1&" if self.path == MEMORY else urllib.parse.quote(path, "") + "?"
        handle = _core.Handle(path, f"file:{name}defer_cells=1", _FLAGS[self.mode])
        for option, value in self.options.items():
            handle.option(option, value)
        if self.mode == "a":
            self.mode = "r+"  # a copy in another process must not make a lost file anew
        return handle

    def __enter__(self) -> _core.Handle:
        self._lock.acquire()
        try:
            if self._is_inherited and not self.is_closed:
                self._handle = self._open()
                self._is_inherited = False
        except BaseException:
            self._lock.release()
            raise
        return self._handle

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    @contextmanager
    def transaction(self, writes: bool) -> Iterator[_core.Handle]:
        process = os.getpid()
        with self._lock, self as handle:
            level = handle.begin(writes)
            try:
                yield handle
            except BaseException:
                if os.getpid() == process:
                    handle.end(level, False)
                raise
            if os.getpid() != process:
                raise MisuseError("a transaction belongs to the process that began it")
            handle.end(level, True)

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            self._handle.close()

    def leave_to_parent(self) -> None:
        # The thread that holds the lock may not have come along.
        if not self._lock.acquire(blocking=False):
            self._lock = threading.RLock()
        else:
            self._lock.release()
        self._is_inherited = self.path != MEMORY


def _after_fork() -> None:
    _core.set_main_thread(threading.get_ident())
    for link in list(_links):
        link.leave_to_parent()


_core.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_after_fork)
