#!/bin/sh
# The extension, loaded into the stock sqlite3.
. "$(dirname "$0")/support.sh"

sql() {
    database=$1
    shift
    host sqlite3 -init /dev/null -batch -bail "$database" ".load $build/arraydb" "$@"
}

with_grid() {
    "$build/arraydb" "it's.adb" 'create array grid as <[0:1,0:2] 1,2,3; 4,5,6>'
}

test_functions_take_values_from_rows() {
    with_grid
    prints "it's.adb
a|2
b|6
c|" sql :memory: "SELECT array_open('it''s.adb')" \
        "CREATE TABLE places(name, y, x); INSERT INTO places VALUES ('a',0,1), ('b',1,2), ('c',9,9)" \
        "SELECT name, array_value('grid[\$1, \$2]', y, x) FROM places"
}

test_table_is_kept_in_a_database() {
    with_grid
    sql lab.db "CREATE VIRTUAL TABLE cells USING arraydb('it''s.adb', 'grid')"
    prints '1|1|2|2|6' sql lab.db 'SELECT * FROM cells WHERE i0 = 1 AND i1 > 1'
    sql lab.db 'DROP TABLE cells'
    prints 21 "$build/arraydb" "it's.adb" 'select add_cells(grid)'
}

test_csv_is_imported_into_an_array() {
    "$build/arraydb" lab.adb 'create array a (y(0:*), x(0:2)) of float32'
    printf 'y,y,x,x,value\r\n0,,1,,1.5\r\n7,,2,,-4\r\n1,,1,,\r\n' >cells.csv
    sql :memory: "CREATE VIRTUAL TABLE a USING arraydb('lab.adb', a)" '.import --csv --skip 1 cells.csv a'
    prints '[0:7,0:2]|-2.5' "$build/arraydb" lab.adb 'select sdom(a), add_cells(a)'
}

# The arguments are run on lab.adb through the VFS.
in_lab() {
    sql :memory: '.open file:lab.adb?vfs=arraydb' ".load $build/arraydb" "$@"
}

test_an_arraydb_file_needs_no_array_open() {
    "$build/arraydb" lab.adb 'create array a (x(0:9)) of int8'
    in_lab "CREATE VIRTUAL TABLE own USING arraydb(a); CREATE TABLE log(n)" \
        "CREATE TRIGGER g AFTER INSERT ON log BEGIN INSERT INTO own(x, value) VALUES (new.n, 7); END" \
        "INSERT INTO arraydb_functions VALUES ('at', 'n', 'SELECT value FROM own WHERE x = n')" \
        'BEGIN; INSERT INTO log VALUES (1); SAVEPOINT s; INSERT INTO log VALUES (2); ROLLBACK TO s' \
        'INSERT INTO a_cells(x, value) VALUES (3, 1); COMMIT; UPDATE a_cells SET value = value + 1'
    prints '8||2|10' in_lab "SELECT at(1), at(2), at(3), array_value('add_cells(a)')"
    prints '1|8' sql :memory: "ATTACH 'file:lab.adb?vfs=arraydb' AS lab" \
        'SELECT 1 WHERE arraydb_refresh()' 'SELECT n, value FROM log JOIN a_cells ON x = n'
}

test_an_imported_table_is_like_any_other() {
    printf 'lon,lat,n\n1,2,3\n' >p.csv
    lab '.import p.csv by_shell'
    in_lab "SELECT * FROM arraydb_exec('.import p.csv by_sql')"
    for name in by_shell by_sql; do
        refuses 'already exists' in_lab "CREATE TABLE $name(x)"
        prints 3 in_lab "CREATE VIEW v AS SELECT n FROM $name" 'SELECT * FROM v' 'DROP VIEW v' \
            "ALTER TABLE $name RENAME TO gone" 'DROP TABLE gone'
    done
    in_lab BEGIN "SELECT * FROM arraydb_exec('.import p.csv undone')" ROLLBACK
    prints '' lab .list
    prints '0|0
3' in_lab 'CREATE TABLE t(x)' "SELECT (SELECT count(*) FROM arraydb_exec('.import p.csv inner_one')),
        (SELECT count(*) FROM t)" 'SELECT n FROM inner_one'
}

