#!/bin/sh
# Files that each version wrote, in test/versions/VERSION, must open whole in this one. To keep
# those of a new version, run objects.txt in a new folder there on the file objects.adb.
. "$(dirname "$0")/support.sh"

gives() {
    prints "$1" "$build/arraydb" objects.adb "$2"
}

# The answers follow from objects.txt by hand.
has_every_object() {
    gives ok .check
    gives '16094050|-131|[-2:67,0:69]' 'select add_cells(plain), plain[lat(11)][69], sdom(plain)'
    gives 2011756.25 'select add_cells(packed)'
    gives '[[0.0,1.5,3.0],[-1.0,null,null]]|[9,null,null]' 'select wind.u, wind.n[t("2024-03-02")]'
    gives 1 'select count_cells(sparse)'
    gives '{1,2.0}|6' 'select (Pair) {1, 2}, twice(3)'
    gives 6 'select add_cells(s) from scans as s'
    gives 'QUARTZ|quartz' 'SELECT sample, sample_of(7) FROM loud'
    gives ok 'PRAGMA integrity_check'
    refuses 'no name' "$build/arraydb" objects.adb "INSERT INTO runs VALUES (8, '')"
    gives '991|500445|1906-04-18T13:12:00Z' 'SELECT count(*), sum(n), min(time) FROM fixes'
    gives '120|kind 0|1970-01-06T00:00:00Z' \
        'SELECT n, kind, time FROM fixes WHERE _near = ST_Point(12, 20) LIMIT 1'
    gives 'é|3.0' 'SELECT kind, ST_Z(geom) FROM fixes WHERE n IS NULL'
    gives '1683.0|-1683.0' 'SELECT round(sum(ST_X(geom)), 9), round(sum(ST_Y(geom)), 9) FROM sketched'
    gives 153 'SELECT count(*) FROM sketched WHERE ST_Within(geom, ST_MakeEnvelope(0, -5.5, 9, 0))'
    gives '15.0|00FF|1' 'SELECT sum(ST_Area(geom)), hex(max(note)), sum(ST_IsEmpty(geom)) FROM zones'
    gives 4999950000 'select add_cells(far)'
    gives '4.0|11' 'SELECT sum(ST_X(geom)), (SELECT sum(id) FROM far_rows) FROM far_points'
    "$build/arraydb" objects.adb .list '.schema plain' >listed
    holds listed outside
    holds listed valid_range
}

test_this_version() {
    "$build/arraydb" objects.adb <"$root/test/versions/objects.txt"
    has_every_object
}

test_kept_versions() {
    for version in "$root"/test/versions/*/; do
        cp -R "$version" copy
        (cd copy && has_every_object && gives '' .compact && has_every_object)
        rm -r copy
    done
}

run_tests
