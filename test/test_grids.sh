#!/bin/sh
# Grids in and out, against files that other libraries write and read. The tests are grids_*.py.
. "$(dirname "$0")/support.sh"

# PROJ throws exceptions, which the sanitizers follow only if the C++ library is there at the start.
ARRAYDB_TEST_PRELOAD=${ARRAYDB_TEST_PRELOAD:+$ARRAYDB_TEST_PRELOAD libstdc++.so.6}

cd "$scratch" && host /usr/bin/python3 -B "$root/test/grids_run.py" "$build"
