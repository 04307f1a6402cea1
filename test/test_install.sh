#!/bin/sh
# What `make install` has put under test/installed in the build folder.
. "$(dirname "$0")/support.sh"

prefix=$build/test/installed
export PKG_CONFIG_PATH="$prefix/lib/pkgconfig"

make_file() {
    gdal_create -q -outsize 4 3 -ot Int16 -burn 7 -a_srs EPSG:4326 -a_ullr 0 3 4 0 seven.tif
    "$prefix/bin/arraydb" seven.adb '.import seven.tif a'
}

write_program() {
    cat >sum.c <<'END'
#include <arraydb.h>
#include <stdio.h>

int main(void) {
    arraydb *db;
    arraydb_stmt *stmt;
    if (arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db) ||
        arraydb_import(db, "seven.tif", "a", NULL) ||
        arraydb_prepare(db, "select add_cells(a)", &stmt, NULL) ||
        arraydb_step(stmt) != ARRAYDB_ROW) {
        return fprintf(stderr, "%s\n", arraydb_errmsg(db));
    }
    puts(arraydb_column_text(stmt, 0));
    return arraydb_finalize(stmt) || arraydb_close(db);
}
END
    make_file
}

# Programs are linked here with no sanitizer.
needs_plain_build() {
    [ -z "${ARRAYDB_TEST_PRELOAD:-}" ] || skip
}

test_the_shell_imports_and_draws() {
    make_file
    prints 42 "$prefix/bin/arraydb" seven.adb 'select add_cells(a[lon(0:2)])' '.plot a.png a'
    holds a.png PNG
}

test_the_extension_finds_the_shell_for_a_job() {
    make_file
    "$prefix/bin/arraydb" seven.adb '.shard a 1 shards' 2>notices
    host sqlite3 :memory: ".load $prefix/lib/arraydb.so" "SELECT array_open('seven.adb')" \
        "SELECT * FROM arraydb_submit('add_cells(a)', 'on=local')" >printed
    prints 84 "$prefix/bin/arraydb" seven.adb '.collect --wait 1'
}

test_a_program_builds_with_pkg_config() {
    needs_plain_build
    write_program
    cc sum.c $(pkg-config --cflags --libs arraydb) -o shared
    prints 84 ./shared
    readelf --dynamic shared >names
    holds names '[libarraydb.so.0]'
    cc sum.c $(pkg-config --cflags --libs --static arraydb | sed 's/-larraydb/-l:libarraydb.a/') \
        -o static
    prints 84 ./static
}

test_a_program_builds_with_cmake() {
    needs_plain_build
    write_program
    printf '%s\n' 'cmake_minimum_required(VERSION 3.10)' 'project(sum C)' \
        'find_package(arraydb 0.1 REQUIRED)' 'add_executable(sum sum.c)' \
        'target_link_libraries(sum arraydb::arraydb)' >CMakeLists.txt
    cmake -B made -DCMAKE_PREFIX_PATH="$prefix" >log
    MAKEFLAGS= cmake --build made >log
    prints 84 made/sum
}

test_the_extension_loads_in_sqlite3_and_python() {
    make_file
    prints 84 host sqlite3 :memory: ".load $prefix/lib/arraydb" \
        "CREATE VIRTUAL TABLE c USING arraydb('seven.adb', 'a')" 'SELECT sum(value) FROM c'
    prints 84 host /usr/bin/python3 -c '
import sqlite3, sys
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
db.execute("SELECT array_open(?)", ["seven.adb"])
print(db.execute("SELECT array_value(?)", ["add_cells(a)"]).fetchone()[0])' "$prefix/lib/arraydb"
}

test_uninstall_removes_every_file() {
    mkdir -p "staged$prefix"
    cp -R "$prefix/." "staged$prefix"
    MAKEFLAGS= make --silent -C "$root" uninstall DESTDIR="$PWD/staged" PREFIX="$prefix"
    prints '' find staged ! -type d
}

run_tests
