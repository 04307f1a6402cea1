"""Bad files are refused at once, and no file makes us open another that it names."""

import gzip
import json
import os
import resource
import socket
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import zarr

from grids_support import (Database, Skipped, fits_unit, grib1, nifti, noise, tiff_pages,
                           write_netcdf, write_raster)

MEMORY_CAP = 1 << 30


def samples() -> dict[str, bytes]:
    image = noise((48, 60))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=image, compression=1)
    write_raster("a.png", image, None, driver="PNG")
    write_raster("a.jpg", image.astype("u1"), None, driver="JPEG")
    write_raster("a.grib2", image.astype("f4"), (0, 1, 0, 50, 0, -1), 4326, driver="GRIB")
    np.savez_compressed("a.npz", image)
    made = {name: Path(name).read_bytes()
            for name in ("a.h5", "a.png", "a.jpg", "a.grib2", "a.npz")}
    return made | {"a.fits": fits_unit(image.astype("i2")), "a.nii": nifti(image),
                   "a.grib": grib1(image, 0) + grib1(image + 1, 6),
                   "a.tif": tiff_pages([image] * 3), "a.nii.gz": gzip.compress(nifti(image))}


def test_truncated_files_are_refused(db: Database) -> None:
    for name, whole in samples().items():
        Path("mislabelled.nc").write_bytes(whole)
        db.run(".import mislabelled.nc whole")
        db.run("drop array whole")
        for share in 0.15, 0.4, 0.7, 0.95:
            Path(name).write_bytes(whole[:int(len(whole) * share)])
            db.refuses(f".import {name} a", name, "truncated")
        Path(name).write_bytes(b"")
        db.refuses(f".import {name} a", "empty")
    zarr.save_array("a.zarr", noise((50, 50)))
    os.truncate("a.zarr/0.0", 100)
    db.refuses(".import a.zarr a", "damaged")
    Path("noise.tif").write_bytes(bytes(range(256)))
    db.refuses(".import noise.tif a", "it is not a")


def cap_memory() -> None:
    if not os.environ.get("LD_PRELOAD"):  # the sanitizers need all addresses
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def test_absurd_headers_are_refused_under_a_cap(db: Database) -> None:
    huge = 2_000_000_000
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", (huge, huge), "u1", chunks=(10, 10))
    zarr.open_array("a.zarr", "w", shape=(huge, huge), chunks=(10, 10), dtype="u1")
    Path("a.nii").write_bytes(nifti(noise((2, 2)), shape=(30000, 30000, 30000)))
    Path("a.fits").write_bytes(fits_unit(noise((2, 2), "i2"), NAXIS1=huge, NAXIS2=huge))
    message = bytearray(grib1(noise((4, 4)), 0))
    struct.pack_into(">2H", message, 42, 40000, 40000)
    Path("a.grib").write_bytes(message)
    causes = {"a.h5": "absurd", "a.zarr": "absurd", "a.nii": "absurd", "a.fits": "truncated",
              "a.grib": "absurd"}
    for name, cause in causes.items():
        done = db.shell(f".import {name} a", preexec_fn=cap_memory)
        assert done.returncode == 1 and cause in done.stderr and not done.stdout, done
    assert db.names() == []


def test_zip_bombs_are_refused(db: Database) -> None:
    np.savez_compressed("a.npz", a=np.zeros(1 << 20))
    with zipfile.ZipFile("a.npz", "a") as file:
        file.filelist *= 100  # which all name the same bytes
        file.writestr("b.npy", b"")
    db.refuses(".import a.npz a", "claims more bytes than it can hold")
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a.csv", "a,b\n1,2\n")
        file.filelist[0].file_size = 1 << 50
    db.refuses(".import a.zip a", "'a.csv' claims more bytes")
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a.csv", "a,b\n" + "1,2\n" * 1000)
        file.filelist[0].file_size = 8
    db.refuses(".import a.zip a", "damaged")


