"""Each format gives the cells, axes and nulls that its own library wrote."""

import gzip
import os
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import netCDF4
import numpy as np
import xarray
import zarr
from osgeo import gdal
from PIL import Image

from grids_support import (Database, fits_unit, nifti, noise, tiff_pages, with_nulls,
                           write_netcdf, write_raster)


def test_hdf5_of_every_layout(db: Database) -> None:
    cube = noise((5, 70, 33), "i4")
    layouts = {"plain": {}, "big": {"dtype": ">i4"}, "half": {"dtype": "f2"},
               "chunked": {"chunks": (2, 16, 8)}, "summed": {"fletcher32": True},
               "g/deflated": {"chunks": (2, 16, 8), "compression": "gzip"}}
    for kind in "u1", "i2", "f4", "f8":
        layouts[kind] = {"dtype": kind, "chunks": (3, 9, 10), "compression": 1, "shuffle": True}
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        for name, options in layouts.items():
            file.create_dataset(name, data=cube, **options)
        file["truth"] = cube > 60
        file["words"] = ["left", "out"]
        file["alias"] = h5py.SoftLink("/plain")
        file.create_dataset("holes", (4, 4), "i2", chunks=(2, 2), compression=1, fillvalue=7)[0] = 1
    db.run(".import a.h5 a")
    for name in layouts:
        db.holds("a_" + name.replace("/", "_"), cube)
    db.holds("a_truth", cube > 60, bool)
    db.holds("a_holes", [[1] * 4] + [[7] * 4] * 3)
    assert len(db.names()) == len(layouts) + 2
    assert "g/deflated|int32|(5, 70, 33)|" in db.run(".import --list a.h5")


def test_hdf5_compounds_and_scales(db: Database) -> None:
    events = np.zeros(50, [("t", ">f8"), ("name", "S3"), ("n", "u2")])
    events["t"], events["n"] = np.arange(50) / 4, noise((50,))
    with h5py.File("a.h5", "w") as file:
        file["events"] = events
        file.create_dataset("packed", data=events, compression=1)
        file["z"] = np.arange(3) * (1 + 2j)
        file["depth"] = [1.0, 2.0, 5.0]
        file["depth"].make_scale()
        file["v"] = np.array([[1, -9], [3, 4], [5, 6]], "i2")
        file["v"].attrs.update(_FillValue=np.int16(-9), scale_factor=0.5, units="K")
        file["v"].dims[0].attach_scale(file["depth"])
        file["v"].dims[1].label = "side"
    db.run(".import a.h5 a")
    assert db.names() == ["a_events", "a_packed", "a_v", "a_z"]
    for name in "a_events", "a_packed":
        db.holds(name + ".t", events["t"])
        db.holds(name + ".n", events["n"], "u2")
    db.holds("a_z.i", [0, 2, 4])
    db.holds("a_v[depth(1:2), side(index 1)]", [np.nan, 2])


def test_nexus_gives_its_signal_with_its_axes(db: Database) -> None:
    counts = noise((3, 4))
    with h5py.File("a.nxs", "w") as file:
        file["entry/detector/frames"] = counts
        file["entry/detector/other"] = [1, 2]
        data = file.create_group("entry/data")
        data.attrs.update(NX_class="NXdata", signal="counts", axes=["angle", "energy"])
        data["counts"] = h5py.SoftLink("/entry/detector/frames")
        data["angle"] = [1.0, 2.0, 4.0]
        data["energy"] = [0, 10, 20, 40, 80]
    db.run(".import a.nxs a")
    db.holds("a", counts)
    db.holds("coord(a, angle)", [1, 2, 4])
    db.holds("coord(a, energy)", [5, 15, 30, 60])


def test_netcdf_of_every_form(db: Database) -> None:
    cube = noise((7, 5, 3), "i2")
    forms: dict[str, dict[str, Any]] = {
        "NETCDF3_CLASSIC": {}, "NETCDF3_64BIT_OFFSET": {}, "NETCDF4_CLASSIC": {},
        "NETCDF4": {"zlib": True, "chunksizes": (2, 2, 2)}}
    for form, options in forms.items():
        write_netcdf("a.nc", cube, np.arange(7.0), form=form, **options)
        db.run(f".import a.nc {form}")
        db.holds(form, cube, "i2")
        db.holds(f"coord({form}, time)", np.arange(7))


