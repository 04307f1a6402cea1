"""Jobs on this machine: what a second task gains, what a task costs, and how long planning takes.

Each time is that of a whole run of the shell, from its start to its printed answer.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from context import Context
from measure import CORES, Result, best_time
from rows import require
from shards import IN_MEMORY, MANY, count_to

MANY_TASKS = 65
TILE = 2 ** 20  # no tile is longer
SUM = "add_cells(ones)"

# Vapour pressure by Magnus's formula, summed over a day's course of the temperature.
HOURS = 12
KELVIN = f"(cube + 5f * sin((float32) h[0] * {2 * np.pi / HOURS}f))"
PRESSURE = f"6.112f * exp(17.62f * ({KELVIN} - 273.15f) / ({KELVIN} - 30.03f))"
HEAVY = f"avg_cells(condense + over h in [0:{HOURS - 1}] using {PRESSURE})"


def shell(context: Context, path: Path, *commands: str) -> str:
    done = subprocess.run([str(context.build / "arraydb"), str(path), *commands],
                          capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def time_job(context: Context, path: Path, options: str, query: str, expected: float) -> float:
    def check(printed: str) -> None:
        require(abs(float(printed) / expected - 1) < 1e-5)

    command = f".submit --on local --wait {options} {query}"
    return best_time(nullcontext, lambda _: shell(context, path, command), check)


def speedup(context: Context) -> Iterator[Result]:
    if not context.library:
        return
    path = context.folder / "sharded-cube.adb"
    with context.open(path) as database:
        database.store("cube", context.cube)
    shell(context, path, f".shard cube 8 '{context.folder}/cube-shards'")
    expected = 0.0
    for hour in range(HOURS):
        kelvin = context.cube + np.float32(5 * np.sin(2 * np.pi * hour / HOURS))
        expected += (6.112 * np.exp(17.62 * (kelvin - 273.15) / (kelvin - 30.03))).mean(dtype=float)
    one, two = (time_job(context, path, f"--threads 1 --tasks {n}", HEAVY, expected)
                for n in (1, 2))
    yield Result("a job as two single-thread tasks", 1.8, two, {"as one task": one})


@contextmanager
def ones(context: Context, count: int) -> Iterator[Path]:
    """An array with a single 1 in each shard. Only the shards are in memory, if the system offers
    that, since their syncs would take minutes."""
    path = context.folder / f"ones-{count}.adb"
    with TemporaryDirectory(dir=IN_MEMORY if IN_MEMORY.is_dir() else context.folder) as folder:
        shell(context, path, f"create array ones (0:{count * TILE - 1}) of int32",
              f"INSERT INTO ones_cells(i0, value) {count_to(count)} SELECT i * {TILE}, 1 FROM n",
              f".shard ones {count} '{folder}'")
        yield path


def fixed_costs(context: Context) -> Iterator[Result]:
    """Tasks that have next to nothing to read run one at a time, since each takes every core."""
    if not context.library:
        return
    with ones(context, MANY_TASKS) as path:
        one, many = (time_job(context, path, f"--threads {CORES} --tasks {n}", SUM, MANY_TASKS)
                     for n in (1, MANY_TASKS))
    yield Result("a job of one idle task, to its answer", None, one)
    yield Result("each further task, with its merging", None, (many - one) / (MANY_TASKS - 1))


def planning(context: Context) -> Iterator[Result]:
    """Until .submit returns, so with the job file, the tables and the start of the tasks."""
    if not context.library:
        return
    count = MANY // (10 if context.small else 1)
    with ones(context, count) as path:
        def check(job: str) -> None:
            require(int(shell(context, path, f".collect --wait {job.strip()}")) == count)

        ours = best_time(nullcontext, lambda _: shell(context, path, f".submit --on local {SUM}"),
                         check, patience=0)
    yield Result(f"submitting a job over {count:,} shards", 1, ours, {"a second": 1000})
