#!/bin/sh
# Grids in and out, against files that other libraries write and read. The tests are grids_*.py.
. "$(dirname "$0")/support.sh"

cd "$scratch" && host /usr/bin/python3 -B "$root/test/grids_run.py" "$build"