def test_scales_of_appended_files_are_their_own(db: Database) -> None:
    for day, (scale, offset) in enumerate([(0.01, 270), (0.02, 700)]):
        write_netcdf(f"{day}.nc", np.full((1, 1, 1), 100, "i2"), [float(day)])
        with netCDF4.Dataset(f"{day}.nc", "a") as file:
            file["sst"].setncatts({"scale_factor": scale, "add_offset": offset})
    db.run(".import *.nc a")
    db.holds("a[*:*, 0, 0]", [271, 702])


def test_nanoseconds_stay_exact(db: Database) -> None:
    start = 1_700_000_000 * 10**9
    cases = {"2023-11-14T22:13:20.000000001Z": [start + 1, start + 2, start + 5],
             "2023-11-14T22:13:20.000001Z": [start + 1000, start + 10**17, start + 10**18]}
    for name, (first, times) in zip("ab", cases.items()):
        write_netcdf("a.nc", noise((3, 1, 1)), times, "nanoseconds since 1970-01-01")
        db.run(f".import a.nc {name}")
        found = [row[0] for row in db.sql.execute(f"SELECT time FROM {name}_cells ORDER BY 1")]
        assert found[0] == first and len(set(found)) == 3, found


def test_milliseconds_come_back_to_xarray(db: Database) -> None:
    times = np.datetime64("2023-05-06T07:08:09", "ns") + np.array([0, 1001, 10**11 + 3], "m8[ms]")
    series = xarray.Dataset({"v": (("time", "x"), noise((3, 2)))}, {"time": times})
    encoding = {"time": {"units": "nanoseconds since 1970-01-01", "dtype": "i8"}}
    series.to_netcdf("all.nc", encoding=encoding)
    for i in range(3):
        series.isel(time=i).to_netcdf(f"frame{i}.nc", encoding=encoding)
    for name, paths in ("a", "all.nc"), ("b", "frame*.nc"):
        db.run(f".import {paths} {name}")
        db.run(f".export {name}.nc {name}")
        np.testing.assert_array_equal(xarray.open_dataset(f"{name}.nc").time, times)


def test_zarr(db: Database) -> None:
    cube = noise((6, 300, 310), "i2") - 1
    zarr.save_array("plain.zarr", cube, chunks=(2, 128, 128))
    db.run(".import plain.zarr/ plain")
    db.holds("plain", cube, "i2")  # zarr's default fill value, 0, is no null
    group = zarr.open_group("cf.zarr", "w")
    group.array("rain", cube[:, :2, 0], fill_value=int(cube[0, 0, 0])).attrs.update(
        _ARRAY_DIMENSIONS=["time", "lat"], scale_factor=0.5, units="mm")
    group.array("time", np.arange(6) * 30, fill_value=None).attrs.update(
        _ARRAY_DIMENSIONS=["time"], units="days since 2000-01-01", calendar="360_day")
    group.array("lat", [10.0, 20.0], fill_value=np.nan).attrs["_ARRAY_DIMENSIONS"] = ["lat"]
    db.run(".import cf.zarr cf")
    db.holds("cf", with_nulls(cube[:, :2, 0], cube[0, 0, 0]) / 2)
    db.holds('cf[time("2000-03"), lat(20)]', cube[2, 1, 0] / 2)
    assert 'units = "mm"' in db.schema("cf")


def test_fits(db: Database) -> None:
    stored = noise((3, 4, 5), "i2") - 60
    Path("a.fits").write_bytes(
        fits_unit(np.array(0, "u1"), EXTEND=True, OBJECT="M31")
        + fits_unit(stored, False, EXTNAME="SCI", BSCALE=0.5, BZERO=10, BLANK=int(stored[0, 0, 0]),
                    CTYPE3="FREQ", CRVAL3=100, CRPIX3=2, CDELT3=5, BUNIT="Jy")
        + fits_unit(stored, False, EXTNAME="DQ", BZERO=32768)
        + fits_unit(stored.astype("f4"), False))
    db.run(".import a.fits a")
    db.holds("a_SCI", with_nulls(stored, stored[0, 0, 0]) / 2 + 10)
    db.holds("coord(a_SCI, z)", [95, 100, 105])
    db.holds("a_DQ", stored.astype(int) + 32768, "u2")
    db.holds("a_HDU3", stored, "f4")
    assert all(part in db.schema("a_SCI") for part in ('OBJECT = "M31"', 'units = "Jy"'))


