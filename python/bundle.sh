#!/bin/sh
# bundle.sh PACKAGE: copies SQLite and GEOS into the package, so that a wheel needs neither.
# They get names of their own, or another package in the process would be handed our versions.
# An RPATH, unlike a RUNPATH, still lets conda's Python supply its newer libstdc++, which its own
# packages need and cannot load once the system's is in the process.
set -eu
cd "$1"
mkdir libraries
ldd _core.abi3.so | awk '$1 ~ /^lib(sqlite3|geos)/ { print $1, $3 }' | while read -r name path; do
    cp "$path" "libraries/arraydb-$name"
    patchelf --set-soname "arraydb-$name" "libraries/arraydb-$name"
    patchelf --force-rpath --set-rpath '$ORIGIN' "libraries/arraydb-$name"
done
for library in libraries/*; do
    for user in _core.abi3.so libraries/*; do
        patchelf --replace-needed "${library#libraries/arraydb-}" "${library#libraries/}" "$user"
    done
done
patchelf --force-rpath --set-rpath '$ORIGIN/libraries' _core.abi3.so
cp /usr/share/doc/libgeos-c1*/copyright libraries/GEOS-LICENSE
