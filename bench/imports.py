"""Each import, durable commit included, beside its format's library just reading the file."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import eccodes
import h5py
import netCDF4
import nibabel
import numpy as np
import rasterio
import zarr
from astropy.io import fits
from PIL import Image

import datasets
from context import Context
from import_floors import DISK, GDAL, TARGET, time_disk, time_gdal
from library import Database, StoredArray
from measure import CORES, Array, Result, best_time, sync

PATIENCE = 0.2
THROUGH_GDAL = {"a.png", "a.jpg", "a.grib2", "c.grib2"}  # so the faster of the two is the bar


def write_raster(path: Path, cells: Array, **options: Any) -> None:
    bands = cells.reshape(-1, *cells.shape[-2:])
    with rasterio.open(path, "w", count=len(bands), height=bands.shape[1], width=bands.shape[2],
                       dtype=cells.dtype, crs="EPSG:4326",
                       transform=rasterio.Affine(0.01, 0, 0, 0, -0.01, 50), **options) as file:
        file.write(bands)


def read_raster(path: Path) -> Array:
    with rasterio.Env(GDAL_NUM_THREADS=CORES):
        with rasterio.open(path) as file:
            return np.squeeze(file.read())


def write_netcdf(path: Path, cells: Array, form: Any, **options: Any) -> None:
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, length in zip("tyx", cells.shape):
            file.createDimension(name, length)
        file.createVariable("a", cells.dtype, tuple("tyx"), **options)[:] = cells


def read_netcdf(path: Path) -> Array:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return np.asarray(file["a"][:])


def write_hdf5(path: Path, cells: Array, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=cells, **options)


def read_hdf5(path: Path) -> Array:
    with h5py.File(path) as file:
        return np.asarray(file["a"][:])


def write_grib(path: Path, cells: Array) -> None:
    _, rows, columns = cells.shape
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    eccodes.codes_set_key_vals(message, {
        "Ni": columns, "Nj": rows, "bitsPerValue": 16,
        "latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 360 - 360 / columns,
        "iDirectionIncrementInDegrees": 360 / columns,
        "jDirectionIncrementInDegrees": 180 / (rows - 1)})
    with path.open("wb") as file:
        for hour, field in enumerate(cells):
            eccodes.codes_set(message, "forecastTime", hour)
            eccodes.codes_set_values(message, field.astype("f8").ravel())
            eccodes.codes_write(message, file)


def write_complex_grib(path: Path, cells: Array) -> None:
    plain = path.with_suffix(".plain")
    write_grib(plain, cells)
    with eccodes.FileReader(plain) as messages, path.open("wb") as file:
        for message in messages:
            message.set("packingType", "grid_complex_spatial_differencing")
            message.write_to(file)


def read_npz(path: Path) -> Array:
    with np.load(path) as file:
        return np.asarray(file["a"])


def read_grib(path: Path) -> Array:
    with eccodes.FileReader(path) as file:
        return np.stack([message.data.reshape(-1, message["Ni"]) for message in file])


def read_nifti(path: Path) -> Array:
    return np.asarray(nibabel.Nifti1Image.from_filename(path, mmap=False).dataobj)


def write_nifti(path: Path, cells: Array) -> None:
    nibabel.Nifti1Image(cells, np.eye(4)).to_filename(path)


Writer = Callable[[Path, Array], object]
Reader = Callable[[Path], Any]
DEFLATED = {"compression": "zlib", "complevel": 1, "shuffle": True}

# The file's name and title, its cells, and how it is written and read.
FORMATS: list[tuple[str, str, str, Writer, str, Reader]] = [
    ("a.tif", "GeoTIFF, deflated tiles", "band",
     lambda path, cells: write_raster(path, cells, tiled=True, compress="deflate", zlevel=1,
                                      predictor=2), "rasterio", read_raster),
    ("b.tif", "GeoTIFF, LZW strips", "band",
     lambda path, cells: write_raster(path, cells, compress="lzw"), "rasterio", read_raster),
    ("a.png", "PNG", "picture",
     lambda path, cells: Image.fromarray(cells).save(path, compress_level=1),
     "rasterio", read_raster),
    ("a.jpg", "JPEG", "picture", lambda path, cells: Image.fromarray(cells).save(path),
     "rasterio", read_raster),
    ("a.grib2", "GRIB 2", "cube", write_grib, "ecCodes", read_grib),
    ("c.grib2", "GRIB 2, complex packing", "day", write_complex_grib, "ecCodes", read_grib),
    ("a.npz", ".npz, deflated", "day", lambda path, cells: np.savez_compressed(path, a=cells),
     "NumPy", read_npz),
    ("b.npz", ".npz, uncompressed", "cube", lambda path, cells: np.savez(path, a=cells),
     "NumPy", read_npz),
    ("a.nc", "netCDF-4, deflated maps", "cube",
     lambda path, cells: write_netcdf(path, cells, "NETCDF4", chunksizes=(1, *cells.shape[1:]),
                                      **DEFLATED), "netCDF4", read_netcdf),
    ("a.h5", "HDF5, deflated", "cube",
     lambda path, cells: write_hdf5(path, cells, compression=1, shuffle=True), "h5py", read_hdf5),
    ("a.zarr", "Zarr, Blosc", "cube",
     lambda path, cells: zarr.create_array(
         str(path), data=cells, zarr_format=2, compressors={"id": "blosc"}),
     "zarr", lambda path: zarr.open_array(path)[:]),
    ("a.nii.gz", "NIfTI, gzipped", "scan", write_nifti, "nibabel", read_nifti),
    ("b.nc", "netCDF-3", "cube", lambda path, cells: write_netcdf(path, cells, "NETCDF3_CLASSIC"),
     "netCDF4", read_netcdf),
    ("b.h5", "HDF5, uncompressed", "cube", write_hdf5, "h5py", read_hdf5),
    ("a.fits", "FITS", "cube", fits.writeto, "astropy",
     lambda path: fits.getdata(path, memmap=False).astype("f4")),
]


def time_import(context: Context, path: Path, expected: Array) -> float:
    @contextmanager
    def fresh() -> Iterator[Database]:
        with context.scratch() as place, context.open(place) as database:
            yield database
            found = StoredArray(database, "a", expected)[(slice(None),) * expected.ndim]
            assert np.array_equal(found, expected), path

    return best_time(fresh, lambda database: database.import_file(path, "a"), bool, PATIENCE)


def results(context: Context) -> Iterator[Result]:
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    cube = datasets.cube((16, 91, 180) if context.small else (96, 361, 720))
    band = context.bands[0]
    data: dict[str, Array] = {
        "cube": cube, "day": cube[:24], "band": band, "picture": (band >> 5).astype("u1"),
        "scan": band[:2048].reshape(-1, 256, 256).astype("i2")}
    for name, title, kind, write, library, read in FORMATS:
        path = context.folder / name
        if not path.exists():
            write(path, data[kind])
            sync(path)
        result = Result(f"import {title}", TARGET)
        if context.library:
            expected = read(path).astype(data[kind].dtype)
            result.ours = time_import(context, path, expected)
            result.add(DISK, time_disk(context), is_bar=False)
        if context.stores:
            result.add(f"{library}, only reading",
                       best_time(lambda: nullcontext(path), read, np.shape, PATIENCE))
            if name in THROUGH_GDAL:
                result.add(GDAL, time_gdal(context, path, data[kind].size)[0])
        yield result
