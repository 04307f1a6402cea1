#!/bin/sh
# .shard: files that move, change and go missing, odd paths, adoption, and others' files.
. "$(dirname "$0")/support.sh"

on() {
    "$build/arraydb" "$@"
}

adb() {
    on lab.adb "$@"
}

sums="select array_value('add_cells(a)'), (select sum(v) from q), (select sum(v) from e)"
right='33488896|5050|5050'

with_data() {
    adb 'create array a as marray i in [0:255, 0:511] values i[1]' \
        'create table e(id integer primary key, v)' \
        'insert into e with recursive n(i) as (select 1 union all select i + 1 from n where i < 100)
         select i, i from n' \
        'create virtual table q using arraydb_records(v integer, geom point)' \
        'insert into q select v, ST_Point(v, -v) from e order by v'
}

with_shards() {
    with_data
    adb ".shard a 2 $1" ".shard --by kd q 2 $1" ".shard e 2 $1"
}

test_shards_open_alone_and_move_with_their_folder() {
    mkdir here
    (cd here && with_shards parts/of/it)
    cp -R here there
    rm -r here
    prints "$right
ok" on there/lab.adb "$sums" .check
    prints '[0:255,256:511]' on there/parts/of/it/a-00001.adb 'select sdom(a)'
    prints '51|100' on there/parts/of/it/e-00001.adb 'select min(id), max(id) from e'
    prints 50 on there/parts/of/it/q-00001.adb 'select count(*) from q where rowid = v'
}

test_paths_stay_text() {
    with_data
    folder='it'\''s "a" $(touch x) 100% ?#
line'
    quoted=$(printf %s "$folder" | sed "s/'/''/g")
    for name in a q e; do
        prints 2 adb "select arraydb_shard('$name', 2, '$quoted')"
    done
    [ -f "$folder/e-00001.adb" ] && [ ! -e x ]
    prints "$right
ok" adb "$sums" .check
}

