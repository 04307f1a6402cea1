"""Builds the wheel, for pip and for `make wheel`, with nothing but make and Python."""

import base64
import hashlib
import io
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r'ARRAYDB_VERSION "(.*)"', (ROOT / "arraydb.h").read_text())[0]
TAG = "cp311-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())
METADATA = f"""Metadata-Version: 2.1
Name: arraydb
Version: {VERSION}
Summary: Arrays, spatial records and SQL tables in one crash-safe file
License: MIT
Requires-Python: >=3.11
Requires-Dist: numpy>=1.24
Provides-Extra: xarray
Requires-Dist: xarray; extra == "xarray"
Provides-Extra: geopandas
Requires-Dist: geopandas; extra == "geopandas"
"""
SOURCES = ["LICENSE", "Makefile", "README.md", "arraydb.c", "arraydb.h", "pyproject.toml",
           "shell.c", "ext", "install", "python", "src", "test", "tools"]
ENTRY_POINTS = "[xarray.backends]\narraydb = arraydb.xarray_read:Backend\n"


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def pack(package: Path, folder: Path) -> str:
    """Writes a wheel of the package's files into a folder, and returns its name."""
    info = f"arraydb-{VERSION}.dist-info"
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes()
             for path in sorted(package.rglob("*")) if path.is_file() and path.suffix != ".pyc"}
    files[f"{info}/METADATA"] = METADATA.encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: arraydb\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode())
    files[f"{info}/entry_points.txt"] = ENTRY_POINTS.encode()
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    record = "".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    name = f"arraydb-{VERSION}-{TAG}.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, 1)
    return name


def build_wheel(wheel_directory: str, config_settings: Any = None,
                metadata_directory: Any = None) -> str:
    """For pip. This wheel uses the SQLite, GEOS and GDAL of the machine that builds it."""
    build = Path("build", "pip")  # with other flags, it would have the checkout's compiled anew
    package = ROOT / build / "python" / "arraydb"
    shutil.rmtree(package, ignore_errors=True)  # it may hold files of an earlier version
    command = ["make", "python", f"BUILD={build}", f"PYTHON={sys.executable}", "WARNINGS="]
    subprocess.run(command, cwd=ROOT, check=True)
    return pack(package, Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """For pip and `python -m build`: all that build_wheel needs."""
    top = f"arraydb-{VERSION}"
    with tarfile.open(Path(sdist_directory) / f"{top}.tar.gz", "w:gz", compresslevel=1) as archive:
        for source in SOURCES:
            archive.add(ROOT / source, f"{top}/{source}",
                        filter=lambda entry: None if "__pycache__" in entry.name else entry)
        info = tarfile.TarInfo(f"{top}/PKG-INFO")
        info.size = len(METADATA.encode())
        archive.addfile(info, io.BytesIO(METADATA.encode()))
    return f"{top}.tar.gz"


if __name__ == "__main__":
    print(Path(sys.argv[2]) / pack(Path(sys.argv[1]), Path(sys.argv[2])))
