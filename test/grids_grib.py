"""GRIB, as GDAL and ecCodes write it and as its standard lays it out."""

import os
import subprocess
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from grids_support import Database, grib1, noise, public, with_nulls, write_raster


def test_grib_messages_are_stacked(db: Database) -> None:
    cube = noise((3, 2, 4, 8)) + 200
    cube[0, 0, 1, 2] = cube[2, 1] = 0
    order = [(1, 1), (0, 0), (2, 0), (0, 1), (1, 0)]
    Path("a.grib").write_bytes(b"".join(
        grib1(cube[time, level], 6 * time, (500, 850)[level]) + bytes(7) for time, level in order))
    done = db.shell(".import a.grib a")
    assert (done.stdout, done.stderr) == ("", "")
    db.holds("a", with_nulls(cube, 0), "f4")
    db.holds('a[time("2019-03-01T06"), level(850), lat(48), lon(3)]', cube[1, 1, 2, 3])

    runs = [grib1(cube[run, 0] + 1 + step, 6 * run, step=step) for run in (0, 1) for step in (0, 6)]
    Path("runs.grib").write_bytes(b"".join(runs))
    db.run(".import runs.grib runs")
    db.holds('runs[time("2019-03-01T00"), step(6)]', cube[0, 0] + 7)
    Path("twins.grib").write_bytes(grib1(cube[0, 1], 0) + grib1(cube[1, 1], 0))
    db.run(".import twins.grib twins")
    db.holds("twins[0, *:*, *:*, *:*]", cube[:2, 1])


def test_grib_of_several_grids(db: Database) -> None:
    large, small = noise((2, 4, 8)), noise((4, 4))
    reduced = bytearray(grib1(small, 0))
    reduced[42:44] = b"\xff\xff"
    Path("a.grib").write_bytes(
        grib1(large[0], 0) + grib1(small, 0, top=40) + reduced + grib1(large[1], 6))
    os.mkdir("spare")
    done = db.shell(".import a.grib a", env=os.environ | {"TMPDIR": os.path.abspath("spare")})
    assert "'grid3' is left out: the grid is reduced" in done.stderr
    assert not os.listdir("spare")
    db.holds("a_grid1_TMP", large)
    db.holds("a_grid2_TMP[lat(39)]", small[1:2])


def test_grib_forms_that_gdal_prints_about(db: Database) -> None:
    field = noise((4, 4))
    monthly = bytearray(grib1(field, 0))
    monthly[25] = 3
    Path("a.grib").write_bytes(monthly)
    done = db.shell(".import a.grib a")
    assert (done.stdout, done.stderr) == ("", "")
    db.holds('a[time("2019-03-01T00")]', field)
    monthly[26] = 1
    Path("a.grib").write_bytes(monthly)
    db.refuses(".import a.grib b", "unit that GDAL lacks")
    write_raster("a.grib2", field.astype("f4"), (0, 1, 0, 50, 0, -1), 4326, driver="GRIB",
                 options="DATA_ENCODING=IEEE_FLOATING_POINT")
    whole = Path("a.grib2").read_bytes()
    precision = whole.index(b"\5\0\0\0\x10\0\4") + 7
    Path("a.grib2").write_bytes(whole[:precision] + b"\3" + whole[precision + 1:])
    db.refuses(".import a.grib2 b", "packed in a way")


def test_grib_with_a_local_part(db: Database) -> None:
    field = noise((4, 4))
    message = bytearray(grib1(field, 0))
    for centre, size in (78, 52), (98, 42):
        whole = message[:36] + bytes(size - 28) + message[36:]
        whole[4:7], whole[10], whole[12] = len(whole).to_bytes(3, "big"), size, centre
        Path("a.grib").write_bytes(whole)
        done = db.shell(f".import a.grib a{centre}")
        assert (done.stdout, done.stderr) == ("", ""), done
        db.holds(f'a{centre}[time("2019-03-01T00")]', field)


def test_gaussian_latitudes(db: Database) -> None:
    latitudes = -np.degrees(np.arcsin(np.polynomial.legendre.leggauss(8)[0]))
    Path("a.grib").write_bytes(grib1(noise((8, 2)), 0, gaussian=4, top=latitudes[0]))
    db.run(".import a.grib a")
    np.testing.assert_allclose(db.value("coord(a, lat)"), latitudes, rtol=1e-12)


def test_public_grib_files(db: Database) -> None:
    """The figures are those of ecCodes."""
    db.run(f".import {public('era5-2mt-2019-03-uk.grib')} era")
    assert db.value("era").shape == (744, 33, 49)
    assert abs(db.value("avg_cells(era)") - 280.774059) < 1e-5
    db.holds('era[time("2019-03-15T12"), lat(51.5), lon(0)]', np.float32(286.70703125))
    db.run(f".import {public('nam.t00z.awp21100.tm00.grib2')} nam")
    assert sum(db.value(name).size for name in db.names()[1:]) == 181 * 65 * 93
    assert abs(db.value("avg_cells(nam_VGRD_ISBL[level(50000)])") - -0.354501) < 1e-5


def eccodes(sample: str, rules: str) -> Any:
    """Writes a.grib from a sample, and gives the latitudes, longitudes and values in it."""
    folder = subprocess.check_output(["codes_info", "-s"], text=True).strip()
    Path("rules").write_text(rules + "write;")
    subprocess.check_call(["grib_filter", "-o", "a.grib", "rules", f"{folder}/{sample}.tmpl"])
    lines = subprocess.check_output(
        ["grib_get_data", "-m", "nan", "-F", "%.17g", "-L", "%.9f %.9f", "a.grib"], text=True)
    return np.loadtxt(lines.splitlines()[1:]).T


