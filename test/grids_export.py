"""Other libraries read back the values, nulls, coordinates and coordinate system of each export."""

import csv
import json
import os
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import zarr
from osgeo import gdal, osr

from grids_support import UTM, Database, noise, system, with_nulls, write_netcdf, write_raster

IMAGE = noise((600, 700)) - 1
CUBE = np.where(noise((3, 2, 4)) % 5 == 0, np.nan, noise((3, 2, 4)) / 8).astype("f4")
EASTINGS = UTM[0] + 15 + 30 * np.arange(700)


def load(db: Database) -> None:
    write_raster("dem.tif", IMAGE, nodata=0)
    write_netcdf("sst.nc", CUBE, [0.0, 1.5, 59.0])
    db.run(".import dem.tif dem")
    db.run(".import sst.nc sst")


def is_utm(wkt: str) -> bool:
    return bool(osr.SpatialReference(wkt).IsSame(system(32632)))


def test_cog(db: Database) -> None:
    load(db)
    db.run(".export out.cog.tif dem")
    file = gdal.Open("out.cog.tif")
    band = file.GetRasterBand(1)
    assert file.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG" and band.GetOverviewCount()
    assert file.GetGeoTransform() == UTM and is_utm(file.GetProjection())
    np.testing.assert_array_equal(with_nulls(band.ReadAsArray(), band.GetNoDataValue()),
                                  with_nulls(IMAGE, 0))
    assert sorted(os.listdir()) == ["db", "dem.tif", "out.cog.tif", "sst.nc"]


def test_a_rotated_grid_keeps_its_place(db: Database) -> None:
    turned = (1000.0, 24.0, 18.0, 5000.0, 18.0, -24.0)
    write_raster("a.tif", IMAGE[:9, :9], turned)
    db.run(".import a.tif a")
    db.run(".export out.tif a[2:5, 3:7] + 1")
    file = gdal.Open("out.tif")
    assert file.GetGeoTransform() == (1108, 24, 18, 5006, 18, -24) and is_utm(file.GetProjection())
    np.testing.assert_array_equal(file.ReadAsArray(), IMAGE[2:6, 3:8] + 1)


def test_netcdf_holds_several_arrays(db: Database) -> None:
    load(db)
    db.run(".export out.nc sst, max_cells(sst along time) as top, sst[*:*, *:*, 1:2] as strip, dem")
    with netCDF4.Dataset("out.nc") as file:
        assert file["sst"].dimensions == ("time", "lat", "lon")
        assert file["top"].dimensions == ("lat", "lon")
        assert file["strip"].dimensions == ("time", "lat", "lon_3")
        assert list(file["lon_3"][:]) == [2, 4] and list(file["time"][:]) == [0, 1.5, 59]
        np.testing.assert_array_equal(file["sst"][:].filled(np.nan), CUBE)
        np.testing.assert_array_equal(file["top"][:].filled(np.nan), np.fmax.reduce(CUBE))
        np.testing.assert_array_equal(file["dem"][:].mask, IMAGE == 0)
        assert is_utm(file[file["dem"].grid_mapping].crs_wkt)
    assert os.stat("out.nc").st_blocks * 512 < os.path.getsize("out.nc") + 200000
    db.refuses(".export out.tif sst, dem", "one array")


def test_hdf5(db: Database) -> None:
    load(db)
    db.run(".export out.h5 dem, sst")
    with h5py.File("out.h5") as file:
        dem = file["dem"]
        np.testing.assert_array_equal(with_nulls(dem[:], dem.attrs["_FillValue"]),
                                      with_nulls(IMAGE, 0))
        np.testing.assert_array_equal(dem.dims[1][0], EASTINGS)
        np.testing.assert_array_equal(file["sst"], CUBE)
        assert is_utm(file[dem.attrs["grid_mapping"]].attrs["crs_wkt"].decode())


def test_zarr_replaces_only_zarr(db: Database) -> None:
    load(db)
    db.run(".export out.zarr sst as old")
    db.run(".export out.zarr dem, sst")
    db.refuses(".export out.zarr div(dem, dem - dem)", "zero")
    group = zarr.open_group("out.zarr", "r")
    assert sorted(group) == ["dem", "lat", "lon", "sst", "time", "x", "y"]
    dem = group["dem"]
    np.testing.assert_array_equal(with_nulls(dem[:], dem.fill_value), with_nulls(IMAGE, 0))
    np.testing.assert_array_equal(group["sst"], CUBE)
    np.testing.assert_array_equal(group["x"], EASTINGS)
    assert dem.attrs["_ARRAY_DIMENSIONS"] == ["y", "x"] and is_utm(dem.attrs["_CRS"]["wkt"])
    assert group["time"].attrs["units"] == "days since 2000-01-01"
    db.run(".import --var dem out.zarr back")
    db.holds("back", with_nulls(IMAGE, 0))
    assert "UTM zone 32N" in db.schema("back")

    Path("work.zarr").mkdir()
    Path("work.zarr/notes").write_text("mine")
    db.refuses(".export work.zarr sst", "no Zarr store")
    db.refuses('.export bad.zarr {"../up": sst, b: sst}')
    assert sorted(os.listdir()) == ["db", "dem.tif", "out.zarr", "sst.nc", "work.zarr"]


def test_png_keeps_the_values(db: Database) -> None:
    load(db)
    db.run(".export out.png dem")
    grey, alpha = gdal.Open("out.png").ReadAsArray()
    np.testing.assert_array_equal(grey, IMAGE)
    np.testing.assert_array_equal(alpha == 0, IMAGE == 0)
    db.refuses(".export out.png sst[0, *:*, *:*]", ".plot", "cast")


def test_csv_and_json(db: Database) -> None:
    load(db)
    db.run(".export out.csv sst")
    head, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert head == ["time", "lat", "lon", "sst"]
    assert rows[13][:3] == ["2000-01-02T12:00:00Z", "59.0", "2.0"]
    np.testing.assert_array_equal([float(row[3] or "nan") for row in rows], CUBE.ravel())

    np.save("odd.npy", np.ones(1, [("=1+1", "i1"), ('a,"b', "?")]))
    db.run(".import odd.npy odd")
    db.run(".export odd.csv odd")
    assert Path("odd.csv").read_text() == 'dim_0,\'=1+1,"a,""b"\n0,1,1\n'
    db.run(".export odd.json odd")
    assert json.loads(Path("odd.json").read_text())["fields"] == ["=1+1", 'a,"b']

    db.run(".export out.json dem[0:99, *:*]")
    file = json.loads(Path("out.json").read_text())
    assert file["dims"] == ["y", "x"] and is_utm(file["attrs"]["crs"])
    np.testing.assert_array_equal(file["coords"]["x"]["data"], EASTINGS)
    np.testing.assert_array_equal(np.array(file["data"], float), with_nulls(IMAGE[:100], 0))