# Declaring the table would abort a statement that goes on to open another.
test_an_import_is_declared_unless_its_statement_reads_more() {
    printf 'lon,lat,n\n1,2,3\n' >p.csv
    lab 'create table t as select 1 as n'
    prints '0|1' in_lab "SELECT count(*), 1 IN t FROM arraydb_exec('.import p.csv a')"
    prints 1 in_lab "SELECT n FROM arraydb_exec('.import p.csv b') FULL JOIN t"
    in_lab ".param set :text '.import p.csv c'" 'SELECT * FROM arraydb_exec(:text)' "SELECT * FROM
        arraydb_exec ('.import p.csv selected')"
    prints 'c selected' in_lab "SELECT group_concat(name, ' ') FROM sqlite_schema
        WHERE sql LIKE '%arraydb_records'"
    prints '3|3' in_lab 'SELECT a.n, b.n FROM a, b'
}

test_an_import_cannot_hide_behind_another_table() {
    printf 'lon,lat,n\n1,2,3\n' >p.csv
    lab 'create table Runs(n)' '.import p.csv Sites' 'create array Grid as <[0:1] 1,2>'
    refuses "already in use, as 'Runs'" lab '.import p.csv runs'
    refuses "already in use, as 'Sites'" lab '.import p.csv sites'
    prints 3 lab '.import p.csv grid' 'select n from grid'
}

test_loading_twice() {
    with_grid
    prints "it's.adb
21" sql :memory: "CREATE VIRTUAL TABLE cells USING arraydb('it''s.adb', grid)" \
        "SELECT array_open('it''s.adb')" ".load $build/arraydb" 'SELECT sum(value) FROM cells'
}

test_missing_file_is_not_created() {
    refuses 'absent.adb' sql :memory: "SELECT array_open('absent.adb')"
    [ ! -e absent.adb ]
}

test_tables_in_an_arraydb_file() {
    "$build/arraydb" lab.adb 'create array grid as <[0:1] 1,2>'
    sql :memory: "ATTACH 'file:lab.adb?vfs=arraydb' AS lab" 'CREATE TABLE lab.t AS SELECT 5 AS n'
    prints 'ok
3' "$build/arraydb" lab.adb .compact .check '.backup copy.adb' 'select add_cells(grid)'
    sql :memory: '.open file:copy.adb?vfs=arraydb' .dump >dump
    holds dump 'INSERT INTO t VALUES(5)'
    holds dump 'lacks its arrays'
}

# sqlite3 would hide the refusal of a .dump, which so has the tables and says what it lacks.
test_no_copy_silently_lacks_the_arrays() {
    lab 'create array grid as <[0:1] 1,2>' 'create table t as select 5'
    for command in '.backup plain.db' '.save plain.db' "VACUUM INTO 'file:plain.db?vfs=unix'"; do
        if sql :memory: '.open file:lab.adb?vfs=arraydb' "$command" 2>said; then
            fail "$command made a copy"
        fi
        holds said 'authorization denied'
        [ ! -s plain.db ]
    done
    in_lab '.clone clone.db' >/dev/null 2>said
    holds said 'lacks its arrays'
    in_lab '.dump --data-only' >dump
    holds dump 'INSERT INTO t VALUES(5)'
    in_lab .dump >dump
    holds dump 'lacks its arrays'
    sql plain.db '.read dump'
    prints 5 sql plain.db 'SELECT * FROM t'
    refuses 'lacks the arrays' sql plain.db 'SELECT * FROM arraydb_file'
    prints 'ok
CREATE TABLE t("5");' in_lab VACUUM ANALYZE 'PRAGMA integrity_check' '.schema t'
    for command in "VACUUM INTO 'copy.adb'" '.backup file:copy.adb?vfs=arraydb'; do
        rm -f copy.adb
        if in_lab "$command" 2>errors; then fail "$command made a copy"; fi
        prints '' "$build/arraydb" copy.adb .list
    done
}