def with_gaps(count: int, packing: str, bits: int) -> str:
    values = np.random.default_rng(bits).random(count) * 50 - 10
    values[noise((count,)) < 30] = 9999
    listed = f"set values = {{{','.join(map(str, values))}}};"
    return f'set bitmapPresent = 1; set bitsPerValue = {bits}; {listed} ' \
           f'set packingType = "{packing}";'


def test_grib_packings_agree_with_eccodes(db: Database) -> None:
    south_first = "set jScansPositively = 1; set latitudeOfFirstGridPointInDegrees = 0; " \
                  "set latitudeOfLastGridPointInDegrees = 60;"
    cases = [(2, "jpeg", 16), (2, "simple", 16), (2, "ieee", 32), (1, "simple", 11)]
    for number, (edition, packing, bits) in enumerate(cases):
        rules = south_first * (number % 2) + with_gaps(31 * 16, f"grid_{packing}", bits)
        latitudes, _, values = eccodes(f"regular_ll_sfc_grib{edition}", rules).reshape(3, 31, 16)
        values = values[np.argsort(-latitudes[:, 0])].astype("f4")
        done = db.shell(f".import a.grib a{number}")
        assert (done.stdout, done.stderr) == ("", ""), done
        np.testing.assert_allclose(db.value(f"a{number}")[0], values, atol=1e-5)


def test_grib_9999_is_no_gap(db: Database) -> None:
    """GDAL gives both as 9999. Where it puts the points shows in a field of their numbers."""
    values = np.random.default_rng(1).choice([-1, 500, 9999], (2, 31 * 16))
    messages = []
    for hour, field in enumerate([range(31 * 16), *values]):
        eccodes("regular_ll_sfc_grib2",
                f"set dataTime = {hour * 100}; set missingValue = -1; set bitmapPresent = 1; "
                f"set bitsPerValue = 16; set values = {{{','.join(map(str, field))}}};")
        messages.append(bytearray(Path("a.grib").read_bytes()))
    for scanning in range(0, 256, 16):
        for message in messages:
            message[message.index(b"\0\0\0\x48\3") + 71] = scanning
        Path("a.grib").write_bytes(b"".join(messages))
        db.run(f".import a.grib a{scanning}")
        points = db.value(f"a{scanning}")[0].astype(int)
        assert sorted(points.ravel()) == list(range(31 * 16))
        db.holds(f"a{scanning}[1:2, *:*, *:*]", with_nulls(values[:, points], -1))


def test_grib_packings_that_gdal_would_misread(db: Database) -> None:
    for packing, cause in ("second_order", "second-order packing"), ("ieee", "packed in a way"):
        eccodes("regular_ll_sfc_grib1", with_gaps(31 * 16, f"grid_{packing}", 16))
        db.refuses(".import a.grib a", cause, "grib_set -r")
    values = eccodes("regular_ll_sfc_grib2", with_gaps(31 * 16, "grid_ccsds", 16))[2]
    if int(gdal.VersionInfo()) < 3080000:
        db.refuses(".import a.grib a", "CCSDS", "GDAL 3.8", "grib_set -r")
    else:
        db.run(".import a.grib a")
        np.testing.assert_allclose(db.value("a").ravel(), values, atol=1e-5)


def test_grib_constants_agree_with_eccodes(db: Database) -> None:
    for number, (edition, scale, gap) in enumerate(product((1, 2), (0, 2), (0, 1))):
        listed = ",".join(["273.25"] * (31 * 16 - gap) + ["9999"] * gap)
        values = eccodes(f"regular_ll_sfc_grib{edition}", f"set decimalScaleFactor = {scale}; "
                         f"set bitmapPresent = {gap}; set values = {{{listed}}};")[2]
        done = db.shell(f".import a.grib a{number}")
        assert ("decimal scale is ignored" in done.stderr) == (scale > 0), done
        db.holds(f"a{number}", values.reshape(1, 31, 16))


def test_grib_in_complex_packing(db: Database) -> None:
    field = (noise((40, 50)).cumsum(1) / 4 - 100).astype("f4")
    field[5:9] = 3
    field[20:23] = field[0, 0] = field[30, 7] = 9999
    for order, nodata in (0, 9999), (1, 9999), (2, 9999), (2, None):
        write_raster("a.grib", field, (0, 1, 0, 50, 0, -1), 4326, nodata, "GRIB",
                     "DATA_ENCODING=COMPLEX_PACKING DECIMAL_SCALE_FACTOR=2 "
                     f"SPATIAL_DIFFERENCING_ORDER={order}")
        db.run(f".import a.grib a{order}{nodata}")
        np.testing.assert_allclose(db.value(f"a{order}{nodata}")[0], with_nulls(field, nodata),
                                   atol=1e-4)


def test_gaussian_grids_agree_with_eccodes(db: Database) -> None:
    for edition in 1, 2:
        eccodes(f"reduced_gg_pl_32_grib{edition}", "")
        db.refuses(".import a.grib a", "the grid is reduced", "cdo setgridtype,regular")
    latitudes = eccodes("regular_gg_sfc_grib2", "")[0]
    db.run(".import a.grib b")
    np.testing.assert_allclose(db.value("coord(b, lat)"), latitudes[::128], atol=1e-8)
