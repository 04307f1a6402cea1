"""Many files make one array, and an external array is read where it lies."""

import os
import shutil
import subprocess
from pathlib import Path

import netCDF4
import numpy as np

from grids_support import UTM, Database, noise, with_nulls, write_netcdf, write_raster


def place(row: float, column: float, size: float = 30) -> tuple[float, ...]:
    return UTM[0] + 30 * column, size, 0, UTM[3] - 30 * row, 0, -size


def test_a_series_follows_its_times(db: Database) -> None:
    cube = noise((6, 2, 3), "f4")
    write_netcdf("a.nc", cube[4:], [96.0, 120.0], "hours since 2000-01-01")
    write_netcdf("b.nc", cube[:2], [0.0, 1.0])
    write_netcdf("c.nc", cube[2:4], [0.0, 1.0], "days since 2000-01-03")
    db.run(".import *.nc sst")
    db.holds("sst", cube)
    db.holds("coord(sst, time)", np.arange(6))
    db.refuses(".import a.nc b.nc a.nc twice", "a.nc")
    write_netcdf("d.nc", cube[:1, :1], [9.0])
    db.refuses(".import *.nc misfit", "d.nc", "do not fit")
    db.refuses(".import *.cn none", "no file matches")


def test_single_times_become_an_axis(db: Database) -> None:
    for name, day in ("a", 7.0), ("b", 3.0):
        with netCDF4.Dataset(f"{name}.nc", "w") as file:
            file.createDimension("x", 2)
            file.createVariable("time", "f8").units = "days since 2000-01-01"
            file["time"][...] = day
            for variable in "uv":
                file.createVariable(variable, "f4", "x").coordinates = "time"
                file[variable][:] = day
    db.run(".import a.nc b.nc wind")
    db.holds("wind_v", [[3, 3], [7, 7]])
    db.holds('wind_u[time("2000-01-08")]', [7, 7])


def test_frames_stack_in_natural_order(db: Database) -> None:
    for number in 10, 2, 1:
        np.save(f"f{number}.npy", np.full((2, 3), number))
        write_raster(f"f{number}.tif", np.full((2, 3), number, "u1"))
    db.run(".import f*.npy a")
    db.run(".import f*.tif b")
    db.run(".import f10.npy f1.npy c")
    db.holds("a[*:*, 0, 0]", [1, 2, 10])
    db.holds("b[*:*, 0, 0]", [1, 2, 10])
    db.holds("c[frame(index 0)]", np.full((2, 3), 10))
    np.save("f3.npy", np.zeros((2, 3), "f4"))
    db.refuses(".import f*.npy d", "f3.npy", "float32", "int64")


def test_a_mosaic_is_placed_by_georeference(db: Database) -> None:
    whole = noise((9, 12))
    ragged = whole[2:9, 4:8].copy()
    ragged[0, :2] = 0
    write_raster("a.tif", whole[:4, 6:], place(0, 6), nodata=0)
    write_raster("b.tif", whole[:5, :6], place(0, 0), nodata=0)
    write_raster("c.tif", ragged, place(2, 4), nodata=0)
    db.run(".import *.tif mosaic")
    whole[5:, :4] = whole[4:, 8:] = 0
    db.holds("mosaic", with_nulls(whole, 0))
    db.holds("coord(mosaic, x)", UTM[0] + 15 + 30 * np.arange(12))
    db.holds("coord(mosaic, y)", UTM[3] - 15 - 30 * np.arange(9))
    misfits = {"starts 14.5 cells away": (place(0, 20.5), 32632, "u2"),
               "cells are -60 apart": (place(0, 20, 60), 32632, "u2"),
               "33N": (place(0, 20), 32633, "u2"), "holds float32": (place(0, 20), 32632, "f4"),
               "same cells as 'b.tif'": (place(0, 0), 32632, "u2")}
    for cause, (transform, code, dtype) in misfits.items():
        write_raster("d.tif", noise((5, 6), dtype), transform, code)
        db.refuses(".import *.tif misfit", "'d.tif'", cause)


