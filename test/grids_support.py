"""What the tests of grids share: a database, through SQL, and writers of sample files."""

import io
import os
import sqlite3
import struct
import subprocess
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from osgeo import gdal, gdal_array, osr

gdal.UseExceptions()

UTM = (500000.0, 30.0, 0.0, 4000000.0, 0.0, -30.0)


class Skipped(Exception):
    pass


class Database:
    def __init__(self, build: Path, path: str) -> None:
        self.build = build
        self.path = path
        self.connect(":memory:").close()  # loads the VFS
        self.sql = self.connect(f"file:{path}?vfs=arraydb")

    def connect(self, address: str) -> sqlite3.Connection:
        connection = sqlite3.connect(address, uri=True, isolation_level=None)
        connection.enable_load_extension(True)
        connection.execute("SELECT load_extension(?)", [str(self.build / "arraydb.so")])
        return connection

    def close(self) -> None:
        self.sql.close()

    def run(self, text: str) -> list[Any]:
        return [row[0] for row in self.sql.execute("SELECT value FROM arraydb_exec(?)", [text])]

    def value(self, expression: str) -> Any:
        answer = self.sql.execute("SELECT array_value(?)", [expression]).fetchone()[0]
        return np.load(io.BytesIO(answer)) if isinstance(answer, bytes) else answer

    def holds(self, expression: str, expected: Any, dtype: Any = None) -> None:
        """NaN stands for null."""
        found = self.value(expression)
        assert np.shape(found) == np.shape(expected), (expression, np.shape(found))
        np.testing.assert_array_equal(found, expected, expression)
        assert dtype is None or found.dtype == dtype, (expression, found.dtype)

    def names(self) -> list[str]:
        return [row[0] for row in self.sql.execute("SELECT name FROM arraydb_arrays ORDER BY 1")]

    def refuses(self, text: str, *parts: str) -> None:
        before = self.names()
        try:
            self.sql.execute(text) if text.startswith("SELECT") else self.run(text)
        except sqlite3.Error as error:
            assert all(part in str(error) for part in parts), (text, str(error))
        else:
            raise AssertionError(f"{text} succeeded")
        assert self.names() == before

    def shell(self, *commands: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.build / "arraydb", self.path, *commands], text=True,
                              capture_output=True, timeout=60, **options)

    def schema(self, name: str) -> str:
        return self.shell(f".schema {name}").stdout


def public(name: str) -> str:
    folder = os.environ.get("ARRAYDB_TEST_DATA")
    if not folder:
        raise Skipped
    return f"'{folder}/array/{name}'"


def noise(shape: tuple[int, ...], dtype: Any = "u2", seed: int = 1) -> Any:
    return np.random.default_rng(seed).integers(1, 120, shape).astype(dtype)


def with_nulls(values: Any, mark: Any) -> Any:
    return np.where(values == mark, np.nan, values)


def system(code: int) -> Any:
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(code)
    return crs


def write_raster(path: str, values: Any, transform: Any = UTM, code: int = 32632,
                 nodata: float | None = None, driver: str = "GTiff", options: str = "") -> None:
    """`values` has its bands first, if it has any."""
    image = gdal.GetDriverByName("MEM").CreateCopy("", gdal_array.OpenArray(values))
    if transform:
        image.SetGeoTransform(transform)
        image.SetSpatialRef(system(code))
    if nodata is not None:
        image.GetRasterBand(1).SetNoDataValue(nodata)
    gdal.GetDriverByName(driver).CreateCopy(path, image, options=options.split())


def write_netcdf(path: str, values: Any, times: Any, units: str = "days since 2000-01-01",
                 form: str = "NETCDF4", **options: Any) -> None:
    """The variable sst(time, lat, lon), with records along time."""
    with netCDF4.Dataset(path, "w", format=form) as file:
        times = np.asarray(times)
        axes = {"time": times, "lat": 60.0 - np.arange(values.shape[1]),
                "lon": 2.0 * np.arange(values.shape[2])}
        for name, coordinates in axes.items():
            file.createDimension(name, None if name == "time" else len(coordinates))
            file.createVariable(name, coordinates.dtype, name)[:] = coordinates
        file["time"].units = units
        file.createVariable("sst", values.dtype, tuple(axes), **options)[:] = values