def test_fits_tables_and_plate_carree(db: Database) -> None:
    rows = np.array([(1.5, b"ab", 7, b"T", (1, 2, 3), -32768), (2.5, b"c", -1, b"F", (4, 5, 6), 9)],
                    ">f8, S2, >i4, S1, 3>f4, >i2")
    cards: dict[str, Any] = {"TFIELDS": 6, "TNULL3": -1, "TZERO6": 32768, "TUNIT1": "deg"}
    for n, column in enumerate(["ra D", "name 2A", "n J", "ok L", "flux 3E", "dq I"], 1):
        cards[f"TTYPE{n}"], cards[f"TFORM{n}"] = column.split()
    sky = {"CTYPE1": "GLON-CAR", "CRVAL1": 30, "CRPIX1": 2, "CDELT1": -0.5, "CTYPE2": "GLAT-CAR"}
    Path("a.fits").write_bytes(
        fits_unit(noise((2, 3), "i2"), EXTEND=True, **sky)
        + fits_unit(rows.view("u1").reshape(2, -1), False, XTENSION="BINTABLE", **cards,
                    EXTNAME="CAT"))
    assert "are left out: name" in db.shell(".import a.fits a").stderr
    db.holds("a_CAT.ra", [1.5, 2.5])
    db.holds("a_CAT.n", [7, np.nan])
    db.holds("a_CAT.ok", [True, False], bool)
    db.holds("a_CAT.dq", [0, 32777], "u2")
    db.holds("a_CAT_flux", [[1, 2, 3], [4, 5, 6]], "f4")
    db.holds("coord(a_PRIMARY, x)", [30.5, 30, 29.5])


def test_fits_tables_of_text(db: Database) -> None:
    rows = np.frombuffer(b"  1 1.234 -2 2.500", "u1").reshape(2, -1)
    Path("a.fits").write_bytes(
        fits_unit(np.array(0, "u1"), EXTEND=True)
        + fits_unit(rows, False, XTENSION="TABLE", TFIELDS=2, TTYPE1="n", TBCOL1=1, TFORM1="I3",
                    TTYPE2="v", TBCOL2=4, TFORM2="F6.3"))
    db.run(".import a.fits a")
    db.holds("a.n", [1, -2])
    db.holds("a.v", [1.234, 2.5])


def test_nifti_pairs(db: Database) -> None:
    volume = noise((4, 5, 6), "i2")
    whole = nifti(volume)
    Path("a.hdr").write_bytes(whole[:108] + bytes(4) + whole[112:344] + b"ni1\0")
    db.refuses(".import a.hdr a", "a.img")
    Path("a.img").write_bytes(whole[352:])
    for name in "hdr", "img":
        db.run(f".import a.{name} {name}")
        db.holds(name, volume, "i2")
    Path("a.img").write_bytes(whole[352:-1])
    db.refuses(".import a.hdr a", "truncated")


def test_large_pictures_and_many_bands(db: Database) -> None:
    colour = noise((3, 700, 1100), "u1")
    write_raster("a.png", colour, None, driver="PNG", options="ZLEVEL=1")
    db.run(".import a.png a")
    for band in range(3):
        db.holds(f"a.b{band + 1}", colour[band])
    days = noise((1100, 3, 4))
    write_raster("a.tif", days)
    db.run(".import a.tif days")
    db.holds("days", days)


def test_coordinates_of_stations_are_not_dropped_in_silence(db: Database) -> None:
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("station", 2)
        file.createVariable("lat", "f8", "station")[:] = [5, 6]
        file.createVariable("rain", "f8", "station").coordinates = "lat"
    assert "the coordinates 'lat' of 'rain'" in db.shell(".import a.nc a").stderr


def test_nifti(db: Database) -> None:
    volume = noise((4, 5, 6, 2), "i2")
    Path("a.nii").write_bytes(nifti(volume))
    Path("b.nii.gz").write_bytes(gzip.compress(nifti(volume, ">", 0.5)))
    db.run(".import a.nii a")
    db.run(".import b.nii.gz b")
    db.holds("a", volume, "i2")
    db.holds("b", volume / 2 + 5)
    db.holds("a[x(-8), y(24), z(36), t(1.5)]", volume[1, 2, 3, 1])