# SQLITE_AMALGAMATION may name a sqlite3.c. Else it is the system's archive, which is built from one.
test_linked_statically_beside_sqlite() {
    sqlite=${SQLITE_AMALGAMATION:-$(${CC:-cc} -print-file-name=libsqlite3.a)}
    [ -f "$sqlite" ] && [ -z "${ARRAYDB_TEST_PRELOAD:-}" ] || skip
    ${CC:-cc} -I"$root" "$root/doc/examples/logbook.c" "$build/libarraydb.a" "$sqlite" \
        -lgeos_c -lz -lm -ldl -pthread -o logbook
    if objdump -p logbook | grep -q 'NEEDED.*sqlite'; then fail 'it needs the shared SQLite'; fi
    prints 'quartz 10' ./logbook lab.adb
    prints '1
[0:0,0:3]' lab 'select count(*) from runs' 'select sdom(frames)'
}

test_one_prompt_for_both_languages() {
    prints '0.5
3
a|int32|[0:1]
t|table|
CREATE TABLE t(x);
ok' "$build/arraydb" lab.adb begin 'create table t(x)' 'create array a as <[0:1] 1,2>' \
        'savepoint s' 'drop array a' 'insert into t values (9)' 'rollback to s' \
        'insert into t values (0.5)' commit 'select x from t' 'select add_cells(a)' .list \
        '.schema t' .check
    refuses 'no such column: y' "$build/arraydb" lab.adb 'select y from t'
    refuses 'no such column: a' "$build/arraydb" lab.adb '.language sql' 'select a'
    prints 0 "$build/arraydb" lab.adb 'create trigger empty after insert on t begin
        delete from t;
        end;' 'insert into t values (1)' 'select count(*) from t'
}

lab() {
    "$build/arraydb" lab.adb "$@"
}

test_cells_tables_follow_the_arrays_at_the_prompt() {
    with_grid
    prints '3
4
3
9
3
21' lab 'create array a as <[0:1] 1,2>' 'select sum(value) from a_cells' '.export a.npy a * 2' \
        begin '.import a.npy b' 'select max(value) from "b_cells"' 'alter array a rename to c' \
        'select sum(value) from C_CELLS' 'drop array c' 'create array a as <[0:0,5:5] 8>' \
        'replace into a_cells(i0, i1, value) values (0, 5, 9)' 'select add_cells(a)' rollback \
        'select sum(value) from a_cells' "attach 'it''s.adb' as other" \
        'select sum(value) from grid_cells'
    refuses 'a_cells' lab 'select 1 from a_cells' 'drop array a' 'select 1 from a_cells'
    prints 1 "$build/arraydb" 'file:a?b#%41.adb' 'create table t as select 1' 'select * from t'
    [ -f 'file:a?b#%41.adb' ]
}

test_array_queries_do_not_pay_for_cells_tables() {
    lab 'create array a as <[0:1] 1,2>'
    known="select count(*) from pragma_module_list where name glob 'a_c*'"
    prints '3
0
2
1' lab 'select add_cells(a)' "$known" 'select count(*) from a_cells' "$known"
}

test_sql_functions_see_the_transaction_of_the_prompt() {
    prints '2|3
7' lab begin 'create array a as <[0:1] 1,2>' \
        "select array_value('a[\$1]', 1), sum(value) from array_cells('a')" \
        "select * from arraydb_exec('create array b as a + 2')" 'select add_cells(b)' rollback .list
}

