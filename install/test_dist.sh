#!/bin/sh
# test_dist.sh ARCHIVE: installs from the archive and from a clone, deletes the sources, and tests
# what is installed.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/archive"
tar -xzf "$1" -C "$work/archive" --strip-components 1
git clone --quiet "$root" "$work/clone"
for way in archive clone; do
    build=$work/from-$way
    env -u MAKEFLAGS -u MAKELEVEL make --silent -C "$work/$way" install \
        PREFIX="$build/test/installed" LDCONFIG=true >/dev/null
    rm -rf "${work:?}/$way"
    "$root/tools/run_test.sh" "$work/$way.log" "$root/test/test_install.sh" "$build"
done
"$root/tools/count_tests.sh" "$work"/*.log