def fits_unit(values: Any, first: bool = True, **cards: Any) -> bytes:
    """A header and its data, as the FITS standard lays them out."""
    bits = values.dtype.itemsize * (-8 if values.dtype.kind == "f" else 8)
    head: dict[str, Any] = {"SIMPLE": True} if first else {"XTENSION": "IMAGE"}
    head |= {"BITPIX": bits, "NAXIS": values.ndim}
    head |= {f"NAXIS{n + 1}": length for n, length in enumerate(values.shape[::-1])}
    head |= ({} if first else {"PCOUNT": 0, "GCOUNT": 1}) | cards
    lines = [f"{key:8}= " + (f"'{value:8}'" if isinstance(value, str)
                             else f"{'T' if value is True else value:>20}")
             for key, value in head.items()]
    text = "".join(line.ljust(80) for line in lines + ["END"]).encode()
    data = values.astype(values.dtype.newbyteorder(">")).tobytes() if values.ndim else b""
    return text + b" " * (-len(text) % 2880) + data + bytes(-len(data) % 2880)


def nifti(values: Any, order: str = "<", slope: float = 0, shape: Any = None) -> bytes:
    """NIfTI-1 of int16, with voxels of 2 mm from (-10, 20, 30) on."""
    shape = shape or values.shape
    header = bytearray(352)
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "8h", header, 40, len(shape), *shape, *[1] * (7 - len(shape)))
    struct.pack_into(order + "2h", header, 70, 4, 16)
    struct.pack_into(order + "11f", header, 76, 1, 2, 2, 2, 1.5, 1, 1, 1, 352, slope, 5)
    header[123] = 2 | 8
    struct.pack_into(order + "h", header, 254, 1)
    struct.pack_into(order + "12f", header, 280, 2, 0, 0, -10, 0, 2, 0, 20, 0, 0, 2, 30)
    header[344:348] = b"n+1\0"
    return bytes(header) + values.astype(order + "i2").tobytes("F")


def grib1(values: Any, hour: int, level: int = 850, step: int = 0, gaussian: int = 0,
          top: float = 50) -> bytes:
    """Temperature at a pressure on 1 March 2019, in whole kelvins; 0 is missing."""
    def signed(degrees: float) -> bytes:
        return int(round(abs(degrees) * 1000) | (degrees < 0) << 23).to_bytes(3, "big")

    def section(body: bytes) -> bytes:
        body += bytes((len(body) + 1) % 2)
        return (len(body) + 3).to_bytes(3, "big") + body

    rows, columns = values.shape
    product = bytes([2, 7, 0, 255, 0xc0, 11, 100]) + struct.pack(">H", level)
    product += bytes([19, 3, 1, hour, 0, 1, step, 0, 0, 0, 0, 0, 21, 0, 0, 0])
    grid = bytes([0, 255, 4 if gaussian else 0]) + struct.pack(">2H", columns, rows)
    grid += signed(top) + signed(0) + b"\x80" + signed(-top if gaussian else top - rows + 1)
    grid += signed(columns - 1) + struct.pack(">2H", 1000, gaussian or 1000) + bytes(5)
    assert values.size % 16 == 0
    present = bytes(3) + np.packbits(values != 0).tobytes()
    data = bytes([8]) + bytes(6) + bytes([16]) + values[values != 0].astype(">u2").tobytes()
    body = b"".join(map(section, (product, grid, present, data))) + b"7777"
    return b"GRIB" + (len(body) + 8).to_bytes(3, "big") + b"\1" + body


def tiff_pages(pages: Any, description: str = "") -> bytes:
    """Pages of uint16, each in one strip."""
    text = description.encode().ljust(8, b"\0") + b"\0\0"
    file = bytearray(b"II*\0\0\0\0\0" + text)
    link = 4
    for page in pages:
        start = len(file)
        file += page.astype("<u2").tobytes()
        tags = [(256, 4, 1, page.shape[1]), (257, 4, 1, page.shape[0]), (258, 3, 1, 16),
                (262, 3, 1, 1), (270, 2, len(text), 8), (273, 4, 1, start),
                (279, 4, 1, page.size * 2)]
        struct.pack_into("<I", file, link, len(file))
        file += struct.pack("<H", len(tags)) + b"".join(struct.pack("<2H2I", *t) for t in tags)
        link = len(file)
        file += bytes(4)
    return bytes(file)