test_a_missing_shard_is_named() {
    with_shards s
    mkdir moved
    mv s/*1.adb moved
    refuses s/a-00001.adb adb 'select add_cells(a)'
    refuses s/q-00001.adb adb 'select sum(v) from q'
    refuses s/e-00001.adb adb 'select sum(v) from e'
    prints '3
3' adb 'select a[0, 3]' 'select v from e where id = 3'
    refuses '3 problems' adb .check
    mv s/* moved
    prints "$right" adb '.shard --refresh a moved' '.shard --refresh q moved' \
        '.shard --refresh e moved' "$sums"
}

test_a_changed_shard_is_refused_until_it_is_indexed_anew() {
    with_shards s
    on s/a-00001.adb 'update a set a[0, 256] assign 257'
    on s/q-00000.adb "insert into q values (1000, 'POINT(500 500)')"
    on s/e-00000.adb 'insert into e values (500, 7)'
    refuses "'s/a-00001.adb' of 'a' has changed" adb 'select add_cells(a)'
    refuses "'s/q-00000.adb' of 'q' has changed" adb 'select sum(v) from q'
    refuses "'s/e-00000.adb' of 'e' has changed" adb 'select sum(v) from e'
    adb '.shard --refresh a' '.shard --refresh q' '.shard --refresh e' 2>notices
    holds notices 'new rowids'
    prints '33488897|6050|5057
101|1000
7' adb "$sums" 'select count(distinct rowid), (select v from q(ST_Point(499, 499)) limit 1) from q' \
        'select v from e where id = 500'
    cp s/a-00000.adb s/a-00001.adb
    refuses 'has changed' adb 'select add_cells(a)'
    refuses 'another domain' adb '.shard --refresh a'
}

test_check_finds_damage_in_a_shard() {
    with_shards s
    size=$(wc -c <s/e-00001.adb)
    dd if=/dev/zero of=s/e-00001.adb bs=4096 seek=4 count=$((size / 4096 - 4)) conv=notrunc 2>log
    refuses "the shard 's/e-00001.adb' of 'e'" adb .check
    refuses "the shard 's/e-00001.adb' of 'e'" adb 'select sum(v) from e'
}

test_upkeep_keeps_the_index_and_leaves_the_files() {
    with_shards s
    adb .compact '.backup copy.adb' '.recover saved.adb' 2>notices
    holds notices 'the copy has the index of q, but not its shards'
    prints "$right" on copy.adb "$sums"
    prints "$right" on saved.adb "$sums"
    adb '.schema e' '.schema a' >schema
    holds schema '-- e is sharded over 2 files'
    holds schema '-- a is sharded over 2 files'
    prints 'ok' adb 'drop array a' 'drop table q' 'drop table e' .list .check
    prints "$right" adb '.shard --adopt s/a-*.adb a' '.shard --adopt s/q-*.adb q' \
        '.shard --adopt s/e-*.adb e' "$sums"
}

test_what_cannot_be_split_is_refused_and_leaves_no_files() {
    with_data
    mkdir s
    echo mine >s/a-00001.adb
    refuses 'grid, str, kd or hilbert' adb '.shard --by quad q 2 s'
    refuses "no column 'w'" adb '.shard --by w e 2 s'
    refuses "named 'z'" adb '.shard z 2 s'
    refuses 'from 1 to' adb '.shard a two s'
    refuses usage adb '.shard a 2'
    refuses 'a foreign key of child' adb 'pragma foreign_keys = on' \
        'create table child(id references e on delete cascade)' '.shard e 2 s'
    refuses 'a foreign key of child' adb 'pragma foreign_keys = on' '.shard child 2 s'
    refuses 'INDEXED BY in the view w' adb 'create index by_v on e(v)' \
        'create view w as select v from e indexed by by_v' '.shard e 2 s'
    refuses 'the trigger t' adb 'create trigger t after insert on e begin select 1; end' '.shard e 2 s'
    prints 'a-00001.adb' ls -A s
    prints mine cat s/a-00001.adb
    prints "$right" adb "$sums"
    refuses 'sharded already' adb '.shard q 2 s' '.shard q 2 t'
}

test_names_that_are_taken_are_passed_over() {
    with_data
    mkdir s
    echo mine >s/a-00001.adb
    echo mine >s/a.2-00000.adb
    adb '.shard a 2 s' >/dev/null 2>notices
    holds notices "'s/a-00001.adb' exists and is left alone, so the shards are 's/a.3-00000.adb'"
    prints 'a-00001.adb a.2-00000.adb a.3-00000.adb a.3-00001.adb' eval 'LC_ALL=C ls -A s | xargs'
    prints 'mine mine' eval 'cat s/a-00001.adb s/a.2-00000.adb | xargs'
    prints "$right" adb "$sums"
}

# The limit on the size of files kills it while it writes a shard.
test_a_split_removes_the_drafts_of_its_own_crash_only() {
    with_data
    cp lab.adb other.adb
    (ulimit -c 0 && ulimit -f 1 && on other.adb '.shard q 3 s') 2>/dev/null && fail 'it was not killed'
    ls -A s >others
    (ulimit -c 0 && ulimit -f 1 && adb '.shard q 5 s') 2>/dev/null && fail 'it was not killed'
    prints 8 eval 'ls -A s | wc -l'
    adb '.shard q 2 s' >/dev/null
    prints "$right" adb "$sums"
    rm s/q-00000.adb s/q-00001.adb
    ls -A s | diff others -
}

test_a_table_is_cut_like_one_that_filled_fewer_shards() {
    with_data
    adb 'create table f(id integer primary key)' 'insert into f values (1), (51)' \
        '.shard f 5 s' 2>notices
    refuses 'cannot be less' adb '.shard --like f e 1 s'
    adb '.shard --like f e 5 s' 2>notices
    prints '1,51' adb "select group_concat(least_key) from arraydb_shards where name = 'e'"
}

# year FILE UNITS VALUE: two days of two cells.
year() {
    on "$1" "create array t as marray i in [0:1, 0:1] values $3 + i[0]" \
        "alter array t axis 0 set name = \"time\", role = \"time\", units = \"$2\", origin = 0, step = 1" \
        'alter array t set units = "K"'
}

test_years_are_joined_in_the_order_of_their_times() {
    year b.adb 'days since 2000-01-01' 10
    year a.adb 'days since 2001-01-01' 20
    year c.adb 'days since 2002-01-01' 30
    adb '.shard --adopt a.adb b.adb t' '.shard --adopt c.adb t'
    cells='select group_concat(value) from t_cells'
    prints '10,10,11,11,20,20,21,21,30,30,31,31
21' adb "$cells" 'select max_cells(t[time("2001-01-02")])'
    refuses "cannot adopt 'a.adb'" adb '.shard --adopt a.adb t'
    year d.adb 'days since 2003-01-01' 40
    on d.adb 'alter array t set units = "degC"'
    refuses "the units are 'K'" adb '.shard --adopt d.adb t'
    on b.adb 'alter array t resize [0:0, *:*]'
    prints '10,10,20,20,21,21,30,30,31,31' adb '.shard --refresh t' "$cells"
}

test_frames_get_an_axis() {
    on 1.adb 'create array f as marray i in [0:1] values 1 + i[0]'
    on 2.adb 'create array f as marray i in [0:1] values 3 + i[0]'
    prints '1,2,3,4
[0:1,0:1]' adb '.shard --adopt --by run 1.adb f' '.shard --adopt 2.adb f' \
        'select group_concat(value) from f_cells' 'select sdom(f)'
}

test_runs_get_distinct_rowids() {
    for run in 1 2 3; do
        on $run.adb 'create table e(n, v real)' "insert into e values ($run, 1), ($run, 2)" \
            'create virtual table q using arraydb_records(n integer, name text, geom point)' \
            "insert into q values ($run, 'one', 'POINT(0 $run)'), ($run, 'two', null)"
    done
    adb '.shard --adopt --by n [12].adb e' '.shard --adopt 3.adb e' '.shard --adopt [123].adb q'
    prints '1,2,3,4,5,6
3|1.0
2|two
5' adb 'select group_concat(rowid) from e' 'select * from e where rowid = 5' \
        'select n, name from q where rowid = 4' 'select rowid from q(ST_Point(0, 9)) limit 1'
    refuses 'a shard of '\''e'\'' already' adb '.shard --adopt 2.adb e'
    on 4.adb 'create table e(n, v text)' 'create virtual table q using arraydb_records(geom point)'
    refuses 'it has the columns' adb '.shard --adopt 4.adb e'
    refuses 'it has 1 columns' adb '.shard --adopt 4.adb q'
    refuses 'name one with --var' adb '.shard --adopt 4.adb other'
}

test_a_copy_reads_no_files_outside_its_folder() {
    mkdir mine
    (cd mine && with_shards ../private && adb 'create view v as select sum(v) from e')
    prints 5050 on mine/lab.adb 'select * from v'
    cp mine/lab.adb mine/sent.adb
    for query in 'select * from v' 'select sum(v) from q' 'select add_cells(a)' \
        '.shard --adopt private/e-00000.adb e'; do
        refuses "outside the database's folder" on mine/sent.adb "$query"
    done
    prints 5050 on mine/sent.adb '.shard --refresh e' 'select * from v'
    refuses 'unsafe use' on mine/lab.adb "create view w as select arraydb_shard('x', 2, 'x')" \
        'select * from w'
}

run_tests