def test_pictures_and_pages(db: Database) -> None:
    colour = noise((3, 20, 30), "u1")
    write_raster("a.png", colour, driver="PNG", options="WORLDFILE=YES")
    write_raster("b.jpg", colour[0], None, driver="JPEG")
    write_raster("c.tif", noise((700, 600)), driver="COG")
    for path in "a.png", "b.jpg", "c.tif":
        db.run(f".import {path} {path[0]}")
    db.holds("a.b3", colour[2], "u1")
    assert db.value("coord(a, x)")[0] == 500015
    db.holds("b", gdal.Open("b.jpg").ReadAsArray())
    db.holds("c", noise((700, 600)))

    pages = noise((6, 5, 4))
    Path("d.tif").write_bytes(tiff_pages(pages))
    Path("e.tif").write_bytes(tiff_pages(pages, "ImageJ=1.5\nimages=6\nchannels=2\nframes=3\n"))
    Path("f.tif").write_bytes(tiff_pages([pages[0], pages[1, :3]]))
    db.run(".import d.tif d")
    db.run(".import e.tif e")
    db.holds("d", pages)
    db.holds("e[channel(index 1)]", pages[1::2])
    db.refuses(".import f.tif f", "page 2 has 3 by 4")


def test_raw_cells(db: Database) -> None:
    cube = noise((3, 4, 5))
    Path("a.raw").write_bytes(cube.tobytes())
    Path("b.raw").write_bytes(b"head" + cube.astype(">f4").tobytes("F"))
    Path("c.raw.gz").write_bytes(b"".join(gzip.compress(frame.tobytes()) for frame in cube))
    db.run(".import --raw uint16[3,4,5] a.raw a")
    db.run(".import --raw 'float32[3, 4, 5] big fortran offset=4' b.raw b")
    db.run(".import --raw uint16[*,4,5] c.raw.gz c")
    for name in "abc":
        db.holds(name, cube)
    db.refuses(".import --raw uint16[3,4,4] a.raw d", "take 96 bytes, and the file has 120")
    db.refuses(".import --raw uint16[*,7] a.raw d", "the file has 120")
    db.refuses(".import --raw uint16[99999999999,99999999999] a.raw d", "the file has 120")
    db.refuses(".import --raw uint16[3,4,5],bog a.raw d", 'goes wrong at "bog"')


def test_chunks_that_outgrow_the_budget(db: Database) -> None:
    wide = noise((300, 9000))
    cube = noise((40, 200, 300), "f4")
    write_raster("wide.tif", np.stack([wide, wide + 1]), options="COMPRESS=PACKBITS")
    write_netcdf("cube.nc", cube, np.arange(40.0), chunksizes=(1, 200, 300))
    done = db.shell(".memory 4", ".import wide.tif wide", ".import cube.nc cube")
    assert done.returncode == 0, done.stderr
    db.holds("wide.b2", wide + 1)
    db.holds("cube", cube)


def test_npz(db: Database) -> None:
    image, rows = noise((400, 700), ">i4"), np.zeros(3, [("u", "f4"), ("v", "u1")])
    rows["v"] = 7, 8, 9
    np.savez("a.npz", image=image, turned=image.T, rows=rows, names=["x"], dt=0.5)
    np.savez_compressed("b.npz", image)
    done = db.shell(".import --list a.npz", ".import a.npz a", ".import b.npz b")
    assert "turned|int32|(700, 400)" in done.stdout, done
    assert "'names' is left out: the file holds strings" in done.stderr and "'dt'" in done.stderr
    assert db.names() == ["a_image", "a_rows", "a_turned", "b"]
    db.holds("a_turned", image.T, "i4")
    db.holds("a_rows.v", [7, 8, 9])
    db.holds("b", image)
    db.run(".import --var image a.npz a.npz twice")
    db.holds("twice", [image, image])
    db.refuses(".import --var names a.npz c", "strings")
    db.refuses(".import --external b.npz c", "cannot be external")

    with mock.patch("zipfile.ZIP64_LIMIT", 100):  # as for arrays of over 2 GB
        np.savez("large.npz", first=image, second=image + 1)
    db.run(".import --var second large.npz second")
    db.holds("second", image + 1)

    np.savez("c.npz", image)
    for name in "b.npz", "c.npz":
        damaged = bytearray(Path(name).read_bytes())
        damaged[-1000] ^= 1
        Path(name).write_bytes(damaged)
        db.refuses(f".import {name} c", "damaged")
    np.save("a.npy", image)
    with zipfile.ZipFile("d.npz", "w") as file:
        file.write("a.npy")
        file.writestr("short.npy", Path("a.npy").read_bytes()[:500])
    db.refuses(".import d.npz d", "'short.npy'", "truncated")
    with zipfile.ZipFile("d.npz", "w", zipfile.ZIP_BZIP2) as file:
        file.writestr("a.npy", b"")
    db.refuses(".import d.npz d", "otherwise than by deflate")