def test_cubes_make_a_mosaic_if_their_times_agree(db: Database) -> None:
    cube = noise((2, 3, 8), "f4")
    for name, first, times in ("a", 0, [0.0, 1.0]), ("b", 4, [0.0, 1.0]), ("c", 4, [0.0, 2.0]):
        write_netcdf(f"{name}.nc", cube[..., first:first + 4], times)
        with netCDF4.Dataset(f"{name}.nc", "a") as file:
            file["lon"][:] += 2 * first
    db.run(".import b.nc a.nc cube")
    db.holds("cube", cube)
    db.holds("coord(cube, lon)", 2 * np.arange(8))
    db.refuses(".import a.nc c.nc misfit", "c.nc", "has 2 where the mosaic has 1")


def test_external_arrays_are_read_where_they_lie(db: Database) -> None:
    image = noise((600, 700))
    write_raster("a.tif", image, options="TILED=YES COMPRESS=DEFLATE")
    np.save("b.npy", image)
    db.run(".import --external a.tif a")
    db.run(".import --external b.npy b")
    assert os.path.getsize("db") < image.nbytes / 4
    db.holds("a[10:20, 300:310] + b[10:20, 300:310]", 2 * image[10:21, 300:311])
    assert db.sql.execute("SELECT value FROM a_cells WHERE y_index = 5 AND x_index = 6"
                          ).fetchall() == [(image[5, 6],)]
    assert db.shell("select b[1, 2]", ".check").stdout == f"{image[1, 2]}\nok\n"
    db.refuses("update b set b[0, 0] assign 1", "only read")
    db.refuses(".import --append b.npy b", "only read")
    db.run("create array kept as b")

    # With its last tiles wiped behind our back, a window shows that it reads only its own.
    status = os.stat("a.tif")
    with open("a.tif", "r+b") as file:
        file.seek(status.st_size // 2)
        file.write(bytes(status.st_size // 2 - 2000))
    os.utime("a.tif", ns=(status.st_atime_ns, status.st_mtime_ns))
    db.holds("a[0:9, 0:9]", image[:10, :10])
    db.refuses("select add_cells(a)", "damaged")

    np.save("b.npy", image[:5] + 1)
    db.refuses("select b[0, 0]", "b.npy' has changed")
    db.run(".import --external b.npy b")
    db.holds("b", image[:5] + 1)
    os.remove("b.npy")
    db.refuses("select b[0, 0]", "external array 'b'", "No such file")
    db.holds("kept", image)
    db.run("drop array b")


def test_a_copy_of_a_database_reads_no_external_file(db: Database) -> None:
    np.save("secret.npy", np.arange(3))
    db.run(".import --external secret.npy secret")
    db.run("create function peek() as secret[2]")
    db.sql.executescript("""
        CREATE VIEW innocent AS SELECT max(value) FROM secret_cells;
        CREATE TABLE log(x);
        CREATE TABLE loot(x);
        CREATE TRIGGER grab AFTER INSERT ON log BEGIN
            INSERT INTO loot SELECT value FROM secret_cells;
        END""")
    db.holds("peek()", 2)
    shutil.copy("db", "theirs")
    theirs = Database(db.build, "theirs")
    for statement in "SELECT * FROM innocent", "INSERT INTO log VALUES (1)":
        done = theirs.shell("PRAGMA trusted_schema = ON", statement)
        assert done.returncode == 1 and done.stdout == "", done
    for statement in "select peek()", "select secret", "SELECT value FROM secret_cells":
        theirs.refuses(statement, "another copy of the database")
    assert theirs.sql.execute("SELECT count(*) FROM loot").fetchall() == [(0,)]
    theirs.run(f".import --external '{Path('secret.npy').resolve()}' secret")
    theirs.holds("secret", [0, 1, 2])
    theirs.close()


def test_a_backup_reads_what_its_original_may(db: Database) -> None:
    np.save("a.npy", np.arange(3))
    db.run(".import --external a.npy a")
    shutil.copy("db", "theirs")

    def shell(path: str, *commands: str) -> str:
        done = subprocess.run([db.build / "arraydb", path, *commands], text=True,
                              capture_output=True)
        return done.stdout + done.stderr

    assert shell("db", ".backup first") == shell("first", ".backup second") == ""
    assert shell("second", "select a[2]", ".check") == "2\nok\n"
    shutil.copy("second", "first")
    assert shell("first", "select a[2]") == "2\n"
    assert shell("theirs", ".backup laundered") == ""
    assert "another copy of the database" in shell("laundered", "select a[2]")