test_create_sql_function() {
    prints "it's; --
5
6
twice|x|x * 2" lab "create sql function \"a\"\"b\"() as 'it''s; --' -- why" 'select "a""b"()' \
        'CREATE SQL FUNCTION twice(x) AS SELECT (x + 2); select twice(3)' \
        'create or replace sql function twice(x) as x * 2' 'select twice(3)' \
        'drop sql function "a""b"; drop sql function if exists absent' \
        begin 'drop sql function TWICE' rollback 'select * from arraydb_functions'
    prints 'twice|sql function|(x)
CREATE SQL FUNCTION "twice"(x) AS x * 2;' lab .list .schema
    prints 8 "$build/arraydb" :memory: "attach 'lab.adb' as lab" 'select twice(4)'
    refuses 'OR REPLACE' lab 'create sql function twice(x) as 1'
    refuses 'expected AS' lab 'create sql function f(x) x'
    refuses 'expected the end' lab 'create sql function f(x) as 1), (2'
    refuses 'no such SQL function: f' lab 'drop sql function f'
    refuses 'no longer exists' lab 'drop sql function twice' 'select twice(1)'
}

test_a_name_is_refused_at_once() {
    lab 'create array a as <[0:1] 1,2>' 'create table t(x)'
    refuses "'a'" lab begin 'create table a(x)'
    refuses "'a'" lab 'create view a as select 1'
    refuses "'a'" lab 'alter table t rename to a'
    refuses "'u'" lab begin 'create table u(x)' 'create array u as a'
    prints 'a|int32|[0:1]
t|int32|[0:1]
u|int32|[0:1]' lab begin 'savepoint s' 'create table u(x)' 'rollback to s' 'create array u as a' \
        'drop table t' 'create array t as a' commit .list
}

test_errors_point_from_sql_to_arrays() {
    lab 'create array a as <[0:1] 1,2>' 'create table t(x)' 'create view v as select * from a_cells'
    refuses 'with _cells' lab 'select * from a'
    refuses 'with _cells' lab begin 'select count(*) from a'
    refuses 'array_value' lab 'select x, avg_cells(a) from t'
    refuses 'USING arraydb' lab 'select 1 from a_cells' 'select value from v'
    prints 2 lab 'create virtual table own using arraydb(a)' \
        'create sql function at(i) as select value from own where i0 = i' 'select at(1)'
    sql plain.db 'CREATE TABLE p AS SELECT 7'
    refuses 'vfs=unix' lab "attach 'plain.db' as plain"
    prints 7 lab "attach 'file:plain.db?vfs=unix' as plain" 'select * from p'
}

test_python() {
    /usr/bin/python3 -c 'import sqlite3' || skip
    prints 5 host /usr/bin/python3 -c "
import sqlite3
scratch = sqlite3.connect(':memory:')
scratch.enable_load_extension(True)
scratch.load_extension('$build/arraydb')
scratch.close()
with sqlite3.connect('file:lab.adb?vfs=arraydb', uri=True) as lab:
    lab.execute('CREATE TABLE t(n)')
    lab.execute('INSERT INTO t VALUES (5)')
print(*sqlite3.connect('file:lab.adb?vfs=arraydb', uri=True).execute('SELECT n FROM t').fetchone())"
}

test_python_makes_no_copy_without_the_arrays() {
    /usr/bin/python3 -c 'import sqlite3' || skip
    lab 'create array grid as <[0:1] 1,2>'
    start="import sqlite3
def connect(uri):
    sql = sqlite3.connect(uri, uri=True)
    sql.enable_load_extension(True)
    sql.load_extension('$build/arraydb')
    return sql
connect(':memory:')
lab = connect('file:lab.adb?vfs=arraydb')"
    refuses 'denied' host /usr/bin/python3 -c "$start; lab.backup(connect('plain.db'))"
    refuses 'would lack' host /usr/bin/python3 -c "$start; list(lab.iterdump())"
}

run_tests