def test_npz_with_a_long_header(db: Database) -> None:
    np.savez_compressed("a.npz", np.ones(2, [(f"field_{i}", "u1") for i in range(200)]))
    db.run(".import a.npz a")
    db.holds("a.field_199", [1, 1])


def test_zipped_csv(db: Database) -> None:
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("README.txt", "Read me")
        file.writestr("__MACOSX/data/._rain.CSV", bytes(20))
        file.writestr("data/rain.CSV", "mm\n" + "2\n" * 200000)
    os.mkdir("spare")
    done = db.shell(".import a.zip a.zip a", "SELECT sum(mm) FROM a",
                    env=os.environ | {"TMPDIR": os.path.abspath("spare")})
    assert done.stdout == "800000\n" and not os.listdir("spare"), done
    assert "only 'data/rain.CSV' is read" in done.stderr, done
    with zipfile.ZipFile("b.zip", "w") as file:
        file.writestr("dem.tif", tiff_pages([noise((2, 2))]))
        file.writestr("ReadMe.txt", "Made in 2020, and free.\nIf in doubt, ask.\n")
    db.refuses(".import b.zip b", "no Shapefile, KML or CSV")
    with zipfile.ZipFile("a.zip", "a") as file:
        file.writestr("towns.tsv", "name\tlon\tlat\nOslo\t10.7\t59.9\n")
    db.refuses(".import a.zip b", "--var: data/rain.CSV, towns.tsv")
    done = db.shell(".import --list a.zip", ".import --var towns a.zip b",
                    "SELECT ST_Y(geom) FROM b")
    assert "data/rain.CSV|table" in done.stdout and done.stdout.endswith("\n59.9\n"), done


def test_pictures_as_pillow_writes_them(db: Database) -> None:
    colour = Image.fromarray(noise((600, 500, 3), "u1"))
    colour.save("a.jpg", comment=bytes(65000), icc_profile=bytes(70000))
    colour.save("b.jpg", progressive=True)
    colour.save("c.png", transparency=colour.getpixel((0, 0)), compress_level=1)
    for path in "a.jpg", "b.jpg", "c.png":
        expected = np.asarray(Image.open(path))
        db.run(f".import {path} {path[0]}")
        db.holds(f"{path[0]}.b2", expected[..., 1], "u1")
        db.run(f".import --external {path} far")
        db.holds("far.b3[590:599, 5:9] - far.b1[0:9, 5:9]",
                 expected[590:, 5:10, 2].astype(int) - expected[:10, 5:10, 0])


def test_nulls_survive_beside_a_transparent_colour(db: Database) -> None:
    Image.fromarray(np.full((1, 2, 3), 7, "u1")).save("a.png", transparency=(7, 0, 0))
    db.run(".import a.png a")
    db.run("update a set a[0, 1] assign null")
    db.run(".export a.tif a")
    assert gdal.Open("a.tif").GetMetadataItem("NODATA_VALUES")
    db.run(".import a.tif b")
    db.holds("b.b1", [[7, np.nan]])


def test_nodata_in_six_digits(db: Database) -> None:
    write_raster("a.tif", np.array([[np.finfo("f4").min, 1]], "f4"), nodata=-3.40282e38)
    db.run(".import a.tif a")
    db.holds("a", [[np.nan, 1]])
