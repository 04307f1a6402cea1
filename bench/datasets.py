"""The benchmark's synthetic data, the same in every run.

`python datasets.py FOLDER` saves them there as .npy files.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CUBE_SHAPE = (365, 361, 720)
BAND_SIDE = 8192
POINT_COUNT = 10_000_000


def cube(shape: tuple[int, ...] = CUBE_SHAPE) -> NDArray[np.float32]:
    """A year of daily air temperature in kelvin: climate, seasons and drifting weather.

    A little noise keeps every mantissa bit in use, as in the output of a model.
    """
    days, rows, columns = shape
    random = np.random.default_rng(1)
    lat = np.linspace(np.pi / 2, -np.pi / 2, rows)[:, None]
    lon = np.linspace(0, 2 * np.pi, columns, endpoint=False)[None, :]
    waves = 24
    zonal = random.integers(1, 25, waves)
    meridional = random.uniform(2, 30, waves)
    drift = random.uniform(-0.4, 0.4, waves)
    phase = random.uniform(0, 2 * np.pi, waves)
    across = np.cos(lat) * np.sin(lat * meridional + phase) * 6 / np.sqrt(zonal)
    result = np.empty(shape, np.float32)
    for day in range(days):
        climate = 250 + 50 * np.cos(lat) - 15 * np.sin(lat) * np.cos(2 * np.pi * day / 365)
        along = np.sin(zonal[:, None] * lon + (drift * day + phase)[:, None])
        noise = random.standard_normal((rows, columns), np.float32)
        result[day] = climate + across @ along + 0.05 * noise
    return result


def _double(grid: NDArray[np.float32]) -> NDArray[np.float32]:
    """Twice the rows and columns, by linear interpolation."""
    rows, columns = grid.shape
    wide = np.empty((rows, 2 * columns), np.float32)
    wide[:, 0::2] = grid
    wide[:, 1::2] = (grid + np.roll(grid, -1, axis=1)) / 2
    tall = np.empty((2 * rows, 2 * columns), np.float32)
    tall[0::2] = wide
    tall[1::2] = (wide + np.roll(wide, -1, axis=0)) / 2
    return tall


def _fractal(side: int, random: np.random.Generator) -> NDArray[np.float32]:
    """A surface with detail at every scale, mean 0 and deviation 1. `side` is a power of two."""
    surface = random.standard_normal((8, 8), np.float32)
    roughness = 1.0
    while len(surface) < side:
        roughness *= 0.52
        surface = _double(surface)
        surface += roughness * random.standard_normal(surface.shape, np.float32)
    sample = surface[::8, ::8]
    surface -= sample.mean()
    surface /= sample.std()
    return surface


def _sense(signal: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.uint16]:
    signal += 12 * random.standard_normal(signal.shape, np.float32)
    return np.clip(signal, 1, 65535, out=signal).astype(np.uint16)


def bands(side: int = BAND_SIDE) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """The red and near-infrared bands of one scene: fractal surfaces with sensor noise."""
    random = np.random.default_rng(2)
    ground = _fractal(side, random)
    plants = _fractal(side, random)
    red = _sense(9000 + 1100 * ground, random)
    nir = _sense(13200 + 700 * ground + 900 * plants, random)
    return red, nir


def points(count: int = POINT_COUNT) -> NDArray[np.float64]:
    """Longitudes in row 0 and latitudes in row 1, in no order, with every mantissa bit in use.

    They lie in 2,000 round clusters of many sizes and weights, about a third of them on land.
    """
    random = np.random.default_rng(3)
    clusters = 2000
    centres = random.uniform((-180, -80), (180, 80), (clusters, 2)).T
    widths = 10 ** random.uniform(-1, 0.5, clusters)
    weights = random.lognormal(0, 1, clusters)
    owners = random.choice(clusters, count, p=weights / weights.sum())
    result = random.standard_normal((2, count))
    result *= widths[owners]
    result += centres[:, owners]
    for axis, limit in zip(result, (180, 90)):
        beyond = np.abs(axis) > limit
        axis[beyond] = np.copysign(2 * limit, axis[beyond]) - axis[beyond]
    return result


def main() -> None:
    folder = Path(sys.argv[1])
    red, nir = bands()
    np.save(folder / "band.npy", red)
    np.save(folder / "band2.npy", nir)
    np.save(folder / "cube.npy", cube())
    np.save(folder / "points.npy", points())


if __name__ == "__main__":
    main()
