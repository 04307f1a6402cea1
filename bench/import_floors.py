"""What any import must at least do: have its library read the file, and make its bytes durable."""

import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

from context import Context
from measure import best_time
from rows import require

TARGET = 1 / 1.25
GDAL = "system's GDAL, only reading"
DISK = "only writing and syncing"


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def time_gdal(context: Context, path: Path, count: int) -> tuple[float, float]:
    """The GDAL that the plug-in links, reading `count` features or cells and keeping none.

    Gives the time of the reading, and that of the whole process.
    """
    reader = context.folder / "gdal_read"
    if not reader.exists():
        run("cc", "-O2", Path(__file__).with_name("gdal_read.c"), "-o", reader,
            *run("gdal-config", "--cflags").split(), *run("gdal-config", "--libs").split())
    inside = []

    def check(answer: str) -> None:
        found, milliseconds = answer.split()
        require(int(found) == count)
        inside.append(float(milliseconds))

    whole = best_time(nullcontext, lambda _: run(reader, path), check, 0)
    return min(inside), whole


def time_disk(context: Context) -> float:
    """The bytes of the database that the last run left in the scratch file."""
    data = (context.folder / "scratch").read_bytes()

    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    return best_time(context.scratch, write, bool, 0)
