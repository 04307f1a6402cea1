#!/bin/sh
# Installs the wheel in a new virtual environment, and runs the tests of test/python there.
. "$(dirname "$0")/support.sh"

set -e
cd "$scratch"
/usr/bin/python3 -m venv --system-site-packages --without-pip environment
environment/bin/python -m pip --quiet install --no-index --no-deps "$build"/wheel/*.whl
for library in "$build"/wheel/arraydb/_core.abi3.so "$build"/wheel/arraydb/libraries/*.so*; do
    readelf --dynamic "$library" | grep -q '(RPATH)' # python/bundle.sh says why
done
host environment/bin/python -B "$root/test/python/run.py"
