"""How everything is timed, and what a row of the benchmark reports."""

import gc
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ContextManager

from numpy.typing import NDArray

Array = NDArray[Any]

CORES = len(os.sched_getaffinity(0))
LEAST_RUNS = 2
MOST_RUNS = 15
PATIENCE = 0.8  # seconds spent on further runs of one contender


def best_time(prepare: Callable[[], ContextManager[Any]], work: Callable[[Any], Any],
              check: Callable[[Any], object], patience: float = PATIENCE) -> float:
    """The milliseconds of the quickest of several runs of `work`, whose answers are all checked.

    Each run gets what `prepare` gives, which is not timed: usually a file opened afresh, so that
    no run is answered from cells that an earlier one decoded.
    """
    times: list[float] = []
    while len(times) < LEAST_RUNS or (len(times) < MOST_RUNS and sum(times) < patience):
        with prepare() as subject:
            gc.disable()
            start = time.perf_counter()
            answer = work(subject)
            times.append(time.perf_counter() - start)
            gc.enable()
        check(answer)
        del answer, subject  # a file that is still mapped could not be dropped from the cache
    return 1000 * min(times)


@dataclass
class Result:
    """One line of the report. Less is better, in whatever unit."""

    title: str
    target: float | None  # the least ratio of the best peer to arraydb
    ours: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    beside: dict[str, float] = field(default_factory=dict)  # shown, but not the bar
    enough: float = 0  # meets the target whatever the peers do
    unit: str = "ms"

    def add(self, name: str, value: float, is_bar: bool = True) -> None:
        (self.peers if is_bar else self.beside)[name] = value


def files_under(path: Path) -> list[Path]:
    return [path, *path.rglob("*")]


def sync(path: Path) -> None:
    """Makes a file or a whole folder durable."""
    for file in files_under(path):
        descriptor = os.open(file, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def remove(path: Path) -> None:
    """Removes a file or a folder, and lets the disk finish with that."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    os.sync()