FULL_DISK = """
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As NFS may be, it is full only when it is written to. */
ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    static long used;
    struct stat status;
    if (fstat(file, &status) != 0 || status.st_nlink == 0 ||
        (used += size) <= atol(getenv("ROOM"))) {
        return syscall(SYS_pwrite64, file, bytes, size, offset);
    }
    errno = ENOSPC;
    return -1;
}
ssize_t pwrite64(int, const void *, size_t, off_t) __attribute__((alias("pwrite")));
"""


def test_a_disk_that_fills_under_hdf5(db: Database) -> None:
    if sys.platform != "linux" or sys.maxsize < 1 << 32:
        raise Skipped
    subprocess.run("cc -shared -fPIC -o full.so -x c -".split(), input=FULL_DISK, text=True,
                   check=True, env={"PATH": os.environ["PATH"]})
    db.run("create array a as marray x in [0:99, 0:99] values x[0] * 1.5")
    preload = f"{os.environ.get('LD_PRELOAD', '')} ./full.so"
    for room in 100, 20000, 80100:
        done = db.shell(".export a.nc a",
                        env=os.environ | {"LD_PRELOAD": preload, "ROOM": str(room)})
        assert done.returncode == 1 and "the disk may be full" in done.stderr, done
    assert sorted(os.listdir()) == ["db", "full.so"]


def test_hdf5_opens_no_other_file(db: Database) -> None:
    with h5py.File("secret.h5", "w") as file:
        file["a"] = np.arange(4)
    np.arange(4).tofile("secret.raw")
    layout = h5py.VirtualLayout((4,), "i8")
    layout[:] = h5py.VirtualSource("secret.h5", "a", (4,))
    write_netcdf("a.nc", noise((1, 2, 2)), [0.0])
    with h5py.File("a.nc", "a") as file:
        file["link"] = h5py.ExternalLink("secret.h5", "/a")
        file["folder"] = h5py.ExternalLink("secret.h5", "/")
        file["detour"] = h5py.SoftLink("/folder/a")
        file.create_dataset("stored", (4,), "i8", external=[("secret.raw", 0, 32)])
        file.create_virtual_dataset("virtual", layout)
    for name in "link", "detour", "stored", "virtual":
        db.refuses(f".import --var {name} a.nc a", "other files")
    db.run(".import a.nc a")
    assert db.names() == ["a"]
    db.holds("a", noise((1, 2, 2)))


def test_no_address_or_named_file_is_opened(db: Database) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        write_raster("secret.tif", noise((2, 2)))
        Path("secret.wkt").write_text('LOCAL_CS["secret"]')
        for source in f"/vsicurl/{address}", "secret.tif":
            Path("a.vrt").write_text(
                '<VRTDataset rasterXSize="2" rasterYSize="2"><VRTRasterBand dataType="Byte" '
                f'band="1"><SimpleSource><SourceFilename>{source}</SourceFilename>'
                '</SimpleSource></VRTRasterBand></VRTDataset>')
            db.refuses(".import a.vrt a")
        for number, named in enumerate([address, f"/vsicurl/{address}", "secret.wkt"]):
            zarr.save_array("a.zarr", noise((2, 2)))
            Path("a.zarr/.zattrs").write_text(json.dumps({"_CRS": {"url": named, "wkt": named}}))
            with h5py.File("a.h5", "w") as file:
                file.create_dataset("a", data=[1]).attrs["crs"] = named
            for suffix in "zarr", "h5":
                db.run(f".import a.{suffix} {suffix}{number}")
        assert '"secret' not in db.schema("").replace('"secret.wkt', "")
        os.remove("a.zarr/0.0")
        os.symlink("../secret.tif", "a.zarr/0.0")
        db.refuses(".import a.zarr a", "links to other files")
        try:
            listener.accept()
        except BlockingIOError:
            return
        raise AssertionError("the listener was called")
