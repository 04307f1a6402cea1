#!/bin/sh
# Record tables in the shell, and in the stock sqlite3.
. "$(dirname "$0")/support.sh"

adb() {
    "$build/arraydb" lab.adb "$@"
}

sql() {
    database=$1
    shift
    host sqlite3 -init /dev/null -batch -bail "$database" ".load $build/arraydb" "$@"
}

# As C leaves one: it is in the file, and not in its SQL schema.
with_undeclared() {
    sql :memory: "CREATE VIRTUAL TABLE \"$1\" USING
        arraydb_records(mag REAL, \"the place\" TEXT, geom POINT, srid=4326, file='lab.adb')" \
        "INSERT INTO \"$1\" VALUES (4.5, 'Izu', 'POINT(139 35)'), (6, NULL, NULL)"
}

test_a_table_appears_by_name_with_geometry_as_text() {
    with_undeclared quakes
    with_undeclared 'où'
    prints '4.5|Izu|POINT(139 35)
6.0||' adb 'select * from QUAKES order by mag'
    prints '4|ab' adb "select count(*), x'6162' from quakes, main.où"
    prints 3 adb '.language sql' 'insert into quakes(mag) values (1); select count(*) from quakes'
    refuses 'no such column: depth' adb 'select depth from quakes'
}

test_both_kinds_are_listed_once_and_can_be_made_again() {
    with_undeclared quakes
    adb "create virtual table zones using arraydb_records(n int, geom polygon, crs='it''s')" \
        'create view strong as select mag from quakes where mag > 5'
    prints 'quakes|records|(mag float64, "the place" text, geom point, srid=4326)
zones|records|(n int64, geom polygon)
strong|view|' adb .list
    prints "CREATE VIRTUAL TABLE \"zones\" USING arraydb_records(n int64, geom polygon, crs='it''s');" \
        adb '.schema zones'
    adb .schema >schema
    "$build/arraydb" again.adb <schema
    prints "$(cat schema)" "$build/arraydb" again.adb .schema
}

test_either_kind_is_dropped_renamed_and_stored() {
    for name in a b c d; do with_undeclared $name; done
    adb 'drop table if exists a; alter table [b] rename to e' \
        'create table log(n); create trigger g after insert on log begin
            select 1; insert into c(mag) values (new.n); end' \
        'create sql function strongest() as select max(mag) from d'
    prints '9.0|6.0' adb 'insert into log values (9); select max(mag), strongest() from c'
    prints 'c,d,e' adb 'select group_concat(name) from arraydb_record_tables'
    refuses 'no such table: b' adb 'select * from b'
    with_undeclared f
    prints '2
2' adb 'select count(*) from f; begin; drop table f; rollback; select count(*) from f'
    refuses 'already in use' adb 'create table f(n)'
    refuses 'already in use' adb 'create array e (x(0:1)) of int8'
    adb .check >/dev/null
}

test_an_export_learns_of_the_tables_that_it_names() {
    with_undeclared quakes
    adb 'create array a as <[0:1] 4, 5>'
    adb '.export out.csv SELECT value, mag FROM a_cells JOIN quakes ON value < mag AND mag < 5'
    prints 'value,mag
4,4.5' tr -d '\r' <out.csv
}

test_the_stock_shell_keeps_a_table_in_its_own_database() {
    printf 'mag,geom,time\r\n4.5,POINT(139 35),2020-02-01 09:00+09:00\r\n,,\r\n' >quakes.csv
    sql plain.db "CREATE VIRTUAL TABLE q USING
        arraydb_records(mag REAL, geom POINT, time TIME, srid=4326, file='lab.adb')" \
        '.import --csv --skip 1 quakes.csv q'
    prints '4.5|2020-02-01T00:00:00Z' sql plain.db \
        'SELECT mag, time FROM q WHERE ST_Within(geom, ST_MakeEnvelope(130, 30, 140, 40))'
    prints 'lab.adb
1|1|0.0' sql :memory: "SELECT array_open('lab.adb')" \
        "SELECT * FROM nearest_join('q', 'q WHERE round(mag) = 5')"
}

test_a_copy_by_sqlite_says_that_it_lacks_the_records() {
    adb 'create virtual table q using arraydb_records(n int, geom point)'
    sql :memory: '.open file:lab.adb?vfs=arraydb' ".load $build/arraydb" .dump >dump
    sql copy.db '.read dump'
    refuses 'lacks the records' sql copy.db 'SELECT n FROM q'
    sql copy.db 'DROP TABLE q'
}

run_tests
