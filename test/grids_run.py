"""Runs each test_ function of grids_*.py in an empty folder, and reports as cmocka does."""

import os
import sys
import traceback
from pathlib import Path

import grids_export
import grids_grib
import grids_import
import grids_join
import grids_maps
import grids_safety
from grids_support import Database, Skipped


def main() -> None:
    build, top = Path(sys.argv[1]), Path.cwd()
    for module in grids_import, grids_grib, grids_join, grids_export, grids_maps, grids_safety:
        for name, test in vars(module).items():
            if not name.startswith("test_") or (sys.argv[2:] and name not in sys.argv[2:]):
                continue
            print(f"[ RUN      ] {name}", flush=True)
            (top / name).mkdir()
            os.chdir(top / name)
            database = Database(build, "db")
            try:
                test(database)
                print(f"[       OK ] {name}")
            except Skipped:
                print(f"[  SKIPPED ] {name}")
            except Exception:
                traceback.print_exc(file=sys.stdout)
                print(f"[  FAILED  ] {name}")
            database.close()


if __name__ == "__main__":
    main()
